//! What made a result.

use std::collections::BTreeMap;

use reax_protocol::answer::{DeviceKind, Dtype};
use reax_protocol::device::Card;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum SandboxKind {
    /// A container with no network, a read-only root and an unprivileged user
    #[default]
    Docker,
    /// A child process under Landlock and seccomp, for machines without Docker
    Process,
    /// A Job in a cluster. Only a worker can use it.
    #[value(skip)]
    Kubernetes,
}

/// What made a result. All of it is public.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    pub file_sha256: BTreeMap<String, String>,
    pub runner_version: String,
    pub sandbox: SandboxKind,
    pub image: Option<String>,
    pub device: DeviceKind,
    /// As the runner reported it just before the run. Results from before version 0.2.0 have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<Card>,
    /// Only in a cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    pub dtype: Dtype,
    pub pool_version: String,
}
