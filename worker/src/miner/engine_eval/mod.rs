//! The logic of `engine-eval`.

mod by_model;
mod plan;
mod prepare;
mod track;
mod weights;

pub use by_model::list;
pub use plan::{EngineOutcome, EnginePlan, require_clean};
pub use prepare::{PrepareOptions, prepare_track};
pub use track::TrackChoice;
pub use weights::{Weights, existing_folder};
