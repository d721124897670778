//! The Kubernetes sandbox: one Job for each run, on the node of the card that the run has leased.

mod cluster;
mod exec;
mod spec;
mod watch;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use kube::Api;
use reax_protocol::device::Card;
use tokio::sync::Semaphore;

use super::cluster_error::ClusterError;
use super::error::SandboxError;
use super::job::{Ending, Finished, Job, OnLine};
use super::settings::SandboxSettings;
use exec::Shell;
use watch::{PodEnd, PodWatch};

pub use cluster::Cluster;

/// A pod's status says why it has ended some seconds after its streams have.
const STATUS_DELAY: Duration = Duration::from_secs(15);

pub struct KubernetesSandbox {
    pub settings: SandboxSettings,
    shared: Arc<Shared>,
    cards: Mutex<SeenCards>,
}

/// What the sandboxes of all cards have in common.
struct Shared {
    cluster: Cluster,
    owner: String,
    /// The digest of the first pod's image. Every later pod must have it too.
    image: OnceLock<String>,
    /// Jobs that compute nothing have no card. There is room for as many as there are cards.
    light_jobs: Semaphore,
}

/// Each job gets any free card of the node.
#[derive(Clone, Default)]
pub struct SeenCards {
    /// What the card's check has seen. Every job's card must be like it. A failure clears it.
    pub checked: Option<Card>,
    /// The card of the latest run of a model.
    pub latest: Option<Card>,
}

impl KubernetesSandbox {
    /// Deletes what an earlier worker of this `owner` has left.
    pub async fn open(settings: &SandboxSettings, owner: &str) -> Result<Self, SandboxError> {
        let cluster = Cluster::new(&settings.kubernetes).await?;
        cluster.delete_leftovers(owner).await?;
        let shared = Shared {
            cluster,
            owner: owner.into(),
            image: OnceLock::new(),
            light_jobs: Semaphore::new(settings.gpus.len().max(1)),
        };
        Ok(Self {
            settings: settings.clone(),
            shared: shared.into(),
            cards: Mutex::default(),
        })
    }

    pub fn for_card(&self, settings: &SandboxSettings) -> Self {
        Self {
            settings: settings.clone(),
            shared: self.shared.clone(),
            cards: Mutex::default(),
        }
    }

    pub fn image(&self) -> Option<&str> {
        self.shared.image.get().map(String::as_str)
    }

    pub fn cards(&self) -> MutexGuard<'_, SeenCards> {
        self.cards.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn tidy(&self) -> Result<(), SandboxError> {
        Ok(self.shared.cluster.delete_undeleted().await?)
    }

    pub async fn run(&self, job: &Job<'_>, on_line: OnLine<'_>) -> Result<Finished, SandboxError> {
        let _turn = match job.computes {
            true => None,
            false => self.shared.light_jobs.acquire().await.ok(),
        };
        let finished = self.run_in_new_pod(job, on_line).await;
        if finished.is_err() && job.computes {
            self.cards().checked = None;
        }
        finished
    }

    async fn run_in_new_pod(
        &self,
        job: &Job<'_>,
        on_line: OnLine<'_>,
    ) -> Result<Finished, SandboxError> {
        let Shared { cluster, owner, .. } = &*self.shared;
        self.tidy().await?;
        let owned = cluster.create(&spec::job_spec(&self.settings, owner, job)?)?;
        let pods = Api::default_namespaced(cluster.client()?);
        let mut watch = PodWatch::new(pods.clone(), &owned.name);
        let running = watch
            .until_running(cluster, &self.settings.kubernetes)
            .await?;
        let pinned = self.shared.image.get_or_init(|| running.image.clone());
        if *pinned != running.image {
            let found = running.image;
            let pinned = pinned.clone();
            return Err(ClusterError::OtherImage { found, pinned }.into());
        }
        let shell = Shell {
            pods,
            pod: running.name,
        };
        if self.settings.uses_gpu(job) && job.model.is_some() {
            self.accept_card(shell.card().await?)?;
        }

        watch.failure = None;
        let finished = tokio::select! {
            biased;
            finished = self.finish(&shell, job, on_line) => finished?,
            end = watch.until_ended() => match end {
                PodEnd::OutOfMemory => Finished {
                    ending: Ending::OutOfMemory,
                    stderr: String::new(),
                },
                PodEnd::Lost(why) => return Err(ClusterError::Lost(why).into()),
            },
        };
        match watch.failure {
            // The answers may have been on their way all that time.
            Some(failure) if finished.ending == Ending::TimedOut => {
                Err(ClusterError::Exec(failure).into())
            }
            _ => Ok(finished),
        }
    }

    /// A run that has failed counts against its model only if the pod is still sound.
    async fn finish(
        &self,
        shell: &Shell,
        job: &Job<'_>,
        on_line: OnLine<'_>,
    ) -> Result<Finished, SandboxError> {
        let checked = async {
            let mut finished = shell
                .run(job, self.settings.timeout_of(job), on_line)
                .await?;
            let is_own_doing = matches!(finished.ending, Ending::Exited(0) | Ending::OutputRefused);
            if !is_own_doing && shell.has_run_out_of_memory().await? {
                finished.ending = Ending::OutOfMemory;
            }
            Ok(finished)
        };
        let checked = checked.await;
        if checked.is_err() {
            tokio::time::sleep(STATUS_DELAY).await;
        }
        checked
    }

    /// Before the model is sent anything.
    fn accept_card(&self, card: Card) -> Result<(), ClusterError> {
        let kind = |card: &Card| {
            let driver = card.driver.as_ref().unwrap_or(&card.cuda);
            format!("{} with driver {driver}", card.name)
        };
        let mut cards = self.cards();
        let given = kind(&card);
        if let Some(checked) = cards
            .checked
            .as_ref()
            .map(kind)
            .filter(|checked| *checked != given)
        {
            return Err(ClusterError::OtherCard { given, checked });
        }
        cards.latest = Some(card);
        Ok(())
    }
}
