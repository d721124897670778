//! The Docker sandbox: one locked-down container per run, always removed.

use std::collections::HashMap;
use std::io;

use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, HostConfig};
use bollard::query_parameters::AttachContainerOptions;
use futures_util::StreamExt;
use tokio::task::JoinSet;

use super::card::{CardChoice, device_request};
use super::container::{Container, bind, locked_down, remove_leftovers};
use super::error::SandboxError;
use super::image;
use super::job::{Finished, Job, OnLine};
use super::limits::{MODEL_MOUNT, RUNNER_UID};
use super::output::{Chunk, exchange};
use super::settings::SandboxSettings;

const DRIVER_TMP_OPTIONS: &str = "rw,noexec,nosuid,nodev,size=256m";
const DRIVER_SHM_BYTES: i64 = 64 << 20;

pub struct DockerSandbox {
    pub settings: SandboxSettings,
    pub image_id: String,
    pub card: CardChoice,
    pub owner: String,
    docker: Docker,
    cpus: i64,
}

impl DockerSandbox {
    /// Connects, removes what an earlier worker of this `owner` left, and finds or builds the image.
    pub async fn open(settings: &SandboxSettings, owner: &str) -> Result<Self, SandboxError> {
        let docker = image::connect().await?;
        remove_leftovers(&docker, owner).await?;

        let name = match &settings.image {
            Some(name) => name.clone(),
            None => image::build(&docker, &settings.runner_path()?, settings.device).await?,
        };
        let image_id = match docker.inspect_image(&name).await {
            Ok(image) => image.id.unwrap_or(name),
            Err(error) => return Err(SandboxError::NoImage(name, error)),
        };
        // Docker refuses a limit above the cores that it has.
        let cpus = docker
            .info()
            .await?
            .ncpu
            .unwrap_or(1)
            .min(settings.cpus.get().into());
        let card = CardChoice::new(&settings.gpu);
        Ok(Self {
            settings: settings.clone(),
            image_id,
            card,
            docker,
            owner: owner.into(),
            cpus,
        })
    }

    /// Whether the image is still there.
    pub async fn tidy(&self) -> Result<bool, SandboxError> {
        remove_leftovers(&self.docker, &self.owner).await?;
        Ok(self.docker.inspect_image(&self.image_id).await.is_ok())
    }

    pub async fn run(&self, job: &Job<'_>, on_line: OnLine<'_>) -> Result<Finished, SandboxError> {
        let card = self
            .settings
            .uses_gpu(job)
            .then(|| self.card.name())
            .transpose()?;
        let config = self.container_config(job, card)?;
        let container = Container::create(&self.docker, "runner", &self.owner, config)?;
        let docker = &self.docker;
        let name = container.name.as_str();
        let streams = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: !job.private,
            ..Default::default()
        };
        let attached = docker.attach_container(name, Some(streams)).await?;
        docker
            .start_container(name, None)
            .await
            .map_err(|error| match (card, &error) {
                (Some(card), Error::DockerResponseServerError { .. }) => {
                    SandboxError::NoGpuContainer(card.into(), error)
                }
                _ => error.into(),
            })?;

        let output = attached.output.map(|frame| match frame {
            Ok(LogOutput::StdErr { message }) => Ok(Chunk::Stderr(message)),
            Ok(frame) => Ok(Chunk::Stdout(frame.into_bytes())),
            Err(Error::IOError { err }) => Err(err),
            Err(error) => Err(io::Error::other(error)),
        });
        // Waited for from the start, so that even a short loss of the engine shows as its failure,
        // and not as output that the model has cut short.
        let mut waiting = JoinSet::new();
        waiting.spawn(container.ending());
        let exit = async {
            let ended = waiting
                .join_next()
                .await
                .ok_or(io::Error::other("nothing waits"))?;
            ended.map_err(io::Error::other)?
        };
        exchange(
            job,
            self.settings.timeout_of(job),
            attached.input,
            output,
            exit,
            on_line,
        )
        .await
    }

    fn container_config(
        &self,
        job: &Job<'_>,
        card: Option<&str>,
    ) -> io::Result<ContainerCreateBody> {
        let mut cmd: Vec<String> = job.args.iter().map(|&arg| arg.into()).collect();
        let mut mounts = Vec::new();
        if let Some(model) = job.model {
            cmd.extend(["--model".into(), MODEL_MOUNT.into()]);
            mounts.push(bind(model, MODEL_MOUNT, true)?);
        }
        let mut host_config = HostConfig {
            // Also leaves out /dev/shm, the one place that would be writable.
            ipc_mode: Some("none".into()),
            mounts: Some(mounts),
            runtime: self.settings.runtime.clone(),
            ..locked_down(self.settings.memory_bytes(), self.cpus * 1_000_000_000)
        };
        if let Some(card) = card {
            host_config.device_requests = Some(vec![device_request(card)]);
            // NVIDIA does not say that its driver can do without these two, or without a home.
            // Both are in memory, count towards its limit, and end with the container.
            host_config.ipc_mode = Some("private".into());
            host_config.shm_size = Some(DRIVER_SHM_BYTES);
            host_config.tmpfs = Some(HashMap::from([("/tmp".into(), DRIVER_TMP_OPTIONS.into())]));
        }
        Ok(ContainerCreateBody {
            env: card.map(|_| vec!["HOME=/tmp".into()]),
            image: Some(self.image_id.clone()),
            cmd: Some(cmd),
            user: Some(format!("{RUNNER_UID}:{RUNNER_UID}")),
            open_stdin: Some(true),
            stdin_once: Some(true),
            attach_stdin: Some(true),
            host_config: Some(host_config),
            ..Default::default()
        })
    }
}
