//! The REAX rulebook as pure functions: no I/O, no clock, no async.
//!
//! [`plan`] says what is due, the worker does it, [`decide`] turns the outcome into events, and
//! [`State::apply`] folds each event into the state. Events are facts: `apply` reads no rulebook,
//! so a rule change never rewrites a past decision.

pub mod admission;
pub mod approval;
mod assess;
pub mod audit;
mod challenge;
pub mod commitment;
pub mod copies;
mod decide;
pub mod engine;
mod entry;
mod event;
mod evidence;
mod faults;
mod forecast;
mod index;
mod inherited;
mod intake;
pub mod keys;
mod metagraph;
mod outcome;
pub mod owner;
mod plan;
mod pool_version;
mod probe_key;
mod provenance;
mod queue;
mod reason;
pub mod remote;
mod review;
mod rulebook;
mod screened_file;
pub mod shares;
mod slot;
mod state;

pub use assess::Assessment;
pub use commitment::{Commitment, ModelRef, Repo, Revision};
pub use decide::decide;
pub use entry::{Admitted, Departure, DrawResult, Entry, EntryId, Stage, Wait, WaitReason};
pub use event::Event;
pub use evidence::{Bar, Pooled};
pub use faults::Fault;
pub use forecast::{Turn, forecast};
pub use inherited::Inherited;
pub use keys::{Coldkey, Hotkey};
pub use metagraph::{BLOCK_S, Metagraph, Neuron, Submission};
pub use outcome::{
    AdmissionOutcome, DrawOutcome, Measured, Outcome, OverNear, OverParent, PairSe, Serving,
};
pub use plan::{Task, next_due, plan};
pub use probe_key::ProbeKey;
pub use provenance::{Provenance, SandboxKind};
pub use queue::{DrawKind, Group};
pub use reason::{Code, Reason};
pub use review::{Hold, Lineage, Review};
pub use rulebook::{
    Day, FaultRules, QueueRules, Rulebook, Rules, ScreeningRules, SlotRules, StageRules,
};
pub use screened_file::ScreenedFile;
pub use shares::settings::{KeepAliveRules, ShareRules};
pub use state::{DrawNumber, OpenDraw, PACE_WINDOW_S, Round, State, Title};

/// `time` plus a rulebook duration. It saturates, so no setting can overflow it.
fn after(time: jiff::Timestamp, seconds: u32) -> jiff::Timestamp {
    time.checked_add(jiff::SignedDuration::from_secs(seconds.into()))
        .unwrap_or(jiff::Timestamp::MAX)
}

fn before(time: jiff::Timestamp, seconds: u32) -> jiff::Timestamp {
    time.checked_sub(jiff::SignedDuration::from_secs(seconds.into()))
        .unwrap_or(jiff::Timestamp::MIN)
}
