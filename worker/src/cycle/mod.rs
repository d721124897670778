//! The worker's cycle: read the commitments, then do what the rules say is due until nothing is.

mod admit;
mod blame;
mod canary;
mod catch_up;
mod copies;
mod device_failure;
mod draw;
mod engine;
mod official_base;
mod play;
mod publish;
mod review;
mod serve;
mod shadow;
mod start;
mod supply;

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use reax_rules::{Metagraph, Outcome, State, Submission, Task, plan};
use sealed_pools::DrawError;
use tokio::sync::watch;

use crate::chain::{Chain, ChainError, Snapshot};
use crate::clock::{Clock, Jump};
use crate::config::Config;
use crate::home::{self, HomeError, Turn};
use crate::ledger::due_orders;
use crate::models::Models;
use crate::pools::LoadError;
use crate::public::{Activity, Feed, LogCopy, Published};
use crate::remote::Publisher;
use crate::runner::RunError;
use crate::sandbox::Sandbox;
use crate::store::{Store, StoreError};
pub use crate::text::{describe, plain};
use crate::trail::Trail;
pub use canary::{CanaryPass, CanaryReference, CanarySettings};
pub use catch_up::CatchUp;
use engine::{EngineError, EngineTrack};
pub use engine::{EngineSettings, retire_findings};
pub use review::EntryPattern;
pub use start::{StartError, open_sandbox};

const ORDER_POLL: Duration = Duration::from_millis(250);

/// Why a task was left undone. Nobody is charged for it, and the next cycle tries again.
#[derive(Debug, thiserror::Error)]
pub enum Abstention {
    #[error(transparent)]
    Chain(#[from] ChainError),
    #[error(transparent)]
    Clock(#[from] Jump),
    #[error("the snapshot is of block {block}, but block {highest} was seen; supply a newer one")]
    StaleSnapshot { block: u64, highest: u64 },
    #[error("block {0}, which is to seed the open draw, is not finalised yet")]
    NoBlock(u64),
    #[error(transparent)]
    Pool(#[from] LoadError),
    #[error("no legal draw")]
    Draw(#[from] DrawError),
    #[error("host fault")]
    Host(#[from] RunError),
    #[error("host fault: the canary cannot be run: {0}")]
    Canary(String),
    #[error(
        "host fault: a probability of the canary's has drifted by {0:.4}; undo the change of runner \
         or driver, or accept it with `reax-worker canary reset`"
    )]
    Drift(f64),
    #[error(transparent)]
    Home(#[from] HomeError),
    #[error("the engine track waits")]
    Engine(#[from] EngineError),
    #[error("cannot use the review file {path}")]
    Marker {
        path: std::path::PathBuf,
        source: std::io::Error,
    },
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub struct Worker {
    config: Config,
    clock: Clock,
    secret: [u8; 32],
    store: Store,
    state: State,
    chain: Box<dyn Chain>,
    models: Models,
    sandbox: Sandbox,
    engines: EngineTrack,
    trail: Trail,
    log_copy: LogCopy,
    remote: Publisher,
    published: watch::Sender<Option<Arc<Published>>>,
    latest_chain: Option<Metagraph>,
    ignored: BTreeSet<(u16, String)>,
    supply: supply::SupplyWatch,
    next_base_try: Timestamp,
    /// As they were last logged.
    abstentions: Option<Vec<String>>,
    _lock: File,
}

impl Worker {
    pub fn state(&self) -> &State {
        &self.state
    }

    /// All that the API is given.
    pub fn feed(&self) -> Feed {
        Feed {
            published: self.published.subscribe(),
            remote: self.remote.served(),
        }
    }

    /// Publishes the state again, without doing anything that is due.
    pub fn refresh(&mut self) {
        self.publish(Activity::Idle);
    }

    /// Runs one cycle, and returns why it left anything undone. Dropping it half-way is safe.
    pub async fn cycle(&mut self) -> Vec<String> {
        self.cycle_for(Duration::MAX).await
    }

    /// A cycle that ends with the first task that is done after `limit`, so that a long queue delays
    /// neither the next read of the chain nor what falls due meanwhile.
    pub async fn cycle_for(&mut self, limit: Duration) -> Vec<String> {
        let mut reasons: Vec<_> = self
            .do_due_tasks(limit)
            .await
            .iter()
            .map(|why| describe(why))
            .collect();
        reasons.dedup();
        if self.abstentions.replace(reasons.clone()).as_ref() != Some(&reasons) {
            reasons
                .iter()
                .for_each(|reason| tracing::warn!("abstaining: {reason}"));
        }
        if self.store.abstentions().ok().as_ref() != Some(&reasons)
            && let Err(error) = self.store.set_abstentions(&reasons)
        {
            tracing::debug!("cannot tell `status` why: {}", describe(&error));
        }
        // A pool that cannot be read stops the next draw, which says why.
        if let Some(Err(error)) = self.config.worker.generalist.then(|| self.watch_supply()) {
            tracing::debug!("cannot count the pool's draws: {}", describe(&error));
        }
        self.publish(if reasons.is_empty() {
            Activity::Idle
        } else {
            Activity::Abstaining
        });
        release_freed_memory();
        reasons
    }

    /// Waits until `end`, or until the owner gives an order.
    pub async fn rest(&self, end: Instant) {
        loop {
            tokio::time::sleep(
                end.saturating_duration_since(Instant::now())
                    .min(ORDER_POLL),
            )
            .await;
            if Instant::now() >= end || self.has_orders() {
                return;
            }
        }
    }

    fn has_orders(&self) -> bool {
        due_orders(&self.store, &self.state).is_ok_and(|orders| !orders.is_empty())
    }

    async fn do_due_tasks(&mut self, limit: Duration) -> Vec<Abstention> {
        let (began, now) = (Instant::now(), self.clock.now());
        if let Err(abstention) = self.ledger().take_in_orders(now) {
            return vec![abstention];
        }
        let snapshot = match self.take_in_commitments().await {
            Ok(snapshot) => snapshot,
            Err(abstention) => return vec![abstention],
        };
        // A hold that cannot be read must not let its entry be crowned.
        if let Err(abstention) = self.take_in_reviews() {
            return vec![abstention];
        }
        let mut abstentions = Vec::from_iter(self.take_in_engine_reviews().err());
        let mut has_engines = self.config.engine.enabled && abstentions.is_empty();
        let mut has_models = self.config.worker.generalist;
        if has_models && let Err(abstention) = self.check_host().await {
            has_models = false;
            abstentions.push(abstention);
        }
        if has_engines {
            self.tidy_engines().await;
        }
        // What falls due during the cycle waits for the next one and its fresh snapshot.
        let started = self.clock.now();
        let mut left_undone = BTreeSet::new();
        loop {
            if has_models && let Err(abstention) = self.compare_holders_with_official_base().await {
                has_models = false;
                abstentions.push(abstention);
            }
            // A hold that was given during the last task must come before a crowning.
            if self.has_orders() {
                return abstentions;
            }
            let is_left = |task: &Task| {
                let is_on = if let Task::Engine(_) = task {
                    has_engines
                } else {
                    has_models
                };
                left_undone.contains(task) || !is_on
            };
            let due = plan(&self.state, &self.config.rulebook, started);
            let Some(task) = due.into_iter().find(|task| !is_left(task)) else {
                return abstentions;
            };
            self.publish(Activity::Evaluating);
            let abstention = match self.do_task(&task, started, &snapshot).await {
                Ok(()) if began.elapsed() >= limit => return abstentions,
                Ok(()) => continue,
                Err(abstention) => abstentions.push_mut(abstention),
            };
            match abstention {
                // A group's exclusions may be all that stands in its way, and no pool stops an engine.
                Abstention::Draw(_) | Abstention::Pool(_) => drop(left_undone.insert(task)),
                Abstention::Engine(_) => has_engines = false,
                _ => return abstentions,
            }
        }
    }

    async fn check_host(&mut self) -> Result<(), Abstention> {
        self.sandbox.tidy().await.map_err(RunError::from)?;
        self.check_canary().await
    }

    async fn take_in_commitments(&mut self) -> Result<Snapshot, Abstention> {
        let snapshot = self.chain.snapshot().await;
        // First, since a wrong clock makes every node look stale.
        self.clock.follow_system(
            snapshot
                .as_ref()
                .map_or_else(ChainError::block_time, |it| it.time),
        )?;
        let snapshot = snapshot?;
        // An old snapshot lacks the later commitments, which would all be withdrawn.
        let highest = self.store.highest_block()?;
        if snapshot.block < highest {
            return Err(Abstention::StaleSnapshot {
                block: snapshot.block,
                highest,
            });
        }
        self.store.raise_highest_block(snapshot.block)?;
        let (metagraph, ignored) = snapshot.metagraph();
        let live = &self.config.rulebook.at(self.clock.now()).engine.title.track;
        let off_track = metagraph
            .neurons
            .iter()
            .filter_map(|neuron| match &neuron.submission {
                Some(Submission::Engine { track, .. }) if track != live => Some((
                    neuron.uid,
                    format!("its engine track is not the live one, {live}"),
                )),
                _ => None,
            });
        let ignored = BTreeSet::from_iter(ignored.into_iter().chain(off_track));
        for (uid, why) in ignored.difference(&self.ignored) {
            tracing::info!("ignoring the commitment of UID {uid}: {why}");
        }
        self.ignored = ignored;
        self.settle(&Outcome::Snapshot(metagraph.clone()))?;
        self.latest_chain = Some(metagraph);
        Ok(snapshot)
    }

    async fn do_task(
        &mut self,
        task: &Task,
        planned: Timestamp,
        snapshot: &Snapshot,
    ) -> Result<(), Abstention> {
        let _turn = home::turn(&self.config, Turn::Gpu).await?;
        // The wait for that turn may have been long.
        if self.has_orders() {
            return Ok(());
        }
        let outcome = match task {
            Task::Admit(entry) => return self.admit_and_trace(*entry).await,
            Task::Draw(group) => self.open_draw(group, planned).await?,
            Task::Resume => {
                self.play_open_draw(home::turn(&self.config, Turn::Pool).await?)
                    .await?
            }
            Task::EndSlot => Outcome::SlotEnded,
            Task::Engine(task) => return self.do_engine_task(task, snapshot).await,
        };
        Ok(self.settle(&outcome)?)
    }
}

/// glibc would keep what a pool took for as long as the worker runs.
fn release_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only gives free pages back to the kernel.
    unsafe {
        libc::malloc_trim(0)
    };
}
