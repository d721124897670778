//! Makes a backup, also while the worker runs.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use reax_common::files;
use reax_store::notes::{BackedUpFrom, Restored};
use reax_store::{Access, Journal, Private, SharePeriod, Store};

use super::archive::{Recipient, encrypt_parts};
use super::contents::{Part, parts};
use super::folder::copy_parts;
use super::outside::name_in_backup;
use crate::config::{Config, FILE_NAME, paths};
use crate::exit;
use crate::publish::lock_approvals;

pub struct BackupOptions<'a> {
    pub config_file: &'a Path,
    /// With any, the backup is one encrypted file, and otherwise a folder.
    pub recipients: &'a [Recipient],
    pub has_models: bool,
}

/// `to` must be new and absolute. Gives the length of the copy's log.
pub fn back_up(config: &Config, to: &Path, options: &BackupOptions) -> anyhow::Result<usize> {
    let parent = to.parent().context("name a new folder")?;
    if to.exists() {
        return Err(exit::refused(anyhow!(
            "{} exists already; `backup` replaces nothing",
            to.display()
        )));
    } else if config.is_exposed(parent) {
        return Err(exit::refused(anyhow!(
            "{} lies in remote.dir, which validators copy",
            to.display()
        )));
    }
    paths::read_secret(config)?;
    paths::read_signer(config)?;
    let store = Store::open_read_only(&config.store_path())?;
    let is_encrypted = !options.recipients.is_empty();
    let write = || {
        files::create_private_dir(parent)?;
        // Nothing plain may touch the disk that an encrypted backup goes to.
        let staging = tempfile::Builder::new()
            .prefix(".backup-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(if is_encrypted { &config.dir } else { parent })?;
        let copy = stage(config, options.config_file, &store, staging.path())?;
        let entries = copy.store().log_length()?;
        let mut parts = parts(config, copy.store(), options.has_models)?;
        drop(copy);
        if is_encrypted {
            let staged = Part {
                path: staging.path().into(),
                name: PathBuf::new(),
                is_model: false,
            };
            parts.insert(0, staged);
            let file = files::temporary_beside(to)?;
            encrypt_parts(&parts, options.recipients, file.as_file())?;
            file.as_file().sync_all()?;
            file.persist_noclobber(to)?;
        } else {
            copy_parts(&parts, staging.path())?;
            File::open(staging.path())?.sync_all()?;
            fs::rename(staging.path(), to)?;
        }
        files::sync_folder_of(to)?;
        anyhow::Ok(entries)
    };
    write()
        .with_context(|| format!("cannot write {}", to.display()))
        .map_err(exit::host_fault)
}

/// Copies what the worker may change at any moment, and returns the copy of the store.
fn stage(config: &Config, config_file: &Path, store: &Store, to: &Path) -> anyhow::Result<Journal> {
    let place_of = |path: &Path| to.join(name_in_backup(&config.dir, path));
    // So that no signature moves from one of these files to the other meanwhile.
    let lock = lock_approvals(&config.remote.approvals).ok();
    let approvals = [
        config.remote.approvals.clone(),
        config.kept_approvals_path(),
    ];
    let keys = [config.secret_path(), config.signing_key_path()];
    for path in keys
        .iter()
        .chain(approvals.iter().filter(|path| path.exists()))
    {
        let place = place_of(path);
        files::create_private_dir(place.parent().unwrap_or(to))?;
        files::create_private(&place, &fs::read(path)?)?;
    }
    drop(lock);
    files::create_private(&to.join(FILE_NAME), &fs::read(config_file)?)?;
    let path = place_of(&config.store_path());
    store.copy_to(&path)?;
    let mut copy = Journal::open(&path, Access::Private)?;
    copy.commit(Private::set_note("", &Restored))?;
    copy.commit(Private::set_note("", &BackedUpFrom(config.dir.clone())))?;
    copy.commit(Private::Shares(&SharePeriod {
        since: Timestamp::now(),
        shares: None,
    }))?;
    Ok(copy)
}
