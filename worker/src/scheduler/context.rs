//! What every task works with.

use std::cell::{Cell, RefCell, RefMut};
use std::fs::File;
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;
use reax_api::{Activity, Feed};
use reax_common::clock::Clock;
use reax_jobs::engine::LocalEngines;
use reax_jobs::model_files::Models;
use reax_rules::model::ProbeKey;
use reax_rules::owner::{MAX_REASON_CHARS, Order, Subject, Verdict};
use reax_rules::{Outcome, Rulebook, State, Task, model, plan};
use reax_store::{Access, Commit, Journal, Private, Signer, Store, StoreError};

use super::decisions::{announce_rulebook, commit_outcome};
use super::locks::Locks;
use super::machine::{Executors, Machine};
use super::pinned::LivePins;
use super::start::{StartError, open_executor, require_real_pool};
use crate::chain::{Chain, open_chain};
use crate::config::{Config, paths};
use crate::pools::Pools;
use crate::publish::{Publisher, record_shares};

/// Tasks take turns on one thread, and no borrow of a cell lasts over an `await`.
pub struct Context {
    /// Its rulebook is the logged one, once that is announced.
    config: RefCell<Rc<Config>>,
    /// As the owner wrote it.
    configured_rulebook: Rulebook,
    pub clock: Clock,
    pub secret: [u8; 32],
    /// A connection of its own, so that reading borrows no journal. It is closed first.
    store: Store,
    journal: RefCell<Journal>,
    pub chain: Box<dyn Chain>,
    pub models: Models,
    pub(super) machine: Machine,
    pub(super) pins: LivePins,
    pub(super) locks: Locks,
    pub(super) publisher: RefCell<Publisher>,
    pub(super) activity: Cell<Activity>,
    /// When the chain was last read. What falls due later waits for a fresh snapshot.
    pub(super) planned: Cell<Option<Timestamp>>,
    _lock: File,
}

impl Context {
    /// Locks the worker's folder, and opens everything in it. Without `executors`, jobs run on this
    /// machine.
    pub async fn open(
        config: Config,
        clock: Clock,
        access: fn(Signer) -> Access,
        executors: Option<Executors>,
    ) -> Result<Self, StartError> {
        let lock = paths::lock_worker(&config)?;
        if let Some(folder) = config.exposed_folder() {
            return Err(StartError::InStateDir(folder.into()));
        }
        let secret = paths::read_secret(&config)?;
        let signer = paths::read_signer(&config)?;
        let access = access(signer.clone());
        let will_draw = matches!(access, Access::Signing(_)) && config.worker.generalist;
        let journal = Journal::open(&config.store_path(), access)?;
        if will_draw {
            require_real_pool(&config, &journal, clock.now())?;
        }
        journal.store().check_key(&ProbeKey::of_secret(&secret))?;
        let models = Models::new(&config.models)?;
        let executors = match executors {
            Some(executors) => executors,
            None => Executors {
                models: Box::new(open_executor(&config, models.clone()).await?),
                engines: Box::new(LocalEngines),
            },
        };
        let config = Rc::new(config);
        Ok(Self {
            publisher: Publisher::start(signer, &journal, &config, &clock)?.into(),
            chain: open_chain(&config.chain),
            models,
            machine: Machine::new(executors, config.clone(), clock.clone()),
            pins: LivePins::default(),
            locks: Locks::default(),
            activity: Activity::Idle.into(),
            planned: Cell::new(None),
            store: Store::open_read_only(&config.store_path())?,
            configured_rulebook: config.rulebook.clone(),
            config: config.into(),
            clock,
            secret,
            journal: journal.into(),
            _lock: lock,
        })
    }

    pub fn config(&self) -> Rc<Config> {
        self.config.borrow().clone()
    }

    pub fn set_rulebook(&self, rulebook: Rulebook) {
        Rc::make_mut(&mut self.config.borrow_mut()).rulebook = rulebook;
    }

    /// The state as it is now. Drop it before the next event, or the whole state is copied.
    pub fn state(&self) -> Arc<State> {
        self.journal.borrow().snapshot()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Use it within one statement.
    pub fn journal(&self) -> RefMut<'_, Journal> {
        self.journal.borrow_mut()
    }

    pub fn with_pools<T>(&self, work: impl FnOnce(Pools) -> T) -> T {
        work(Pools {
            config: &self.config(),
            store: self.store(),
        })
    }

    pub fn probe_key(&self) -> ProbeKey {
        ProbeKey::of_secret(&self.secret)
    }

    /// It changes whenever the runner, or what it runs on, does.
    pub fn runner_identity(&self) -> String {
        self.machine.executor.setup().identity
    }

    /// What was due when the chain was last read.
    pub(super) fn plan(&self) -> Vec<Task> {
        let due = |planned| plan(&self.state(), &self.config().rulebook, planned);
        self.planned.get().map(due).unwrap_or_default()
    }

    /// The time of the plan, if the task is still part of it.
    pub(super) fn due_at(&self, task: model::Task) -> Option<Timestamp> {
        let is_due = self.plan().contains(&Task::Model(task));
        self.planned.get().filter(|_| is_due)
    }

    /// The time for a record. An audit refuses one that is dated before an earlier record.
    pub fn time_to_log(&self) -> Result<Timestamp, StoreError> {
        Ok(self.clock.now().max(self.journal().log()?.latest_time()))
    }

    pub fn commit<'a>(&self, commit: impl Into<Commit<'a>>) -> Result<(), StoreError> {
        self.journal().commit(commit)
    }

    pub fn commit_outcome(&self, outcome: &Outcome) -> Result<(), StoreError> {
        let now = self.clock.now();
        commit_outcome(
            &mut self.journal(),
            &self.config(),
            outcome,
            now,
            Private::Nothing,
        )
    }

    pub fn commit_for_model(&self, outcome: model::Outcome) -> Result<(), StoreError> {
        self.commit_outcome(&Outcome::Model(outcome))
    }

    /// Records the order that `review` would give, unless the rules refuse it.
    pub fn rule(&self, subject: Subject, verdict: Verdict, reason: &str) -> Result<(), StoreError> {
        let config = self.config();
        let rules = config.rulebook.at(self.clock.now());
        let order = Order {
            act: self.state().ruling(subject, verdict, rules),
            reason: reason.chars().take(MAX_REASON_CHARS).collect(),
        };
        let block = self.store.highest_block()?;
        self.commit_outcome(&Outcome::Order { order, block })
    }

    /// Logs the owner's edits of the rulebook, if there are any.
    pub fn announce_rulebook(&self) -> Result<(), StoreError> {
        let mut config = Config::clone(&self.config());
        config.rulebook = self.configured_rulebook.clone();
        announce_rulebook(
            &mut self.journal(),
            &mut config,
            &self.secret,
            self.clock.now(),
        )?;
        self.set_rulebook(config.rulebook);
        Ok(())
    }

    /// All that the API is given.
    pub fn feed(&self) -> Feed {
        self.publisher.borrow().feed(self.machine.meters.clone())
    }

    /// Brings the validators' files and the API up to date.
    pub fn publish(&self) {
        let now = self.clock.now();
        let mut publisher = self.publisher.borrow_mut();
        publisher.publish(&self.journal(), &self.config(), now, self.activity.get());
        let Some(published) = publisher.latest() else {
            return;
        };
        let shares = published.view.shares();
        if let Err(error) =
            record_shares(&mut self.journal(), shares, publisher.chain.neurons(), now)
        {
            tracing::debug!("cannot add to the history of shares: {error}");
        }
    }
}
