//! The logic of the validators' commands.

mod audit;
mod chain_check;
mod chain_claims;
mod client;
mod disclosure;
mod follow;
mod follow_options;
mod health;
mod log;
mod memory;
mod mirror;
mod revealed;
mod source;
mod state_file;
mod verifier;

pub use audit::{Audited, audit_worker};
pub use chain_check::{ChainReport, check_chain};
pub use chain_claims::Claims;
pub use client::{Client, parse_url};
pub use disclosure::{Reran, Rerun, check_disclosure, read_disclosure};
pub use follow::Follower;
pub use follow_options::FollowOptions;
pub use health::check_folder;
pub use log::{Defect, fetch_log, read_log};
pub use revealed::check_revealed;
pub use verifier::{Trust, Verifier};
