//! The engine track.

mod admit;
mod measure;
mod shared_files;
mod tasks;

pub use admit::admit_image;
pub use tasks::{EngineTrack, unconfirmed_track};
