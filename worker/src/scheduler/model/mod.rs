//! The model track.

mod admit;
mod answer;
mod canary;
mod device_failure;
mod fingerprints;
mod markers;
mod official_base;
mod open_draw;
mod pinned;
mod run_draw;

pub use canary::{CanaryPass, CanaryReference, CanarySettings};
pub use markers::EntryPattern;
pub use pinned::keep;
