//! The worker's cycle: read the commitments, then do what the rules say is due until nothing is.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use reax_api::{Activity, log_line};
use reax_common::clock::Clock;
use reax_common::text::{error_chain, sanitize};
use reax_rules::{Event, Outcome, State, Task, model, plan};
use reax_store::{Access, Private};

use super::blocked::{Blocked, Cause, Scope, reasons};
use super::context::Context;
use super::engine::{EngineTrack, take_in_engine_markers};
use super::intake::take_in_commitments;
use super::model::{
    OfficialBase, admit, check_host, open_draw, resume_draw, take_in_model_markers,
    update_known_bases,
};
use super::orders::{due_orders, take_in_orders};
use super::start::StartError;
use crate::chain::Snapshot;
use crate::config::Config;
use crate::config::paths::{self, Lock};
use crate::pools::SupplyWatch;

const ORDER_POLL: Duration = Duration::from_millis(250);

pub struct Scheduler {
    pub context: Context,
    engines: EngineTrack,
    official_base: OfficialBase,
    supply: SupplyWatch,
    /// Why the last cycle was blocked, so that the log says it only once.
    logged_reasons: Option<Vec<String>>,
}

impl Scheduler {
    pub async fn open(config: Config, clock: Clock) -> Result<Self, StartError> {
        let mut context = Context::open(config, clock, Access::Signing).await?;
        context.journal.observe(Box::new(log_event));
        context.announce_rulebook()?;
        context.publish(Activity::Idle);
        Ok(Self {
            context,
            engines: EngineTrack::default(),
            official_base: OfficialBase::default(),
            supply: SupplyWatch::default(),
            logged_reasons: None,
        })
    }

    /// Runs one cycle, and returns what it left undone. Dropping it half-way is safe.
    pub async fn cycle(&mut self) -> Vec<Blocked> {
        self.cycle_for(Duration::MAX).await
    }

    /// A cycle that ends with the first task that is done after `limit`, so that a long queue delays
    /// neither the next read of the chain nor what falls due meanwhile.
    pub async fn cycle_for(&mut self, limit: Duration) -> Vec<Blocked> {
        let began = Instant::now();
        let mut blocked = Vec::new();
        match self.take_in().await {
            Ok(snapshot) => {
                self.do_due_tasks(&snapshot, began.checked_add(limit), &mut blocked)
                    .await
            }
            Err(cause) => blocked.push(Blocked::cycle(cause)),
        }
        self.report(reasons(&blocked));
        let context = &mut self.context;
        // A pool that cannot be read stops the next draw, which says why.
        if context.config.worker.generalist
            && let Err(error) =
                self.supply
                    .update(&mut context.journal, &context.config, context.clock.now())
        {
            tracing::debug!("cannot count the pool's draws: {}", error_chain(&error));
        }
        context.publish(if blocked.is_empty() {
            Activity::Idle
        } else {
            Activity::Abstaining
        });
        release_freed_memory();
        blocked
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
        due_orders(self.context.store(), self.context.state())
            .is_ok_and(|orders| !orders.is_empty())
    }

    /// Tells the log and `status` why the cycle was blocked.
    fn report(&mut self, reasons: Vec<String>) {
        if self.logged_reasons.as_ref() != Some(&reasons) {
            for reason in &reasons {
                tracing::warn!("abstaining: {reason}");
            }
        }
        let journal = &mut self.context.journal;
        if journal.store().blocked_reasons().ok().as_ref() != Some(&reasons)
            && let Err(error) = journal.commit(Private::Blocked(&reasons))
        {
            tracing::debug!("cannot tell `status` why: {}", error_chain(&error));
        }
        self.logged_reasons = Some(reasons);
    }

    /// The owner's orders, the commitments, and the owner's markers on models.
    async fn take_in(&mut self) -> Result<Snapshot, Cause> {
        let context = &mut self.context;
        for why in take_in_orders(&mut context.journal, &context.config, context.clock.now())? {
            tracing::warn!("an order of the owner's is refused: {why}");
        }
        // A hold must not wait for the chain.
        context
            .publisher
            .follow_holds(&context.journal, &context.config, context.clock.now());
        let snapshot = take_in_commitments(context).await?;
        // A hold that cannot be read must not let its entry be crowned.
        take_in_model_markers(context)?;
        Ok(snapshot)
    }

    async fn prepare_tracks(&mut self, blocked: &mut Vec<Blocked>) {
        let context = &mut self.context;
        blocked.extend(unconfirmed_track(context));
        if context.config.engine.enabled {
            match take_in_engine_markers(context) {
                Ok(()) => self.engines.release_image(context.state()),
                Err(cause) => blocked.push(Blocked {
                    scope: Scope::EngineTrack,
                    cause,
                }),
            }
        }
        if context.config.worker.generalist
            && let Err(cause) = check_host(context).await
        {
            blocked.push(Blocked {
                scope: Scope::ModelTrack,
                cause,
            });
        }
        if is_running(Scope::EngineTrack, &context.config, blocked) {
            self.engines.tidy(&context.config).await;
        }
    }

    async fn do_due_tasks(
        &mut self,
        snapshot: &Snapshot,
        deadline: Option<Instant>,
        blocked: &mut Vec<Blocked>,
    ) {
        self.prepare_tracks(blocked).await;
        // What falls due during the cycle waits for the next one and its fresh snapshot.
        let started = self.context.clock.now();
        let mut left_undone = BTreeSet::new();
        loop {
            if is_running(Scope::ModelTrack, &self.context.config, blocked)
                && let Err(cause) = self.official_base.compare_holders(&mut self.context).await
            {
                blocked.push(Blocked {
                    scope: Scope::ModelTrack,
                    cause,
                });
            }
            if is_running(Scope::ModelTrack, &self.context.config, blocked)
                && let Err(cause) = Box::pin(update_known_bases(&mut self.context)).await
            {
                blocked.push(Blocked {
                    scope: Scope::ModelTrack,
                    cause,
                });
            }
            // A hold that was given during the last task must come before a crowning.
            if self.has_orders() {
                return;
            }
            let config = &self.context.config;
            let can_start = |task: &Task| {
                !left_undone.contains(task) && is_running(track_of(task), config, blocked)
            };
            let due = plan(self.context.state(), &config.rulebook, started);
            let Some(task) = due.into_iter().find(can_start) else {
                return;
            };
            self.context.publish(Activity::Evaluating);
            // Boxed, since the compiler's depth limit does not allow futures that are nested this deeply.
            match Box::pin(self.do_task(&task, started, snapshot)).await {
                Ok(()) if deadline.is_some_and(|deadline| Instant::now() >= deadline) => return,
                Ok(()) => {}
                Err(cause) => match blocked.push_mut(Blocked::by_task(cause)).scope {
                    Scope::Task => {
                        left_undone.insert(task);
                    }
                    Scope::ModelTrack | Scope::EngineTrack => {}
                    Scope::Cycle => return,
                },
            }
        }
    }

    async fn do_task(
        &mut self,
        task: &Task,
        planned: Timestamp,
        snapshot: &Snapshot,
    ) -> Result<(), Cause> {
        let _lock = paths::wait_for(&self.context.config, Lock::Gpu).await?;
        // The wait for that lock may have been long.
        if self.has_orders() {
            return Ok(());
        }
        let context = &mut self.context;
        match task {
            Task::Model(model::Task::Admit(entry)) => admit(context, *entry).await,
            Task::Model(model::Task::Draw(group)) => open_draw(context, group, planned).await,
            Task::Model(model::Task::Resume) => resume_draw(context).await,
            Task::Model(model::Task::EndSlot) => {
                Ok(context.commit_outcome(&Outcome::Model(model::Outcome::SlotEnded))?)
            }
            Task::Engine(task) => self.engines.do_task(context, task, snapshot).await,
        }
    }
}

fn unconfirmed_track(context: &Context) -> Option<Blocked> {
    let now = context.clock.now();
    let rules = context.config.rulebook.at(now);
    let engines = &context.state().engine;
    let champion = engines.title_at_stake(now)?;
    engines
        .awaits_confirmation_of(rules.engine.live_track()?, now)
        .then_some(Blocked {
            scope: Scope::EngineTrack,
            cause: Cause::UnconfirmedRulebook(champion.commitment.uid),
        })
}

fn track_of(task: &Task) -> Scope {
    match task {
        Task::Engine(_) => Scope::EngineTrack,
        _ => Scope::ModelTrack,
    }
}

/// Whether the track is switched on, and nothing has blocked it in this cycle.
fn is_running(track: Scope, config: &Config, blocked: &[Blocked]) -> bool {
    let is_on = match track {
        Scope::EngineTrack => config.engine.enabled,
        _ => config.worker.generalist,
    };
    is_on && blocked.iter().all(|blocked| blocked.scope != track)
}

fn log_event(state: &State, event: &Event) {
    if let Some(line) = log_line(state, event) {
        tracing::info!("{}", sanitize(&line));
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
