//! Opens the sandbox and checks its isolation. Also defines the errors that stop a worker's start.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use reax_jobs::model::{LocalExecutor, RunError, runner};
use reax_jobs::model_files::{FetchError, Models, folder};
use reax_jobs::sandbox::{ClusterError, MODEL_MOUNT, Sandbox, SandboxError};
use reax_protocol::probe::Attempt;
use reax_rules::model::SandboxKind;
use reax_store::{Journal, StoreError};
use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

use super::volume::{VolumeError, check_volume_paths};
use crate::config::Config;
use crate::config::paths::{self, PathsError};
use crate::pools::{LoadError, Pools};
use crate::publish::PublishError;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot set up the client for notify.webhook_url")]
    Webhook(#[source] reqwest::Error),
    #[error(transparent)]
    Paths(#[from] PathsError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("cannot set up the Hub client")]
    Hub(#[from] FetchError),
    #[error("the runner does not start in this sandbox (the process sandbox needs Landlock)")]
    Probe(#[from] RunError),
    #[error("the sandbox can read the worker's own files, so it cannot hide the pools")]
    Exposed,
    #[error(
        "the Docker engine has other files at {0} than this program; in a container, mount each \
         folder at the path that it has on the host"
    )]
    PathsDiffer(PathBuf),
    #[error(
        "a job in the cluster can {0}; its nodes need seccomp and Landlock, and sandbox.image our runner"
    )]
    Breach(&'static str),
    #[error(transparent)]
    Volume(#[from] VolumeError),
    #[error("{0} lies in remote.dir, which validators copy; move one of them")]
    InStateDir(PathBuf),
    #[error(transparent)]
    Pool(#[from] LoadError),
    #[error(transparent)]
    Publish(#[from] PublishError),
}

/// Each draw checks its own pool again, since the files may change while the worker runs.
pub fn require_real_pool(
    config: &Config,
    journal: &Journal,
    now: Timestamp,
) -> Result<(), LoadError> {
    let rules = config.rulebook.at(now);
    let version = journal.state().model.pool_at(&rules.for_models(), now);
    let store = journal.store();
    Pools { config, store }.require_real(version, rules)
}

/// Opens a sandbox, and checks that the runner starts, cannot read the secret, and sees its mounts.
pub async fn open_sandbox(config: &Config, owner: &str) -> Result<Sandbox, StartError> {
    if config.sandbox.kind == SandboxKind::Kubernetes {
        check_volume_paths(config)?;
        let sandbox = Sandbox::open(&config.sandbox, owner).await?;
        require_isolation(&sandbox).await?;
        require_shared_volume(config, &sandbox, owner).await?;
        return Ok(sandbox);
    }
    let sandbox = Sandbox::open(&config.sandbox, owner).await?;
    if !runner::hides(&sandbox, &config.secret_path()).await? {
        return Err(StartError::Exposed);
    }
    for folder in mounted_folders(config) {
        if !is_shared(&sandbox, folder, owner).await? {
            return Err(StartError::PathsDiffer(folder.into()));
        }
    }
    Ok(sandbox)
}

/// The cards' sandboxes differ only in their card, so one check serves for all.
pub async fn open_executor(config: &Config, models: Models) -> Result<LocalExecutor, StartError> {
    let owner = paths::container_label(config);
    let first = open_sandbox(config, &owner).await?;
    Ok(LocalExecutor::new(
        models,
        first.for_each_card(&owner).await?,
    ))
}

pub async fn require_isolation(in_cluster: &Sandbox) -> Result<(), StartError> {
    let breach = runner::breach_in_pod(in_cluster).await?;
    breach.map_or(Ok(()), |what| Err(StartError::Breach(what)))
}

pub async fn require_shared_volume(
    config: &Config,
    in_cluster: &Sandbox,
    owner: &str,
) -> Result<(), StartError> {
    let dir = paths::mountable_dir(config);
    match is_shared(in_cluster, &dir, owner).await? {
        true => Ok(()),
        false => Err(VolumeError::OtherFiles.into()),
    }
}

/// One folder from each mount whose folders are given to Docker.
fn mounted_folders(config: &Config) -> Vec<&Path> {
    let models = &config.models;
    let engine = &config.engine;
    let mut mounts = HashSet::new();
    let of_engines = [&engine.workdir, &engine.weights]
        .into_iter()
        .chain(&engine.pins);
    let folders = [&config.dir, &models.folder, &models.cache]
        .into_iter()
        .chain(of_engines.filter(|_| engine.enabled));
    let is_new = |path: &&Path| {
        statx(CWD, *path, AtFlags::empty(), StatxFlags::MNT_ID)
            .is_ok_and(|status| mounts.insert(status.stx_mnt_id))
    };
    let folders = folders.map(|path| folder::nearest_existing(path));
    folders
        .filter(|_| config.sandbox.kind == SandboxKind::Docker)
        .filter(is_new)
        .collect()
}

/// Docker resolves a path on its own host, where a worker in a container may have put nothing. Likewise a
/// cluster's claim may be of another volume.
async fn is_shared(sandbox: &Sandbox, folder: &Path, owner: &str) -> Result<bool, RunError> {
    let dir = folder.join(format!(".probe-{owner}"));
    let nonce = rand::random::<u64>().to_string();
    if folder::write_readable(&dir.join("nonce"), nonce.as_bytes()).is_err() {
        tracing::debug!(
            "{} is read-only, so Docker's view of it is not checked",
            folder.display()
        );
        return Ok(true);
    }
    let read = [Attempt::Read(Path::new(MODEL_MOUNT).join("nonce"))];
    let seen = runner::probe(sandbox, Some(&dir), &read).await;
    fs::remove_dir_all(&dir).map_err(SandboxError::from)?;
    match seen {
        Err(RunError::Sandbox(SandboxError::Docker(
            bollard::errors::Error::DockerResponseServerError {
                status_code: 400, ..
            },
        ))) => Ok(false),
        Err(RunError::Sandbox(SandboxError::Cluster(ClusterError::OtherFiles { .. }))) => Ok(false),
        seen => Ok(seen? == [Ok(nonce)]),
    }
}
