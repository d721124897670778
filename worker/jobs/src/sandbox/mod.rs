//! Three sandboxes behind one interface: start the runner on a model, feed it, read its lines.

mod card;
mod cluster_error;
mod cluster_settings;
mod container;
mod docker;
mod error;
pub mod image;
mod job;
mod kubernetes;
mod libraries;
mod limits;
mod output;
mod process;
mod settings;

use std::os::unix::fs::MetadataExt;

use reax_protocol::device::Card;
use reax_rules::model::SandboxKind;

use docker::DockerSandbox;
use error::VERSION;
use job::{OnLine, keep_line_in};
use kubernetes::KubernetesSandbox;
use process::ProcessSandbox;

pub use card::{FIRST_CARD, device_request};
pub use cluster_error::ClusterError;
pub use cluster_settings::KubernetesSettings;
pub use container::{Container, OWNER_LABEL, bind, locked_down, remove_leftovers, uninterrupted};
pub use error::SandboxError;
pub use job::{Ending, Finished, Job};
pub use kubernetes::Cluster;
pub use limits::MODEL_MOUNT;
pub use settings::SandboxSettings;

const MAX_VERSION_BYTES: usize = 64;

pub enum Sandbox {
    Docker(DockerSandbox),
    Process(ProcessSandbox),
    Kubernetes(KubernetesSandbox),
}

impl Sandbox {
    /// `owner` labels this worker's containers, so that it can find any that a crash left behind.
    pub async fn open(settings: &SandboxSettings, owner: &str) -> Result<Self, SandboxError> {
        let sandbox = match settings.kind {
            SandboxKind::Docker => Self::Docker(DockerSandbox::open(settings, owner).await?),
            SandboxKind::Process => return Ok(Self::Process(ProcessSandbox::new(settings)?)),
            SandboxKind::Kubernetes => {
                Self::Kubernetes(KubernetesSandbox::open(settings, owner).await?)
            }
        };
        if let Some(name) = &settings.image {
            sandbox.check_version(name).await?;
        }
        Ok(sandbox)
    }

    /// This sandbox, and one for each further card of its settings.
    pub async fn for_each_card(self, owner: &str) -> Result<Vec<Self>, SandboxError> {
        let mut others = Vec::new();
        for settings in self.settings().for_each_card().iter().skip(1) {
            others.push(match &self {
                Self::Kubernetes(first) => Self::Kubernetes(first.for_card(settings)),
                _ => Self::open(settings, owner).await?,
            });
        }
        Ok([self].into_iter().chain(others).collect())
    }

    async fn check_version(&self, image: &str) -> Result<(), SandboxError> {
        let job = Job::for_one_line(&["version"], MAX_VERSION_BYTES);
        let mut found = String::new();
        let Finished { ending, stderr } = self.run(&job, &mut keep_line_in(&mut found)).await?;
        if ending != Ending::Exited(0) {
            Err(SandboxError::NoRunnerInImage {
                image: image.into(),
                ending,
                stderr,
            })
        } else if found != VERSION {
            Err(SandboxError::OtherVersion {
                image: image.into(),
                found,
            })
        } else {
            Ok(())
        }
    }

    /// Between runs: removes what a failure has left, and makes a pruned image again.
    pub async fn tidy(&mut self) -> Result<(), SandboxError> {
        match self {
            Self::Docker(docker) => {
                if !docker.tidy().await?
                    && let Self::Docker(new) = Self::open(&docker.settings, &docker.owner).await?
                {
                    docker.image_id = new.image_id;
                }
                Ok(())
            }
            Self::Process(_) => Ok(()),
            Self::Kubernetes(cluster) => cluster.tidy().await,
        }
    }

    pub fn settings(&self) -> &SandboxSettings {
        match self {
            Self::Docker(docker) => &docker.settings,
            Self::Process(process) => &process.settings,
            Self::Kubernetes(cluster) => &cluster.settings,
        }
    }

    /// Whether a card has been seen, to which later runs are held.
    pub fn is_pinned(&self) -> bool {
        match self {
            Self::Docker(DockerSandbox { card, .. })
            | Self::Process(ProcessSandbox { card, .. }) => card.is_pinned(),
            Self::Kubernetes(_) => self.checked_card().is_some(),
        }
    }

    /// Holds later runs to this card, or in a cluster to its kind. Fails with the UUID of another one
    /// that they are held to.
    pub fn pin(&self, seen: &Card) -> Result<(), String> {
        match self {
            Self::Docker(DockerSandbox { card, .. })
            | Self::Process(ProcessSandbox { card, .. }) => {
                let pinned = card.pin(&seen.uuid);
                if pinned != seen.uuid {
                    return Err(pinned.into());
                }
            }
            Self::Kubernetes(cluster) => cluster.cards().checked = Some(seen.clone()),
        }
        Ok(())
    }

    /// In a cluster each run looks at its own card first, so the card need not be asked for again.
    pub fn checked_card(&self) -> Option<Card> {
        match self {
            Self::Kubernetes(cluster) => cluster.cards().checked.clone(),
            Self::Docker(_) | Self::Process(_) => None,
        }
    }

    /// The card that a cluster gave to the latest run of a model.
    pub fn given_card(&self) -> Option<Card> {
        match self {
            Self::Kubernetes(cluster) => cluster.cards().latest.clone(),
            Self::Docker(_) | Self::Process(_) => None,
        }
    }

    /// A cluster could give a card that has failed its check to any job, so it has to be told.
    pub fn note_check(&self, has_passed: bool) {
        if let Self::Kubernetes(cluster) = self {
            cluster.note_check(has_passed);
        }
    }

    /// The id of the image that runs, if any.
    pub fn image(&self) -> Option<&str> {
        match self {
            Self::Docker(docker) => Some(&docker.image_id),
            Self::Process(_) => None,
            Self::Kubernetes(cluster) => cluster.image(),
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

    /// Nothing of the run is left when this returns, or when its future is dropped. A cluster has then been
    /// told to delete it.
    pub async fn run(&self, job: &Job<'_>, on_line: OnLine<'_>) -> Result<Finished, SandboxError> {
        match self {
            Self::Docker(docker) => docker.run(job, on_line).await,
            Self::Process(process) => process.run(job, on_line).await,
            Self::Kubernetes(cluster) => Box::pin(cluster.run(job, on_line)).await,
        }
    }
}
