//! The views and messages of the model track.

pub mod messages;
mod view;

pub use messages::{detail, status};
pub use view::{Identity, ModelEntry, ResultRow, Summary, model_entry, result_rows};
