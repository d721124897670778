//! Lets a third party compute an entry's scores again: what is disclosed, and how that is checked.

mod check;
mod due;
mod file;
mod plan;
mod scores;

pub use check::{DisclosureError, DrawDefect, Findings, OpenedRun};
pub use file::{DisclosedDraw, Disclosure, FORMAT, MAX_FILE_BYTES, OpenedItem};
pub use plan::{Plan, PlannedDraw, PlannedRun};
pub use scores::OtherFigure;
