//! The engine track.

mod markers;
mod measure;
mod shared_files;
mod tasks;

pub use markers::retire_findings;
pub use tasks::{EngineTaskError, EngineTrack};
