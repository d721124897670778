//! Runs each job of the executor under the leases that it needs, and times it.

use std::fs::File;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reax_api::{Meters, Stage, Waited};
use reax_common::clock::Clock;
use reax_jobs::engine::EngineExecutor;
use reax_jobs::model::{Answered, CardIndex, Executor, Questions, RunError, SharedPins};
use reax_jobs::model_files::{FetchError, Fetched, Role};
use reax_jobs::sandbox::SandboxError;
use reax_protocol::answer::DeviceKind;
use reax_protocol::device::Card;
use reax_protocol::fingerprint::Fingerprint;
use reax_protocol::inspect::Inspection;
use reax_rules::ModelRef;
use reax_rules::model::ProbeKey;

use super::cards::{Cards, Kind, Lease, Rank, Wish};
use super::host::Host;
use crate::config::Config;
use crate::config::paths::{self, Lock, PathsError};

/// A download that has run for this long makes way for a timed engine run, and goes on afterwards.
const DOWNLOAD_TURN: Duration = Duration::from_secs(360);
/// A download that has had so many turns frees its lane, at no cost. The pauses renew its own time limit.
const MAX_DOWNLOAD_TURNS: usize = 10;

/// Where the jobs of the two tracks run.
pub struct Executors {
    pub models: Box<dyn Executor>,
    pub engines: Box<dyn EngineExecutor>,
}

pub struct Machine {
    pub executor: Box<dyn Executor>,
    pub engines: Box<dyn EngineExecutor>,
    pub cards: Cards,
    pub meters: Meters,
    host: Host,
    /// As the config names them.
    card_names: Vec<String>,
    config: Rc<Config>,
    clock: Clock,
}

impl Machine {
    pub fn new(executors: Executors, config: Rc<Config>, clock: Clock) -> Self {
        let card_names: Vec<_> = (config.sandbox.for_each_card().into_iter())
            .map(|sandbox| sandbox.card_name().to_owned())
            .collect();
        Self {
            executor: executors.models,
            engines: executors.engines,
            cards: Cards::new(card_names.len()),
            meters: Meters::default(),
            host: Host::default(),
            card_names,
            config,
            clock,
        }
    }

    pub fn name_of(&self, card: CardIndex) -> &str {
        &self.card_names[card.0]
    }

    /// `None` leaves the card out.
    pub fn set_working(&self, card: CardIndex, kind: Option<Kind>) {
        self.meters.set_working(self.name_of(card), kind.is_some());
        self.cards.set_working(card, kind);
    }

    pub async fn lease(&self, wish: &Wish, rank: Rank) -> Option<Lease<'_>> {
        let asked = self.clock.now();
        let lease = self.cards.lease(wish, rank).await;
        if rank != Rank::Check {
            self.meters.add_wait(Waited::Device, self.since(asked));
        }
        lease
    }

    pub async fn tidy(&self) -> Result<(), RunError> {
        let _share = self.host.share().await;
        self.executor.tidy().await
    }

    pub async fn fetch(
        &self,
        model: &ModelRef,
        role: Role,
        pins: SharedPins,
    ) -> Result<Fetched, FetchError> {
        for _ in 0..MAX_DOWNLOAD_TURNS {
            let _share = self.host.share().await;
            let fetch = self.executor.fetch(model.clone(), role, pins.clone());
            let end_of_turn = async {
                self.executor.sleep(DOWNLOAD_TURN).await;
                self.host.wanted().await;
            };
            tokio::select! {
                biased;
                fetched = self.timed(Stage::Download, fetch) => return fetched,
                () = end_of_turn => tracing::info!("the download of {model} pauses for an engine's run"),
            }
        }
        Err(FetchError::SlowLink)
    }

    pub async fn inspect(&self, dir: &Path) -> Result<Inspection, RunError> {
        let _share = self.host.share().await;
        self.timed(Stage::Inspect, self.executor.inspect(dir.into()))
            .await
    }

    pub async fn describe(&self, lease: &Lease<'_>) -> Result<Option<Card>, RunError> {
        if self.config.sandbox.device == DeviceKind::Cpu {
            return Ok(None);
        }
        self.on_card(lease, self.executor.describe(lease.card))
            .await
    }

    pub async fn fingerprint(
        &self,
        lease: &Lease<'_>,
        dir: &Path,
        key: ProbeKey,
    ) -> Result<Fingerprint, RunError> {
        let job = self.executor.fingerprint(lease.card, dir.into(), key);
        self.on_card(lease, self.timed(Stage::Fingerprint, job))
            .await
    }

    pub async fn answer(
        &self,
        lease: &Lease<'_>,
        dir: &Path,
        questions: &Questions,
    ) -> Result<Answered, RunError> {
        let job = self
            .executor
            .answer(lease.card, dir.into(), questions.clone());
        self.on_card(lease, self.timed(Stage::Answer, job)).await
    }

    /// Nothing else runs beside it, not even a command of the owner's.
    pub async fn alone<T>(&self, job: impl Future<Output = T>) -> Result<T, PathsError> {
        let asked = self.clock.now();
        let _host = self.host.take().await;
        let _lock = paths::wait_for(&self.config, Lock::Gpu).await?;
        self.meters.add_wait(Waited::Host, self.since(asked));
        Ok(self.timed(Stage::EngineRun, job).await)
    }

    pub async fn timed<T>(&self, stage: Stage, job: impl Future<Output = T>) -> T {
        let started = self.clock.now();
        let done = job.await;
        self.meters.add_stage(stage, self.since(started));
        done
    }

    async fn on_card<T>(
        &self,
        lease: &Lease<'_>,
        job: impl Future<Output = Result<T, RunError>>,
    ) -> Result<T, RunError> {
        let _share = self.host.share().await;
        let _lock = self.lock_against_commands(lease.card).await?;
        let started = self.clock.now();
        let done = job.await;
        self.meters
            .add_busy(self.name_of(lease.card), self.since(started));
        done
    }

    /// The owner's commands use the first card.
    async fn lock_against_commands(&self, card: CardIndex) -> Result<Option<File>, SandboxError> {
        if card != CardIndex(0) {
            return Ok(None);
        }
        let lock = paths::wait_for(&self.config, Lock::Gpu).await;
        Ok(Some(lock.map_err(std::io::Error::other)?))
    }

    fn since(&self, start: Timestamp) -> SignedDuration {
        self.clock.now().duration_since(start)
    }
}
