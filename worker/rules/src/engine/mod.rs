//! The engine track: from a commitment to a crowning.
//!
//! An entry is screened, checked for copies and reviewed. Batches then give it sessions, each a
//! series of runs of one model. The outcome of a run is only recorded. All that follows from it is
//! decided by [`Task::Advance`], one step at a time, from the state alone.

mod apply;
mod bars;
mod batch;
pub(crate) mod blocks;
pub(crate) mod clock;
mod copies;
mod decide;
mod entry;
mod event;
mod faults;
mod image;
mod intake;
mod kept;
mod measurement;
mod outcome;
mod plan;
mod reinstate;
mod review;
mod session;
mod settings;
mod stalls;
mod standing;
mod state;
mod track_change;
mod undo;

pub use bars::{Line, champion_bar, parent_lines};
pub use copies::{SharedFiles, Use, classify};
pub(crate) use decide::decide;
pub use entry::{
    Commitment, CopyFindings, Entry, EntryId, Figures, InheritedLines, Measurement, Outage,
    ParentRun, Part, Reuse, Screened, Stage,
};
pub use event::Event;
pub use image::common_files::is_system_file;
pub use image::notes::{Notes, quoted};
pub use image::screened_file::ScreenedFile;
pub use image::{labels, screen, static_check};
pub(crate) use intake::intake;
pub use measurement::gate::{Breach, Comparison, distance};
pub use measurement::score::{Estimate, LogRatios, Verdict};
pub use measurement::track::{Params, Track, TrackModel};
pub use outcome::{Outcome, Run};
pub use plan::Task;
pub(crate) use plan::{Work, due, next_due};
pub(crate) use reinstate::reinstate;
pub use review::Review;
pub(crate) use review::decide as review;
pub(crate) use settings::{ActiveRules, TrackRules};
pub use settings::{EngineRules, TitleRules};
pub use stalls::Stall;
pub use state::{Batch, End, Ending, Pause, Reign, Session, State, TrackSetup};
