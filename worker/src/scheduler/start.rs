//! Starting a worker: its folder, its store, and a sandbox that has shown that it is one.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use ed25519_dalek::SigningKey;
use jiff::Timestamp;
use reax_protocol::probe::Attempt;
use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
use sha2::{Digest, Sha256};
use tokio::sync::watch;

use super::cycle::Worker;
use crate::api::{Activity, LogCopy};
use crate::common::clock::Clock;
use crate::config::Config;
use crate::config::paths::{self, PathsError};
use crate::jobs::model::runner::{self, RunError};
use crate::jobs::model_files::{FetchError, Models, folder};
use crate::jobs::sandbox::{MODEL_MOUNT, Sandbox, SandboxError, SandboxKind};
use crate::publish::Publisher;
use crate::store::{Head, Store, StoreError, Trail};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Home(#[from] PathsError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("cannot set up the Hub client")]
    Hub(#[from] FetchError),
    #[error("the runner does not start in this sandbox (the process sandbox needs Landlock)")]
    Probe(#[from] RunError),
    #[error("the sandbox can read the worker's own files, so it cannot hide the pools")]
    Exposed,
    #[error(
        "the Docker engine has other files at {0} than this program; in a container, mount each \
         folder at the path that it has on the host"
    )]
    PathsDiffer(PathBuf),
    #[error("{0} lies in remote.dir, which validators copy; move one of them")]
    InStateDir(PathBuf),
    #[error("cannot write the validators' files")]
    Remote(#[source] std::io::Error),
}

impl Worker {
    pub async fn open(config: Config, clock: Clock) -> Result<Self, StartError> {
        let mut worker = Self::assemble(config, clock, Trail::open).await?;
        let (secret, now) = (worker.secret, worker.clock.now());
        worker.ledger().announce_rulebook(&secret, now)?;
        worker.publish(Activity::Idle);
        Ok(worker)
    }

    /// Like a shadow, it publishes nothing.
    pub async fn open_to_catch_up(config: Config) -> Result<Self, StartError> {
        let config = Config {
            shadow: Some(config.remote.dir.clone()),
            ..config
        };
        Self::assemble(config, Clock::default(), Trail::open_to_catch_up).await
    }

    async fn assemble(
        config: Config,
        clock: Clock,
        open_trail: fn(&Store, SigningKey) -> Result<Trail, StoreError>,
    ) -> Result<Self, StartError> {
        let lock = paths::lock(&config)?;
        if let Some(folder) = config.exposed_folder() {
            return Err(StartError::InStateDir(folder.into()));
        }
        let secret = paths::read_secret(&config)?;
        let store = Store::open(&config.store_path())?;
        store.check_key(&runner::ProbeKey::of_secret(&secret))?;
        let (trail, state) = (
            open_trail(&store, paths::read_signing_key(&config)?)?,
            store.state()?,
        );
        let sandbox = open_sandbox(&config, &Self::owner_label(&config)).await?;
        let remote = Publisher::start(trail.key().clone(), &state, &config, &clock, trail.head);
        Ok(Self {
            remote: remote.map_err(StartError::Remote)?,
            log_copy: LogCopy::new(&config.dir).map_err(StoreError::from)?,
            trail,
            latest_chain: None,
            chain: config.chain.open(),
            engines: Default::default(),
            models: Models::new(&config.models)?,
            published: watch::Sender::new(None),
            ignored: BTreeSet::new(),
            supply: Default::default(),
            next_base_try: Timestamp::MIN,
            abstentions: None,
            config,
            clock,
            secret,
            store,
            state,
            sandbox,
            _lock: lock,
        })
    }

    /// The value of [`crate::sandbox::OWNER_LABEL`] on the containers of the worker in this folder.
    pub fn owner_label(config: &Config) -> String {
        format!(
            "{:.16}",
            hex::encode(Sha256::digest(config.dir.as_os_str().as_encoded_bytes()))
        )
    }

    pub fn log_head(&self) -> Head {
        self.trail.head
    }
}

/// One in which the runner starts, cannot read the secret, and gets the folders that it is given.
pub async fn open_sandbox(config: &Config, owner: &str) -> Result<Sandbox, StartError> {
    let sandbox = Sandbox::open(&config.sandbox, owner).await?;
    if !runner::hides(&sandbox, &config.secret_path()).await? {
        return Err(StartError::Exposed);
    }
    for folder in mounted_folders(config) {
        if !is_shared(&sandbox, folder, owner).await? {
            return Err(StartError::PathsDiffer(folder.into()));
        }
    }
    Ok(sandbox)
}

/// One of each mount from which Docker is given folders.
fn mounted_folders(config: &Config) -> Vec<&Path> {
    let (models, engine, mut mounts) = (&config.models, &config.engine, HashSet::new());
    let of_engines = [&engine.workdir, &engine.weights]
        .into_iter()
        .chain(&engine.pins);
    let folders = [&config.dir, &models.folder, &models.cache]
        .into_iter()
        .chain(of_engines.filter(|_| engine.enabled));
    let is_new = |path: &&Path| {
        statx(CWD, *path, AtFlags::empty(), StatxFlags::MNT_ID)
            .is_ok_and(|it| mounts.insert(it.stx_mnt_id))
    };
    let folders = folders.map(|path| folder::nearest_existing(path));
    folders
        .filter(|_| config.sandbox.kind == SandboxKind::Docker)
        .filter(is_new)
        .collect()
}

/// Docker resolves a path on its own host, where a worker in a container may have put nothing.
async fn is_shared(sandbox: &Sandbox, folder: &Path, owner: &str) -> Result<bool, RunError> {
    let (dir, nonce) = (
        folder.join(format!(".probe-{owner}")),
        rand::random::<u64>().to_string(),
    );
    if folder::write_readable(&dir.join("nonce"), nonce.as_bytes()).is_err() {
        tracing::debug!(
            "{} is read-only, so Docker's view of it is not checked",
            folder.display()
        );
        return Ok(true);
    }
    let read = [Attempt::Read(Path::new(MODEL_MOUNT).join("nonce"))];
    let seen = runner::probe(sandbox, Some(&dir), &read).await;
    fs::remove_dir_all(&dir).map_err(SandboxError::from)?;
    match seen {
        Err(RunError::Sandbox(SandboxError::Docker(
            bollard::errors::Error::DockerResponseServerError {
                status_code: 400, ..
            },
        ))) => Ok(false),
        seen => Ok(seen? == [Ok(nonce)]),
    }
}
