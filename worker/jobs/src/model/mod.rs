//! The model track's jobs: running a model in the sandbox, and how that can fail.

mod digest;
mod error;
mod executor;
mod local;
mod questions;
mod replies;
pub mod runner;
pub mod samples;

pub use digest::{digest, digest_of};
pub use error::{ModelError, RunError};
pub use executor::{CardIndex, Executor, Pending, Setup, SharedPins};
pub use local::LocalExecutor;
pub use questions::{Answer, Answered, Questions, json_lines, largest_difference};
pub use replies::Replies;
