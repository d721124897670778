//! What every container of ours has in common: its lockdown, and an owner that removes it.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use bollard::Docker;
use bollard::errors::Error;
use bollard::models::{
    ContainerCreateBody, HostConfig, HostConfigLogConfig, Mount, MountType, ResourcesUlimits,
};
use bollard::query_parameters::{
    CreateContainerOptions, ListContainersOptions, RemoveContainerOptions,
};
use futures_util::StreamExt;
use reax_common::core_dumps;

use super::error::SandboxError;
use super::job::Ending;
use super::limits::{MAX_OPEN_FILES, STOP_LIMIT};

pub const OWNER_LABEL: &str = "ai.reax.worker";
const MAX_PIDS: i64 = 1024;

/// No network, no privileges, a read-only root, and no core file or log kept by the engine, since
/// either could hold sealed prompts.
pub fn locked_down(memory_bytes: i64, nano_cpus: i64) -> HostConfig {
    let ulimit = |name: &str, limit| ResourcesUlimits {
        name: Some(name.into()),
        soft: Some(limit),
        hard: Some(limit),
    };
    HostConfig {
        network_mode: Some("none".into()),
        readonly_rootfs: Some(true),
        cap_drop: Some(vec!["ALL".into()]),
        security_opt: Some(vec!["no-new-privileges".into()]),
        memory: Some(memory_bytes),
        memory_swap: Some(memory_bytes),
        nano_cpus: Some(nano_cpus),
        pids_limit: Some(MAX_PIDS),
        ulimits: Some(vec![
            ulimit("core", core_dumps::LIMIT_BYTES.into()),
            ulimit("nofile", MAX_OPEN_FILES.into()),
        ]),
        log_config: Some(HostConfigLogConfig {
            typ: Some("none".into()),
            config: None,
        }),
        ..Default::default()
    }
}

pub fn bind(source: &Path, target: &str, read_only: bool) -> io::Result<Mount> {
    Ok(Mount {
        typ: Some(MountType::BIND),
        source: Some(source.canonicalize()?.display().to_string()),
        target: Some(target.into()),
        read_only: Some(read_only),
        ..Default::default()
    })
}

/// Owns a container, and removes it when dropped.
pub struct Container {
    pub docker: Docker,
    pub name: String,
}

impl Container {
    /// `owner` labels it, so that it can be found if this program is killed.
    pub fn create(
        docker: &Docker,
        kind: &str,
        owner: &str,
        config: ContainerCreateBody,
    ) -> Result<Self, SandboxError> {
        let name = format!("reax-{kind}-{:016x}", rand::random::<u64>());
        let named = CreateContainerOptions {
            name: Some(name.clone()),
            ..Default::default()
        };
        let labels = Some(HashMap::from([(OWNER_LABEL.into(), owner.into())]));
        let container = Self {
            docker: docker.clone(),
            name,
        };
        // Were this cancelled, the container could come into being just after its removal.
        uninterrupted(
            docker.create_container(Some(named), ContainerCreateBody { labels, ..config }),
        )?;
        Ok(container)
    }

    /// Waits until it has stopped.
    pub fn ending(&self) -> impl Future<Output = Result<Ending, SandboxError>> + use<> {
        let docker = self.docker.clone();
        let name = self.name.clone();
        async move {
            match docker.wait_container(&name, None).next().await {
                // bollard reports any exit code but 0 as an error.
                Some(Ok(_) | Err(Error::DockerContainerWaitError { .. })) | None => {}
                Some(Err(error)) => return Err(error.into()),
            }
            let state = docker
                .inspect_container(&name, None)
                .await?
                .state
                .unwrap_or_default();
            match (state.running, state.oom_killed, state.exit_code) {
                // Code 137 alone does not mean this, and code 0 does not rule it out.
                (Some(false), Some(true), _) => Ok(Ending::OutOfMemory),
                (Some(false), _, Some(code)) => Ok(Ending::Exited(code)),
                _ => Err(io::Error::other("the engine lost track of the container").into()),
            }
        }
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if let Err(error) = uninterrupted(remove(&self.docker, &self.name)) {
            tracing::warn!("cannot remove the container {}: {error:?}", self.name);
        }
    }
}

/// Finishes a request before returning, on a thread and a runtime of its own. That works in `drop`,
/// and while the caller's runtime shuts down.
pub fn uninterrupted<T: Send, E: Into<SandboxError>>(
    request: impl Future<Output = Result<T, E>> + Send,
) -> Result<T, SandboxError> {
    let finish = || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(request).map_err(Into::into)
    };
    let joined = std::thread::scope(|scope| scope.spawn(finish).join());
    joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Removes what an earlier run of this `owner` has left, and fails unless all of it is then gone.
pub async fn remove_leftovers(docker: &Docker, owner: &str) -> Result<(), Error> {
    let filters = HashMap::from([("label".into(), vec![format!("{OWNER_LABEL}={owner}")])]);
    let ours = ListContainersOptions {
        all: true,
        filters: Some(filters),
        ..Default::default()
    };
    let mut deadline = None;
    loop {
        let left = docker.list_containers(Some(ours.clone())).await?;
        if left.is_empty() {
            return Ok(());
        } else if deadline.is_some_and(|deadline| deadline < Instant::now()) {
            return Err(io::Error::other("a container cannot be removed; restart Docker").into());
        }
        for id in left.into_iter().filter_map(|container| container.id) {
            remove(docker, &id).await?;
        }
        deadline.get_or_insert(Instant::now() + STOP_LIMIT);
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn remove(docker: &Docker, container: &str) -> Result<(), Error> {
    let options = RemoveContainerOptions {
        force: true,
        v: true,
        ..Default::default()
    };
    match docker.remove_container(container, Some(options)).await {
        // It is gone, or its removal is under way.
        Err(Error::DockerResponseServerError {
            status_code: 404 | 409,
            ..
        }) => Ok(()),
        removed => removed,
    }
}
