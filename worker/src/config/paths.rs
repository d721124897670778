//! A worker's folder: making one, locking it, and its secrets.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use ed25519_dalek::SigningKey;
use rand::TryRngCore;
use reax_common::files;
use reax_store::notes::TimesSeen;
use reax_store::{Access, Journal, KeyChange, Private, Signer, Store, StoreError, kept_log_path};
use sha2::{Digest, Sha256};

use super::file::{Config, ConfigError, FILE_NAME, TEMPLATE};
use crate::chain::EMPTY_SNAPSHOT;

/// Room for over a hundred changes of the signing key.
const MAX_KEY_FILE_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum PathsError {
    #[error("{0} exists already; `init` replaces nothing")]
    Exists(PathBuf),
    #[error("another worker is running in {0}")]
    Locked(PathBuf),
    #[error("others can read {0}; run `chmod 600` on it")]
    SecretExposed(PathBuf),
    #[error("{0} does not hold 64 hex digits; restore it from a backup")]
    SecretDamaged(PathBuf),
    #[error("the lines after the key in {0} are not its changes; restore it from a backup")]
    KeyChangesDamaged(PathBuf),
    #[error("cannot use {path}")]
    Io { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

fn io_error(path: &Path) -> impl Fn(io::Error) -> PathsError {
    move |source| PathsError::Io {
        path: path.into(),
        source,
    }
}

/// Makes the config, the secret, the signing key, the store, the model folder and an empty snapshot.
/// A snapshot that is there stays.
pub fn init(dir: &Path) -> Result<Config, PathsError> {
    let layout = Config {
        dir: dir.into(),
        ..Config::default()
    };
    let config_path = dir.join(FILE_NAME);
    let ours = [
        config_path.clone(),
        layout.secret_path(),
        layout.signing_key_path(),
        layout.store_path(),
        kept_log_path(&layout.store_path()),
    ];
    if let Some(path) = ours.into_iter().find(|path| path.exists()) {
        return Err(PathsError::Exists(path));
    }
    files::create_private_dir(dir).map_err(io_error(dir))?;
    let create = |path: &Path, text: &str| {
        files::create_private(path, text.as_bytes()).map_err(io_error(path))
    };

    for path in [layout.secret_path(), layout.signing_key_path()] {
        create_secret(&path)?;
    }
    // SQLite gives its journal the mode of the file that it finds.
    create(&layout.store_path(), "")?;
    Store::create(&layout.store_path())?;
    let seen = TimesSeen::starting(jiff::Timestamp::now());
    Journal::open(&layout.store_path(), Access::Private)?.commit(Private::set_note("", &seen))?;
    create(&config_path, TEMPLATE)?;

    let config = Config::load(&config_path)?;
    // Its absence means a lost disk, which excuses every model that cannot be fetched.
    std::fs::create_dir_all(&config.models.folder).map_err(io_error(&config.models.folder))?;
    if !config.chain.snapshot.exists() {
        create(&config.chain.snapshot, EMPTY_SNAPSHOT)?;
    }
    Ok(config)
}

/// Held by the one worker that may write to a folder; the kernel releases it if that worker dies.
pub fn lock_worker(config: &Config) -> Result<File, PathsError> {
    let path = config.dir.join("worker.lock");
    let file = lock_file(&path)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(PathsError::Locked(config.dir.clone())),
        Err(TryLockError::Error(error)) => Err(io_error(&path)(error)),
    }
}

/// A lock needs only read access, so a file that `sudo` has made works too.
fn lock_file(path: &Path) -> Result<File, PathsError> {
    File::open(path)
        .or_else(|_| File::create(path))
        .map_err(io_error(path))
}

/// What only one of the worker and the owner's commands may use at a time.
#[derive(Clone, Copy)]
pub enum Lock {
    /// Held for one job on the first card, for a timed engine run, or for one model of a command.
    Gpu,
    /// Held from a draw's announcement until it is seeded, and while the files are changed.
    Pool,
}

/// Waits until the lock is free, and holds it until the returned file is dropped.
pub async fn wait_for(config: &Config, lock: Lock) -> Result<File, PathsError> {
    let (name, what) = match lock {
        Lock::Gpu => ("gpu.lock", "the GPU"),
        Lock::Pool => ("pool.lock", "the pool"),
    };
    let path = config.dir.join(name);
    files::wait_for_lock(lock_file(&path)?, what)
        .await
        .map_err(io_error(&path))
}

/// The secret from which every draw's seed is derived.
pub fn read_secret(config: &Config) -> Result<[u8; 32], PathsError> {
    let path = config.secret_path();
    parse_secret(&read_private(&path)?, &path)
}

/// The key that signs the public log and the validators' files. Its file has the key, and then a line
/// for each change that has led to it.
pub fn read_signer(config: &Config) -> Result<Signer, PathsError> {
    let path = config.signing_key_path();
    let text = read_private(&path)?;
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let key = SigningKey::from_bytes(&parse_secret(lines.next().unwrap_or_default(), &path)?);
    let changes: Result<Vec<KeyChange>, _> = lines.map(serde_json::from_str).collect();
    let leads_to_key = |changes: &Vec<KeyChange>| {
        (changes.last()).is_none_or(|last| last.handover.to == key.verifying_key().into())
    };
    let changes = changes.ok().filter(leads_to_key);
    let changes = changes.ok_or(PathsError::KeyChangesDamaged(path))?;
    Ok(Signer { key, changes })
}

/// Replaces that file atomically.
pub fn write_signer(config: &Config, signer: &Signer) -> Result<(), PathsError> {
    let path = config.signing_key_path();
    let mut text = format!("{}\n", hex::encode(signer.key.as_bytes()));
    for change in &signer.changes {
        text += &format!("{}\n", serde_json::json!(change));
    }
    files::replace_private(&path, text.as_bytes()).map_err(io_error(&path))
}

/// The key that is to replace the signing key. The first call makes it.
pub fn next_signing_key(config: &Config) -> Result<SigningKey, PathsError> {
    let path = config.next_signing_key_path();
    if !path.exists() {
        create_secret(&path)?;
    }
    parse_secret(&read_private(&path)?, &path).map(|seed| SigningKey::from_bytes(&seed))
}

fn create_secret(path: &Path) -> Result<(), PathsError> {
    let mut bytes = [0; 32];
    let filled = rand::rngs::OsRng.try_fill_bytes(&mut bytes);
    let text = format!("{}\n", hex::encode(bytes));
    (filled.map_err(io::Error::other))
        .and_then(|()| files::create_private(path, text.as_bytes()))
        .map_err(io_error(path))
}

fn read_private(path: &Path) -> Result<String, PathsError> {
    if !files::is_private(path).map_err(io_error(path))? {
        return Err(PathsError::SecretExposed(path.into()));
    }
    files::read_text(path, MAX_KEY_FILE_BYTES).map_err(io_error(path))
}

fn parse_secret(text: &str, path: &Path) -> Result<[u8; 32], PathsError> {
    hex::FromHex::from_hex(text.trim()).map_err(|_| PathsError::SecretDamaged(path.into()))
}

/// The value of the owner label on the containers of the worker in this folder.
pub fn container_label(config: &Config) -> String {
    let hash = Sha256::digest(config.dir.as_os_str().as_encoded_bytes());
    format!("{:.16}", hex::encode(hash))
}

/// For the worker's own files that a sandbox has to read. In a cluster, that is a folder in its volume.
pub fn mountable_dir(config: &Config) -> PathBuf {
    match config.sandbox.node() {
        Some(_) => (config.sandbox.kubernetes.volume_dir)
            .join(format!(".worker-{}", container_label(config))),
        None => config.dir.clone(),
    }
}
