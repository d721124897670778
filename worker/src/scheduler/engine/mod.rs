//! The engine track.

mod limits;
mod markers;
mod measure;
mod screen;
mod shared_files;
mod tasks;

pub use markers::{retire_findings, take_in_engine_markers};
pub use screen::screen;
pub use tasks::EngineTrack;
