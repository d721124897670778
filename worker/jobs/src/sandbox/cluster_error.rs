//! How a cluster can fail a job.

use std::path::PathBuf;

/// The texts are the cluster's own. It never sees a prompt, except as the bytes of an `exec` stream.
#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("cannot read the cluster's address and credentials; see sandbox.kubernetes.kubeconfig")]
    Config(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("the cluster refuses: {0:?}")]
    Refused(String),
    #[error("the cluster's API server does not answer")]
    Unreachable(#[source] Box<kube::Error>),
    #[error("the cluster's API server does not answer in time")]
    Slow,
    #[error("{0} is not in sandbox.kubernetes.volume_dir, so no node can read it")]
    OutsideVolume(PathBuf),
    #[error("the job got no pod, or its pod no node: {0:?}")]
    NotScheduled(String),
    #[error("the job's pod does not start: {0:?}")]
    NotStarted(String),
    #[error("the job's pod was lost: {0:?}")]
    Lost(String),
    #[error("the connection to the job's pod failed: {0:?}")]
    Exec(String),
    #[error(
        "the node has the image {found} under the name of sandbox.image, and the worker started with \
         {pinned}; name the image by its digest"
    )]
    OtherImage { found: String, pinned: String },
    #[error(
        "the job sees {seen:?} in its model's folder, and the worker {own:?}; mount the volume on every node"
    )]
    OtherFiles { seen: String, own: String },
    #[error("the job was given the card {0}, which has failed its check")]
    BarredCard(String),
    #[error("the job's GPU cannot be opened: {0:?}")]
    NoCard(String),
    #[error("the job was given a {given:?}, and the card that passed the check was a {checked:?}")]
    OtherCard { given: String, checked: String },
}

impl From<kube::Error> for ClusterError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status.message),
            kube::Error::UpgradeConnection(refusal) => Self::Exec(refusal.to_string()),
            other => Self::Unreachable(other.into()),
        }
    }
}
