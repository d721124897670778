//! The worker's cycle: read the commitments, then do what the rules say is due until nothing is.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use reax_rules::{Metagraph, Outcome, State, Submission, Task, plan};
use sealed_pools::DrawError;
use tokio::sync::watch;

use super::decisions::due_orders;
use super::engine::{EngineTaskError, EngineTrack};
use crate::api::{Activity, Feed, LogCopy, Published};
use crate::chain::{Chain, ChainError, Snapshot};
use crate::common::clock::{Clock, Jump};
use crate::common::text::error_chain;
use crate::config::Config;
use crate::config::paths::{self, Lock, PathsError};
use crate::jobs::model::runner::RunError;
use crate::jobs::model_files::Models;
use crate::jobs::sandbox::Sandbox;
use crate::pools::{LoadError, SupplyWatch};
use crate::publish::Publisher;
use crate::store::{Store, StoreError, Trail};

const ORDER_POLL: Duration = Duration::from_millis(250);

/// Why a task was left undone. Nobody is charged for it, and the next cycle tries again.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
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
    Home(#[from] PathsError),
    #[error("the engine track waits")]
    Engine(#[from] EngineTaskError),
    #[error("cannot use the review file {path}")]
    Marker {
        path: std::path::PathBuf,
        source: std::io::Error,
    },
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub struct Worker {
    pub config: Config,
    pub clock: Clock,
    pub secret: [u8; 32],
    pub store: Store,
    pub state: State,
    pub chain: Box<dyn Chain>,
    pub models: Models,
    pub sandbox: Sandbox,
    pub engines: EngineTrack,
    pub trail: Trail,
    pub log_copy: LogCopy,
    pub remote: Publisher,
    pub published: watch::Sender<Option<Arc<Published>>>,
    pub latest_chain: Option<Metagraph>,
    pub ignored: BTreeSet<(u16, String)>,
    pub supply: SupplyWatch,
    pub next_base_try: Timestamp,
    /// As they were last logged.
    pub abstentions: Option<Vec<String>>,
    pub _lock: File,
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
            .map(|why| error_chain(why))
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
            tracing::debug!("cannot tell `status` why: {}", error_chain(&error));
        }
        // A pool that cannot be read stops the next draw, which says why.
        if let Some(Err(error)) = self.config.worker.generalist.then(|| self.watch_supply()) {
            tracing::debug!("cannot count the pool's draws: {}", error_chain(&error));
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

    async fn do_due_tasks(&mut self, limit: Duration) -> Vec<Cause> {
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
                Cause::Draw(_) | Cause::Pool(_) => drop(left_undone.insert(task)),
                Cause::Engine(_) => has_engines = false,
                _ => return abstentions,
            }
        }
    }

    async fn check_host(&mut self) -> Result<(), Cause> {
        self.sandbox.tidy().await.map_err(RunError::from)?;
        self.check_canary().await
    }

    async fn take_in_commitments(&mut self) -> Result<Snapshot, Cause> {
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
            return Err(Cause::StaleSnapshot {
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
    ) -> Result<(), Cause> {
        let _lock = paths::turn(&self.config, Lock::Gpu).await?;
        // The wait for that turn may have been long.
        if self.has_orders() {
            return Ok(());
        }
        let outcome = match task {
            Task::Admit(entry) => return self.admit_and_trace(*entry).await,
            Task::Draw(group) => self.open_draw(group, planned).await?,
            Task::Resume => {
                self.play_open_draw(paths::turn(&self.config, Lock::Pool).await?)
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
