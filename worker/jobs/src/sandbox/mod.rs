//! Two sandboxes behind one interface: start the runner on a model, feed it, read its lines.

mod card;
mod container;
mod docker;
mod error;
pub mod image;
mod job;
mod libraries;
mod limits;
mod output;
mod process;
mod settings;

use std::os::unix::fs::MetadataExt;

use reax_rules::model::SandboxKind;

use card::CardChoice;
use docker::DockerSandbox;
use job::OnLine;
use process::ProcessSandbox;

pub use card::{FIRST_CARD, device_request};
pub use container::{Container, OWNER_LABEL, bind, locked_down, remove_leftovers, uninterrupted};
pub use docker::MODEL_MOUNT;
pub use error::SandboxError;
pub use job::{Ending, Finished, Job};
pub use settings::SandboxSettings;

pub enum Sandbox {
    Docker(DockerSandbox),
    Process(ProcessSandbox),
}

impl Sandbox {
    /// `owner` labels this worker's containers, so that it can find any that a crash left behind.
    pub async fn open(settings: &SandboxSettings, owner: &str) -> Result<Self, SandboxError> {
        Ok(match settings.kind {
            SandboxKind::Docker => Self::Docker(DockerSandbox::open(settings, owner).await?),
            SandboxKind::Process => Self::Process(ProcessSandbox::new(settings)?),
        })
    }

    /// Between runs: removes what a failure of Docker has left, and makes a pruned image again.
    pub async fn tidy(&mut self) -> Result<(), SandboxError> {
        match self {
            Self::Docker(docker) => docker.tidy().await,
            Self::Process(_) => Ok(()),
        }
    }

    pub fn settings(&self) -> &SandboxSettings {
        match self {
            Self::Docker(docker) => &docker.settings,
            Self::Process(process) => &process.settings,
        }
    }

    pub fn card_choice(&self) -> &CardChoice {
        match self {
            Self::Docker(docker) => &docker.card,
            Self::Process(process) => &process.card,
        }
    }

    /// The id of the image that runs, if any.
    pub fn image(&self) -> Option<&str> {
        match self {
            Self::Docker(docker) => Some(&docker.image_id),
            Self::Process(_) => None,
        }
    }

    /// It changes whenever the runner, or what it runs on, does.
    pub fn identity(&self) -> String {
        let SandboxSettings {
            device, runtime, ..
        } = self.settings();
        let binary = || {
            let file = self.settings().runner_path().ok()?.metadata().ok()?;
            Some(format!(
                "{} {}.{}",
                file.len(),
                file.ctime(),
                file.ctime_nsec()
            ))
        };
        format!(
            "{:?}",
            (
                self.image().map(String::from).or_else(binary),
                device,
                runtime
            )
        )
    }

    /// Nothing of the run is left when this returns, or when its future is dropped.
    pub async fn run(&self, job: &Job<'_>, on_line: OnLine<'_>) -> Result<Finished, SandboxError> {
        match self {
            Self::Docker(docker) => docker.run(job, on_line).await,
            Self::Process(process) => process.run(job, on_line).await,
        }
    }
}
