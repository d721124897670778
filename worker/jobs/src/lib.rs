//! The work that takes time: sandboxes, model files, model runs and engine measurements.

pub mod engine;
pub mod model;
pub mod model_files;
pub mod rate_limit;
pub mod sandbox;
