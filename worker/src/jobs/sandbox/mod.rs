//! Two sandboxes behind one interface: start the runner on a model, feed it, read its lines.

mod card;
mod container;
mod docker;
pub mod image;
mod libraries;
mod output;
mod process;

use std::num::NonZeroU32;
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reax_protocol::answer::DeviceKind;
use serde::{Deserialize, Serialize};

use card::CardChoice;
use docker::DockerSandbox;
use process::ProcessSandbox;

pub use card::{FIRST_CARD, device_request};
pub use container::{Container, OWNER_LABEL, bind, locked_down, remove_leftovers, uninterrupted};
pub use docker::MODEL_MOUNT;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const MAX_OPEN_FILES: u32 = 4096;
/// A process that is stuck in a driver outlives its SIGKILL.
const STOP_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum SandboxKind {
    /// A container with no network, a read-only root and an unprivileged user
    #[default]
    Docker,
    /// A child process under Landlock and seccomp, for machines without Docker
    Process,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    pub kind: SandboxKind,
    pub device: DeviceKind,
    /// The card for `cuda`: an index or a UUID. In a worker's config it is `engine.gpu`.
    #[serde(skip)]
    pub gpu: String,
    pub memory_mib: NonZeroU32,
    pub cpus: NonZeroU32,
    pub timeout_s: NonZeroU32,
    /// Otherwise the `reax-runner` beside this program.
    pub runner: Option<PathBuf>,
    /// A runner image that the Docker engine has. Otherwise one is built from `runner`.
    pub image: Option<String>,
    /// A Docker runtime, such as `runsc`.
    pub runtime: Option<String>,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            kind: SandboxKind::default(),
            device: DeviceKind::default(),
            gpu: FIRST_CARD.into(),
            memory_mib: const { NonZeroU32::new(48 << 10).unwrap() },
            cpus: const { NonZeroU32::new(8).unwrap() },
            timeout_s: const { NonZeroU32::new(3600).unwrap() },
            runner: None,
            image: None,
            runtime: None,
        }
    }
}

impl SandboxSettings {
    pub fn runner_path(&self) -> Result<PathBuf, SandboxError> {
        let path = match &self.runner {
            Some(path) => path.clone(),
            None => std::env::current_exe()?.with_file_name("reax-runner"),
        };
        if path.is_file() {
            Ok(path)
        } else {
            Err(SandboxError::NoRunner(path))
        }
    }

    fn uses_gpu(&self, job: &Job<'_>) -> bool {
        job.computes && self.device == DeviceKind::Cuda
    }

    fn memory_bytes(&self) -> i64 {
        i64::from(self.memory_mib.get()) << 20
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_s.get().into())
    }
}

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
         again, or name none"
    )]
    OtherVersion { image: String, found: String },
    #[error("the image {image} holds no runner that starts: {ending}: {stderr:?}")]
    NoRunnerInImage {
        image: String,
        ending: Ending,
        stderr: String,
    },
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

/// One run of the runner.
pub struct Job<'a> {
    /// The runner's subcommand and its flags, less `--model`.
    pub args: &'a [&'a str],
    /// The only folder that the run can read.
    pub model: Option<&'a Path>,
    pub input: &'a [u8],
    /// Whether the input may be sealed. If so, stderr is never read.
    pub private: bool,
    /// Whether it computes on the sandbox's device. No other run is given the GPU.
    pub computes: bool,
    pub max_line_bytes: usize,
    pub max_lines: usize,
}

/// Takes each line of stdout. `Break` refuses the line and ends the run.
pub type OnLine<'a> = &'a mut dyn FnMut(&[u8]) -> ControlFlow<()>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Ending {
    /// A death by signal reads 128 plus the signal.
    #[error("the runner exited with code {0}")]
    Exited(i64),
    #[error("the runner ran out of memory")]
    OutOfMemory,
    #[error("the runner ran out of time")]
    TimedOut,
    #[error("the runner wrote something that is not allowed out")]
    OutputRefused,
}

#[derive(Debug)]
pub struct Finished {
    pub ending: Ending,
    /// The start of stderr; empty for a private job.
    pub stderr: String,
}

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
