//! The model track.

pub mod messages;
mod view;

pub use messages::{log_line, minute};
pub use view::{Identity, ModelEntry, ResultRow, Summary, model_views};
