//! The model track's job: running a model in the sandbox, and deciding whose fault a failure is.

mod blame;
mod digest;
mod error;
mod host;
mod questions;
mod replies;
pub mod runner;
pub mod samples;

pub use blame::HostFailed;
pub use digest::{digest, digest_of};
pub use error::RunError;
pub use host::{CheckedModel, ModelError, ModelHost};
pub use questions::{Answer, Questions, largest_difference};
pub use replies::Replies;
