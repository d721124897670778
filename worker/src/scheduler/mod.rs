//! The worker's loop, and one file for each kind of task.

mod cycle;
mod decisions;
mod engine;
mod model;
mod start;

pub use cycle::{Cause, Worker};
pub use decisions::Ledger;
pub use model::{CanaryPass, CanaryReference, CanarySettings, EntryPattern, keep};
pub use start::{StartError, open_sandbox};
