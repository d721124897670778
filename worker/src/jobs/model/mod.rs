//! The model track.

mod host;
pub mod runner;
pub mod samples;

pub use host::ModelError;
