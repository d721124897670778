//! The work that takes time: sandboxes, model files, model runs and engine measurements.

pub mod engine;
pub mod model;
pub mod model_files;
mod own_thread;
pub mod rate_limit;
pub mod sandbox;

pub use own_thread::on_own_thread;
