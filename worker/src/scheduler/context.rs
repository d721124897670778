//! What every task works with.

use std::fs::File;

use ed25519_dalek::SigningKey;
use reax_api::Activity;
use reax_common::clock::Clock;
use reax_jobs::model::ModelHost;
use reax_jobs::model_files::{Models, Pinned};
use reax_rules::model::ProbeKey;
use reax_rules::{Outcome, Rulebook, State};
use reax_store::{Access, Journal, Private, Store, StoreError};

use super::decisions::{announce_rulebook, commit_outcome};
use super::pinned::pinned_models;
use super::start::{StartError, open_sandbox, require_real_pool};
use crate::chain::{Chain, open_chain};
use crate::config::{Config, paths};
use crate::pools::Pools;
use crate::publish::Publisher;

pub struct Context {
    /// Its rulebook is the logged one, once that is announced.
    pub config: Config,
    /// As the owner wrote it.
    configured_rulebook: Rulebook,
    pub clock: Clock,
    pub secret: [u8; 32],
    pub journal: Journal,
    pub chain: Box<dyn Chain>,
    pub host: ModelHost,
    pub publisher: Publisher,
    _lock: File,
}

impl Context {
    /// Locks the worker's folder, and opens everything in it.
    pub async fn open(
        config: Config,
        clock: Clock,
        access: fn(SigningKey) -> Access,
    ) -> Result<Self, StartError> {
        let lock = paths::lock_worker(&config)?;
        if let Some(folder) = config.exposed_folder() {
            return Err(StartError::InStateDir(folder.into()));
        }
        let secret = paths::read_secret(&config)?;
        let key = paths::read_signing_key(&config)?;
        let access = access(key.clone());
        let will_draw = matches!(access, Access::Signing(_)) && config.worker.generalist;
        let journal = Journal::open(&config.store_path(), access)?;
        if will_draw {
            require_real_pool(&config, &journal, clock.now())?;
        }
        journal.store().check_key(&ProbeKey::of_secret(&secret))?;
        let sandbox = open_sandbox(&config, &paths::container_label(&config)).await?;
        Ok(Self {
            publisher: Publisher::start(key, &journal, &config, &clock)?,
            chain: open_chain(&config.chain),
            host: ModelHost {
                models: Models::new(&config.models)?,
                sandbox,
                control_dir: config.dir.join("control"),
            },
            configured_rulebook: config.rulebook.clone(),
            config,
            clock,
            secret,
            journal,
            _lock: lock,
        })
    }

    pub fn state(&self) -> &State {
        self.journal.state()
    }

    pub fn store(&self) -> &Store {
        self.journal.store()
    }

    pub fn pools(&self) -> Pools<'_> {
        Pools {
            config: &self.config,
            store: self.store(),
        }
    }

    pub fn pinned(&self) -> impl Fn() -> Pinned + use<> {
        let pinned = pinned_models(self.state(), &self.config);
        move || pinned.clone()
    }

    pub fn commit_outcome(&mut self, outcome: &Outcome) -> Result<(), StoreError> {
        commit_outcome(
            &mut self.journal,
            &self.config,
            outcome,
            self.clock.now(),
            Private::Nothing,
        )
    }

    /// Logs the owner's edits of the rulebook, if there are any.
    pub fn announce_rulebook(&mut self) -> Result<(), StoreError> {
        self.config.rulebook = self.configured_rulebook.clone();
        let now = self.clock.now();
        announce_rulebook(&mut self.journal, &mut self.config, &self.secret, now)
    }

    /// Brings the validators' files and the API up to date.
    pub fn publish(&mut self, activity: Activity) {
        self.publisher
            .publish(&self.journal, &self.config, self.clock.now(), activity);
    }
}
