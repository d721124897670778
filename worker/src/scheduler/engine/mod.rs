//! The engine track.

mod admit;
mod markers;
mod measure;
mod shared_files;
mod tasks;

pub use admit::admit_image;
pub use markers::{retire_findings, take_in_engine_markers};
pub use tasks::{EngineTrack, unconfirmed_track};
