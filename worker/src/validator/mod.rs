//! The logic of the validators' commands.

mod audit;
mod client;
mod follow;
mod follow_options;
mod log;

pub use audit::{Audited, audit_worker, check_revealed};
pub use client::{Client, parse_url};
pub use follow::{Follower, state_file_ages};
pub use follow_options::FollowOptions;
pub use log::{fetch_log, read_log};
