//! The logic of `engine-eval`.

mod plan;
mod prepare;

pub use plan::{EngineOutcome, EnginePlan};
pub use prepare::{PrepareOptions, prepare_track};
