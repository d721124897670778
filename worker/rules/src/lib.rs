//! The REAX rulebook as pure functions: no I/O, no clock, no async.
//!
//! [`plan()`] says what is due, the worker does it, [`decide()`] turns the outcome into events, and
//! [`State::apply`] folds each event into the state. Events are facts: `apply` reads no rulebook,
//! so a rule change never rewrites a past decision.
//!
//! The two tracks are [`model`] and [`engine`]. They use the same file names for the same jobs, and
//! neither uses the other. Both use `common`. Every other module spans both tracks.

pub mod approval;
pub mod audit;
mod common;
mod decide;
pub mod disclosure;
pub mod engine;
mod event;
mod heal;
pub mod model;
mod order;
mod outcome;
pub mod owner;
mod plan;
mod review_queue;
mod rulebook;
pub mod shares;
mod slip;
mod state;
mod tagged;
mod title_history;
pub mod upstream;

pub use common::{
    AddressError, BLOCK_S, Blamed, CATEGORY, Code, Coldkey, CommitmentError, Competition, Day,
    Digest, Fault, FaultRules, Hotkey, ImageRef, ImageRefError, Metagraph, ModelRef, Neuron,
    QueueRules, Reason, Repo, Revision, SettingError, Submission, UnknownTrack, parse_commitment,
};
pub use common::{Dated, Rewind, SeedBlock};
pub use decide::decide;
pub use event::Event;
pub use outcome::Outcome;
pub use plan::{Task, next_due, plan};
pub use rulebook::{DisclosureRules, KeepAliveRules, ReviewRules, Rulebook, Rules, ShareRules};
pub use slip::{Repair, Slip};
pub use state::State;
pub use title_history::{Tenure, TitleHistory};
