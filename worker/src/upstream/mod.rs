//! Taking over from upstream's worker, and running beside it.

mod cutover;
mod differences;
mod rescore;
mod shadow;
mod state_files;

pub use cutover::{export_state, import_state};
pub use differences::ShadowReport;
pub use shadow::Shadow;
pub use state_files::state_after;
