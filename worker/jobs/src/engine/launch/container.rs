//! An engine as a container, set up exactly as the contract says.

use std::cell::Cell;
use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig};
use bollard::query_parameters::{AttachContainerOptions, EventsOptions};
use futures_util::StreamExt;
use tokio::time::timeout;
use tracing::Instrument;

use super::contract::Launch;
use super::watchers::Watch;
use crate::engine::error::EngineError;
use crate::sandbox::{Container, Ending, SandboxError, bind, device_request, locked_down};

const USER: &str = "10002:10002";
const MODEL_DIR: &str = "/model";
const RUN_DIR: &str = "/run/reax";
const PINS_DIR: &str = "/opt/reax/fla-configs/rtx-pro-6000-blackwell-server";
const TMP_OPTIONS: &str = "rw,exec,nosuid,nodev,size=16g";
const SHM_BYTES: i64 = 2 << 30;
const CALL_LIMIT: Duration = Duration::from_secs(30);
const MAX_QUOTED_CHARS: usize = 400;

pub struct Containers {
    pub docker: Docker,
    pub owner: String,
    pub runtime: Option<String>,
    pub memory_bytes: i64,
    pub cpus: f64,
}

pub struct Running {
    container: Container,
    /// From our request for a pause until it is resumed.
    may_be_paused: Cell<bool>,
}

impl Containers {
    pub async fn start(
        &self,
        launch: &Launch<'_>,
        run: &Path,
        watch: Watch<'_>,
    ) -> Result<Running, EngineError> {
        let config = self
            .config(launch, run)
            .map_err(|error| EngineError::host("cannot mount a folder", error))?;
        let container = Container::create(&self.docker, "engine", &self.owner, config);
        let container = container.map_err(not_started)?;
        let streams = AttachContainerOptions {
            stream: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let attached = call(
            "attach to",
            self.docker.attach_container(&container.name, Some(streams)),
        );
        let output = attached
            .await?
            .output
            .map(|frame| frame.map(|output| output.into_bytes()));
        watch
            .watchers
            .spawn(watch.log.clone().record(output).in_current_span());
        let start = self.docker.start_container(&container.name, None);
        let started = timeout(launch.start_limit, start).await;
        (started.unwrap_or(Err(Error::RequestTimeoutError)))
            .map_err(|error| not_started(error.into()))?;

        let ending = container.ending();
        watch.watchers.spawn(watch.failures.clone().note(async {
            match ending.await {
                Ok(Ending::Exited(code)) => EngineError::Exited(code),
                Ok(_) => EngineError::OutOfMemory,
                Err(error) => EngineError::host("cannot watch a container", error),
            }
        }));
        Ok(Running {
            container,
            may_be_paused: Cell::new(false),
        })
    }

    pub async fn ping(&self) -> Result<(), EngineError> {
        let answer = call("reach", self.docker.ping()).await;
        answer.map(drop).map_err(|error| match error {
            EngineError::Stuck(..) => EngineError::Host("Docker does not answer".into()),
            error => error,
        })
    }

    fn config(&self, launch: &Launch, run: &Path) -> std::io::Result<ContainerCreateBody> {
        let environment =
            launch.environment(RUN_DIR.as_ref(), MODEL_DIR.as_ref(), PINS_DIR.as_ref());
        let host_config = HostConfig {
            mounts: Some(vec![
                bind(launch.snapshot, MODEL_DIR, true)?,
                bind(launch.pins, PINS_DIR, true)?,
                bind(run, RUN_DIR, false)?,
            ]),
            tmpfs: Some(HashMap::from([("/tmp".into(), TMP_OPTIONS.into())])),
            shm_size: Some(SHM_BYTES),
            runtime: self.runtime.clone(),
            device_requests: launch.gpu.map(|gpu| vec![device_request(&gpu.uuid)]),
            ..locked_down(self.memory_bytes, (self.cpus * 1e9) as i64)
        };
        Ok(ContainerCreateBody {
            image: Some(launch.image.into()),
            user: Some(USER.into()),
            env: Some(
                environment
                    .iter()
                    .map(|(name, value)| format!("{name}={value}"))
                    .collect(),
            ),
            // Docker would keep what an image's own health check prints.
            healthcheck: Some(HealthConfig {
                test: Some(vec!["NONE".into()]),
                ..Default::default()
            }),
            host_config: Some(host_config),
            ..Default::default()
        })
    }
}

impl Running {
    pub async fn set_paused(&self, paused: bool) -> Result<(), EngineError> {
        let Container { docker, name } = &self.container;
        if paused {
            self.may_be_paused.set(true);
            return call("pause", docker.pause_container(name)).await;
        }
        call("resume", docker.unpause_container(name)).await?;
        self.may_be_paused.set(false);
        Ok(())
    }

    /// Whether someone else has had Docker signal or pause it. No engine can do that to itself.
    pub async fn is_disturbed(&self) -> bool {
        let Container { docker, name } = &self.container;
        let disturbed = async {
            // First, since this waits until Docker has finished a kill, and so has told of it.
            let state = docker.inspect_container(name, None).await.ok();
            let is_paused = state.and_then(|inspected| inspected.state?.paused) == Some(true);
            let now = docker_time(docker).await?;
            let filters = [("container", name.as_str()), ("event", "kill")];
            let so_far = EventsOptions {
                since: Some("1".into()),
                until: Some(format!(
                    "{}.{:09}",
                    now.as_second(),
                    now.subsec_nanosecond()
                )),
                filters: Some(
                    filters
                        .map(|(key, value)| (key.into(), vec![value.into()]))
                        .into(),
                ),
            };
            let is_killed = matches!(docker.events(Some(so_far)).next().await, Some(Ok(_)));
            Some(is_killed || is_paused && !self.may_be_paused.get())
        };
        timeout(CALL_LIMIT, disturbed).await == Ok(Some(true))
    }
}

/// Its events go by its own clock, and a request for those up to a later time would wait for it.
async fn docker_time(docker: &Docker) -> Option<jiff::Timestamp> {
    docker.info().await.ok()?.system_time?.parse().ok()
}

/// An image can make Docker refuse a start, as with a missing entrypoint, or hang in it.
fn not_started(error: SandboxError) -> EngineError {
    match error {
        SandboxError::Docker(Error::DockerResponseServerError { message, .. }) => {
            EngineError::NotStarted(cut(&message))
        }
        SandboxError::Docker(Error::RequestTimeoutError) => EngineError::Stuck("start", None),
        error => EngineError::host("cannot start a container", error),
    }
}

async fn call<T>(
    verb: &'static str,
    request: impl Future<Output = Result<T, Error>>,
) -> Result<T, EngineError> {
    match timeout(CALL_LIMIT, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(Error::DockerResponseServerError { message, .. })) => {
            Err(EngineError::Stuck(verb, Some(cut(&message))))
        }
        Ok(Err(error)) => Err(EngineError::host(
            &format!("Docker cannot {verb} a container"),
            error,
        )),
        Err(_) => Err(EngineError::Stuck(verb, None)),
    }
}

fn cut(message: &str) -> String {
    message.chars().take(MAX_QUOTED_CHARS).collect()
}
