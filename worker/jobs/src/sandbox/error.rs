//! How a sandbox itself can fail.

use std::path::PathBuf;

use super::cluster_error::ClusterError;
use super::job::Ending;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The sandbox itself failed. No model can cause these, so they are host faults.
#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("no Docker engine answers; start one, or choose the process sandbox")]
    NoDocker(#[source] bollard::errors::Error),
    #[error("the Docker engine failed")]
    Docker(#[from] bollard::errors::Error),
    #[error("the Docker engine has no image {0}; load it, or leave out sandbox.image")]
    NoImage(String, #[source] bollard::errors::Error),
    #[error(
        "the image {image} holds runner {found:?}, and this worker is {VERSION}; build the image \
         again, or under Docker name none"
    )]
    OtherVersion { image: String, found: String },
    #[error("the image {image} holds no runner that starts: {ending}: {stderr:?}")]
    NoRunnerInImage {
        image: String,
        ending: Ending,
        stderr: String,
    },
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error("libcuda.so.1 cannot be loaded; install NVIDIA's driver")]
    NoDriver,
    #[error("CUDA_VISIBLE_DEVICES hides every card")]
    CardsHidden,
    #[error(
        "Docker cannot start a container on GPU {0}; that needs the card, NVIDIA's driver \
         (libcuda.so.1) and its container toolkit"
    )]
    NoGpuContainer(String, #[source] bollard::errors::Error),
    #[error("{0} is missing; build the whole workspace, or set sandbox.runner")]
    NoRunner(PathBuf),
    #[error("cannot build the runner image: {0}")]
    Image(String),
    #[error("cannot run the sandbox")]
    Io(#[from] std::io::Error),
}
