//! The worker's loop. A cycle reads the commitments, and then starts what is due whenever a task ends.
//! Tasks outlast their cycle.

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::pending;
use reax_api::{Activity, Meters, Waited, log_line, stall_message};
use reax_common::clock::Clock;
use reax_common::text::{error_chain, sanitize};
use reax_rules::model::{self, Stall};
use reax_rules::{Event, State};
use reax_store::{Access, Private, StoreError};

use super::blocked::{Blocked, Scope, reasons};
use super::context::Context;
use super::dispatch::Dispatcher;
use super::machine::Executors;
use super::orders::due_orders;
use super::start::StartError;
use crate::config::Config;
use crate::pools::SupplyWatch;
use crate::publish::{Notifier, Watched, Webhook};

const ORDER_POLL: Duration = Duration::from_millis(250);

pub struct Scheduler {
    /// Dropped first, since its tasks hold the context.
    dispatcher: Dispatcher,
    pub context: Rc<Context>,
    supply: SupplyWatch,
    notifier: Option<Notifier>,
    /// What was last told, so that the log says each reason only once.
    told_reasons: Vec<String>,
    published_length: u64,
    has_released_memory: bool,
}

impl Scheduler {
    pub async fn open(config: Config, clock: Clock) -> Result<Self, StartError> {
        Self::with_executors(config, clock, None).await
    }

    /// Without `executors`, jobs run on this machine.
    pub async fn with_executors(
        config: Config,
        clock: Clock,
        executors: Option<Executors>,
    ) -> Result<Self, StartError> {
        let context =
            Rc::new(Context::open(config, clock.clone(), Access::Signing, executors).await?);
        let meters = context.machine.meters.clone();
        context.journal().observe(Box::new(move |state, event| {
            log_event(state, event);
            measure_wait(&meters, &clock, state, event);
        }));
        context.announce_rulebook()?;
        context.publish();
        let config = context.config();
        let url = config.notify.webhook_url().ok().flatten();
        let url = url.filter(|_| config.shadow.is_none());
        let webhook = url
            .map(Webhook::start)
            .transpose()
            .map_err(StartError::Webhook)?;
        let start = |webhook| Notifier::start(webhook, &context.journal());
        Ok(Self {
            notifier: webhook.map(start).transpose()?,
            dispatcher: Dispatcher::new(context.clone()),
            context,
            supply: SupplyWatch::default(),
            told_reasons: Vec::new(),
            published_length: 0,
            has_released_memory: false,
        })
    }

    /// Runs one cycle until no task is left, and returns what it left undone.
    pub async fn cycle(&mut self) -> Vec<Blocked> {
        self.cycle_until(pending()).await
    }

    /// The same, but it returns at `end` at the latest. The next cycle goes on with its tasks.
    /// Dropping the scheduler half-way is safe.
    pub async fn cycle_until(&mut self, end: impl Future<Output = ()>) -> Vec<Blocked> {
        let mut end = pin!(end);
        let logged = self.log_length();
        self.dispatcher.begin_cycle();
        while !self.is_idle() {
            tokio::select! {
                biased;
                () = self.dispatcher.step() => self.publish_changes(),
                () = &mut end => break,
            }
        }
        self.count_supply();
        let blocked = self.report();
        self.context.publish();
        self.notify(!blocked.is_empty());
        if self.log_length() != logged || !std::mem::replace(&mut self.has_released_memory, true) {
            release_freed_memory();
        }
        blocked
    }

    /// For a worker that is about to end.
    pub async fn flush_notices(&mut self) -> Result<(), StoreError> {
        let Some(notifier) = &mut self.notifier else {
            return Ok(());
        };
        notifier.flush().await;
        notifier.store(&mut self.context.journal())
    }

    pub fn is_idle(&self) -> bool {
        self.dispatcher.is_idle()
    }

    /// Ends when the owner has given an order.
    pub fn order(&self) -> impl Future<Output = ()> + use<> {
        let context = self.context.clone();
        async move {
            loop {
                context.machine.executor.sleep(ORDER_POLL).await;
                let orders = due_orders(context.store(), &context.state());
                if orders.is_ok_and(|orders| !orders.is_empty()) {
                    return;
                }
            }
        }
    }

    /// The end of a cycle publishes in any case.
    fn publish_changes(&mut self) {
        if self.is_idle() {
            return;
        }
        let activity = self.context.activity.get();
        self.report();
        let length = self.log_length();
        if length != self.published_length || activity != self.context.activity.get() {
            self.published_length = length;
            self.context.publish();
        }
    }

    fn notify(&mut self, is_blocked: bool) {
        let context = &self.context;
        let published = context.publisher.borrow().latest();
        let Some((notifier, published)) = self.notifier.as_mut().zip(published) else {
            return;
        };
        let watched = Watched {
            config: &context.config(),
            state: &context.state(),
            view: &published.view,
            now: context.clock.now(),
            is_blocked,
            has_failed_canary: self.dispatcher.has_failed_canary(),
        };
        if let Err(error) = notifier.update(&mut context.journal(), &watched) {
            tracing::debug!("cannot store the owner's notices: {}", error_chain(&error));
        }
    }

    fn log_length(&self) -> u64 {
        let journal = self.context.journal();
        journal.log().map_or(0, |log| log.head().length)
    }

    fn count_supply(&mut self) {
        let context = &self.context;
        let config = context.config();
        // A pool that cannot be read stops the next draw, which says why.
        if config.worker.generalist
            && let Err(error) =
                (self.supply).update(&mut context.journal(), &config, context.clock.now())
        {
            tracing::debug!("cannot count the pool's draws: {}", error_chain(&error));
        }
    }

    /// Tells the log, `status` and the API what is left undone, and why.
    fn report(&mut self) -> Vec<Blocked> {
        let context = &self.context;
        let mut blocked = self.dispatcher.blocked();
        blocked.extend(stalls(context));
        let is_evaluating = self.dispatcher.is_evaluating();
        context.machine.meters.set_evaluating(is_evaluating);
        context
            .activity
            .set(match (blocked.is_empty(), is_evaluating) {
                (false, _) => Activity::Abstaining,
                (true, true) => Activity::Evaluating,
                (true, false) => Activity::Idle,
            });

        let reasons = reasons(&blocked);
        let told = &self.told_reasons;
        for reason in reasons.iter().filter(|reason| !told.contains(reason)) {
            tracing::warn!("abstaining: {reason}");
        }
        if context.store().blocked_reasons().ok().as_ref() != Some(&reasons)
            && let Err(error) = context.commit(Private::Blocked(&reasons))
        {
            tracing::debug!("cannot tell `status` why: {}", error_chain(&error));
        }
        self.told_reasons = reasons;
        blocked
    }
}

/// The entries that others wait for.
fn stalls(context: &Context) -> Vec<Blocked> {
    let state = context.state();
    let stalls = state.model.stalls(context.clock.now());
    stalls
        .filter(|(_, stall)| *stall != Stall::SetAside && context.config().worker.generalist)
        .map(|(entry, stall)| Blocked {
            scope: Scope::Task,
            reason: stall_message(entry, stall),
        })
        .collect()
}

fn log_event(state: &State, event: &Event) {
    if let Some(line) = log_line(state, event) {
        tracing::info!("{}", sanitize(&line));
    }
}

fn measure_wait(meters: &Meters, clock: &Clock, state: &State, event: &Event) {
    let (id, waited, results) = match event {
        Event::Model(model::Event::Admitted { entry, .. }) => (entry, Waited::Admission, 0),
        Event::Model(model::Event::Scored { entry, .. }) => (entry, Waited::FirstResult, 1),
        _ => return,
    };
    let entry = state.model.entries.get(id);
    if let Some(entry) = entry.filter(|entry| entry.results.len() == results) {
        meters.add_wait(waited, clock.now().duration_since(entry.first_seen));
    }
}

/// glibc would keep what the start or a draw took for as long as the worker runs. This walks the whole
/// heap, so an idle cycle leaves it out.
fn release_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only gives free pages back to the kernel.
    unsafe {
        libc::malloc_trim(0)
    };
}
