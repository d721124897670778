//! The Kubernetes sandbox: one Job for each run, on the node of the card that the run has leased.

mod cluster;
mod exec;
mod spec;
mod trust;
mod watch;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use tokio::sync::Semaphore;

use super::cluster_error::ClusterError;
use super::error::SandboxError;
use super::job::{Ending, Finished, Job, OnLine};
use super::settings::SandboxSettings;
use cluster::OwnedJob;
use exec::Shell;
use trust::{Failed, SeenCards};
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
    failed: Mutex<Failed>,
}

/// A pod that is ready for its run.
struct ReadyPod<'a> {
    shell: Shell,
    watch: PodWatch,
    _job: OwnedJob<'a>,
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
            failed: Mutex::default(),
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

    fn failed(&self) -> MutexGuard<'_, Failed> {
        self.shared
            .failed
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// The latest run was a canary or a control.
    pub fn note_check(&self, has_passed: bool) {
        let Some(card) = self.cards().latest.take() else {
            return;
        };
        if has_passed {
            self.failed().cards.remove(&card.uuid);
        } else {
            self.failed().cards.insert(card.uuid);
        }
    }

    pub async fn tidy(&self) -> Result<(), SandboxError> {
        Ok(self.shared.cluster.delete_undeleted().await?)
    }

    pub async fn run(&self, job: &Job<'_>, on_line: OnLine<'_>) -> Result<Finished, SandboxError> {
        let _turn = match job.computes {
            true => None,
            false => self.shared.light_jobs.acquire().await.ok(),
        };
        if job.computes {
            self.cards().latest = None;
        }
        let finished = async {
            let ReadyPod { shell, watch, .. } = &mut self.ready_pod(job).await?;
            tokio::select! {
                biased;
                finished = self.finish(shell, job, on_line) => finished,
                lost = shell.until_silent() => Err(lost.into()),
                end = watch.until_ended() => match end {
                    PodEnd::OutOfMemory => Ok(Finished {
                        ending: Ending::OutOfMemory,
                        stderr: String::new(),
                    }),
                    PodEnd::Lost(why) => Err(ClusterError::Lost(why).into()),
                },
            }
        };
        let finished = finished.await;
        if finished.is_err() && job.computes {
            self.cards().checked = None;
        }
        finished
    }

    /// A job with no card may go to any node. The cluster prefers an idle one, which a broken one is. So
    /// it is kept from the nodes that have failed, and tries the others in turn.
    async fn ready_pod(&self, job: &Job<'_>) -> Result<ReadyPod<'_>, SandboxError> {
        let Shared { cluster, owner, .. } = &*self.shared;
        self.tidy().await?;
        let all = self.settings.kubernetes.nodes.iter();
        let mut nodes = match self.settings.node().filter(|_| job.computes) {
            Some(own) => vec![own],
            None => all.map(|node| &*node.name).collect(),
        };
        loop {
            let wanted = self.failed().best_of(&nodes);
            let owned = cluster.create(&spec::job_spec(&self.settings, owner, &wanted, job)?)?;
            let pods = Api::default_namespaced(cluster.client()?);
            let mut watch = PodWatch::new(pods.clone(), &owned.name);
            let shell = self.await_shell(pods, &mut watch, job).await;
            let tried = watch.node().map_or(wanted, |node| vec![node]);
            match shell {
                Ok(shell) => {
                    self.failed()
                        .nodes
                        .retain(|node| !tried.contains(&node.as_str()));
                    return Ok(ReadyPod {
                        shell,
                        watch,
                        _job: owned,
                    });
                }
                Err(error) => {
                    self.failed().note(&tried, &error);
                    let left_before = nodes.len();
                    nodes.retain(|node| !tried.contains(node));
                    if nodes.is_empty() || nodes.len() == left_before {
                        return Err(error);
                    }
                    tracing::warn!(
                        "a job tries another node than {}: {error}",
                        tried.join(", ")
                    );
                }
            }
        }
    }

    /// The pod must have the worker's image and model, and a card that is fit.
    async fn await_shell(
        &self,
        pods: Api<Pod>,
        watch: &mut PodWatch,
        job: &Job<'_>,
    ) -> Result<Shell, SandboxError> {
        let Shared { cluster, image, .. } = &*self.shared;
        let running = watch
            .until_running(cluster, &self.settings.kubernetes)
            .await?;
        let pinned = image.get_or_init(|| running.image.clone());
        if *pinned != running.image {
            let found = running.image;
            let pinned = pinned.clone();
            return Err(ClusterError::OtherImage { found, pinned }.into());
        }
        let shell = Shell {
            pods,
            pod: running.name,
        };
        if let Some(model) = job.model {
            shell.require_files_of(model).await?;
            if self.settings.uses_gpu(job) {
                let card = shell.card().await?;
                self.cards().accept(card, job.private, &self.failed())?;
            }
        }
        Ok(shell)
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
}
