//! The worker's loop, its resources, and one file for each kind of task.
//!
//! One thread owns the journal, and runs every task as a future that shares the [`Context`]. A task
//! only leases, hands a job to the executor, and commits what comes back.

mod abstentions;
mod blocked;
mod blocks;
mod cards;
mod clock;
mod context;
mod cycle;
mod decisions;
mod dispatch;
mod engine;
mod engine_markers;
mod host;
mod intake;
mod locks;
mod machine;
mod model;
mod orders;
mod pinned;
mod running;
mod seed_block;
mod start;
mod volume;

pub use blocked::{Blocked, Cause, Scope, reasons};
pub use clock::note_time;
pub use context::Context;
pub use cycle::Scheduler;
pub use decisions::{announce_rulebook, commit_outcome};
pub use engine::admit_image;
pub use engine_markers::retire_findings;
pub use machine::Executors;
pub use model::{
    Chosen, base_comparison, canary_names, choose_items, retake_fingerprint, run_on_any_card,
};
pub use orders::take_in_orders;
pub use pinned::pinned_models;
pub use start::{StartError, open_sandbox, require_isolation, require_shared_volume};
pub use volume::{VolumeError, check_volume_paths};
