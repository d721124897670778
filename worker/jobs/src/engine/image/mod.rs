//! Everything that happens to an image before it runs.
//!
//! A candidate's own layers are downloaded and screened before Docker pulls it, so that Docker,
//! which unpacks as root and without a limit, only meets layers that are known to be within ours.

mod admit;
mod blame;
mod candidate;
mod daemon;
mod docker;
mod host;
mod judge;
mod kept;
mod layers;
mod manifest;
mod net;
mod pull;
mod registry;
mod screen;
mod shared;

pub use candidate::{Candidate, FetchDepth};
pub use docker::DockerImages;
pub use host::Images;
pub(crate) use kept::KeptImages;
pub(crate) use layers::{ScreenError, Staging, list_layers};
pub use manifest::compressed_bytes;
pub use net::client;
