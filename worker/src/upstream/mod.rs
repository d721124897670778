//! Taking over from upstream's worker, and running beside it.

mod differences;
mod files;
mod shadow;

pub use differences::ShadowReport;
pub use files::UpstreamFiles;
