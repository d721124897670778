//! The engine track's title: from a commitment to a crowning.
//!
//! An entry is screened, traced to its parents and reviewed. Batches then give it sessions, each a
//! series of runs of one model. The outcome of a run is only recorded. All that follows from it is
//! decided by [`Task::Advance`], one step at a time, from the state alone.

mod apply;
mod bars;
mod batch;
mod competition;
mod decide;
mod entry;
mod event;
mod intake;
mod lineage;
mod review;
mod session;
mod settings;
mod standing;
mod task;

pub use bars::{Line, champion_bar, parent_lines};
pub use competition::{Basis, Batch, Competition, End, Ending, Pause, Reign, Session};
pub(crate) use decide::decide;
pub use entry::{Commitment, Entry, EntryId, Figures, Measurement, ParentRun, Part};
pub use entry::{Screened, Stage};
pub use event::Event;
pub(crate) use intake::{basis_hash, intake};
pub use lineage::{Lineage, Reuse, SharedFiles, Use, classify};
pub use review::Review;
pub(crate) use review::decide as review;
pub use settings::TitleRules;
pub use task::{Failure, Outcome, Run, Task};
pub(crate) use task::{due, next_due};

use super::Track;

/// The rules in force, with the live track looked up once.
struct Terms<'a> {
    rules: &'a TitleRules,
    track: &'a Track,
}

impl<'a> Terms<'a> {
    /// `None` while the results on record were not measured on this version's track.
    fn of(competition: &Competition, rules: &'a crate::Rules) -> Option<Self> {
        let track = rules.engine.live_track()?;
        let is_current = competition.basis.as_ref()?.hash == intake::basis_hash(track);
        is_current.then_some(Self {
            rules: &rules.engine.title,
            track,
        })
    }
}
