//! The worker's loop, and one file for each kind of task.

mod blocked;
mod blocks;
mod clock;
mod context;
mod cycle;
mod decisions;
mod engine;
mod intake;
mod model;
mod orders;
mod pinned;
mod start;

pub use blocked::{Cause, Scope, reasons};
pub use clock::note_time;
pub use context::Context;
pub use cycle::Scheduler;
pub use decisions::{announce_rulebook, commit_outcome};
pub use engine::admit_image;
pub use model::{Chosen, base_comparison, choose_items, take_fingerprint};
pub use orders::take_in_orders;
pub use pinned::pinned_models;
pub use start::{StartError, open_sandbox};
