//! The views and messages of the model track.

mod decided_by;
pub mod messages;
mod view;

pub use decided_by::DecidedBy;
pub use messages::{detail, status};
pub use view::{Identity, ModelEntry, ResultRow, Summary, model_entry, result_rows};
