//! The model track, which users know as the generalist track: from a commitment to a crowning.
//!
//! An entry is admitted and checked for copies. It then needs a first draw and a confirmation
//! against its base and the title holders. Confirmed entries meet at the next slot.

pub mod admission;
mod apply;
mod assess;
mod bars;
pub(crate) mod blocks;
mod challenge;
pub(crate) mod clock;
pub mod copies;
mod decide;
mod draw;
mod entry;
mod event;
mod evidence;
mod faults;
mod figures;
mod forecast;
mod hashes;
mod holders;
mod ids;
mod index;
mod inherited;
mod intake;
mod outcome;
mod parents;
mod plan;
mod pool_version;
mod probe_key;
mod provenance;
mod queue;
mod recheck;
mod reinstate;
mod reopen;
mod review;
mod settings;
pub(crate) mod slot;
mod stalls;
mod state;
mod suspension;
mod undo;
mod unready;

pub use assess::Assessment;
pub(crate) use decide::decide;
pub use draw::{
    DrawKind, DrawResult, Group, Measured, OpenDraw, OverNear, OverParent, PairSe, Round, Seal,
    SealedDraw,
};
pub use entry::{
    Admitted, Commitment, CopyFindings, Departure, Dispute, Entry, Hold, Stage, Wait, WaitReason,
};
pub use event::Event;
pub use evidence::{Bar, Pooled};
pub(crate) use faults::{charge_holder, delay};
pub use figures::Contradiction;
pub use forecast::{Turn, forecast};
pub use hashes::{FingerprintHashes, NearestBase};
pub(crate) use holders::with_bars_followed;
pub use ids::{DrawNumber, EntryId};
pub use inherited::Inherited;
pub(crate) use intake::{intake, unseen};
pub use outcome::{AdmissionOutcome, DrawOutcome, Outcome, RunResult, Unready};
pub use plan::Task;
pub(crate) use plan::{due, next_due, runs_over_a_slot};
pub use probe_key::ProbeKey;
pub use provenance::{Provenance, SandboxKind};
pub use recheck::Recheck;
pub(crate) use reinstate::reinstate;
pub(crate) use reopen::{draw_again, reopen_slot};
pub use review::Review;
pub(crate) use review::decide as review;
pub use settings::{ScreeningRules, SlotRules, StageRules, TrackRules};
pub use stalls::Stall;
pub use state::{PACE_WINDOW_S, State, Title};
pub use suspension::SuspensionRules;
