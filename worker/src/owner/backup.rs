//! Copies all that a worker needs, other than its pools and the models that hold no title.

use std::fs;
use std::path::Path;

use anyhow::{Context, anyhow};
use reax_common::files;
use reax_common::text::error_chain;
use reax_jobs::model_files::copy_cached;
use reax_store::notes::Restored;
use reax_store::{Access, Journal, Private, Store};

use crate::config::{APPROVALS_FILE, Config, FILE_NAME, paths};
use crate::exit;
use crate::publish::lock_approvals;

/// `dir` must be new and absolute. Gives the length of the copy's log.
pub fn back_up(config: &Config, config_file: &Path, dir: &Path) -> anyhow::Result<usize> {
    let parent = dir.parent().context("name a new folder")?;
    if dir.exists() {
        return Err(exit::refused(anyhow!(
            "{} exists already; `backup` replaces nothing",
            dir.display()
        )));
    } else if config.is_exposed(parent) {
        return Err(exit::refused(anyhow!(
            "{} lies in remote.dir, which validators copy",
            dir.display()
        )));
    }
    paths::read_secret(config)?;
    paths::read_signer(config)?;
    let store = Store::open_read_only(&config.store_path())?;
    let write = || {
        files::create_private_dir(parent)?;
        let new = tempfile::Builder::new()
            .prefix(".backup-")
            .tempdir_in(parent)?;
        let entries = copy(config, config_file, &store, new.path())?;
        fs::rename(new.path(), dir)?;
        fs::File::open(parent)?.sync_all()?;
        anyhow::Ok(entries)
    };
    write()
        .with_context(|| format!("cannot write {}", dir.display()))
        .map_err(exit::host_fault)
}

/// Returns the length of the copy's log.
fn copy(config: &Config, config_file: &Path, store: &Store, to: &Path) -> anyhow::Result<usize> {
    fs::set_permissions(to, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    let layout = Config {
        dir: to.into(),
        ..Config::default()
    };
    let approvals = [
        (config.remote.approvals.clone(), to.join(APPROVALS_FILE)),
        (config.kept_approvals_path(), layout.kept_approvals_path()),
    ];
    // So that no signature moves from one of these files to the other meanwhile.
    let lock = lock_approvals(&config.remote.approvals).ok();
    let small_files = [
        (config.secret_path(), layout.secret_path()),
        (config.signing_key_path(), layout.signing_key_path()),
        (config_file.into(), to.join(FILE_NAME)),
    ];
    for (from, to) in small_files
        .into_iter()
        .chain(approvals.into_iter().filter(|(from, _)| from.exists()))
    {
        files::create_private(&to, &fs::read(from)?)?;
    }
    drop(lock);
    // A missing model folder means that its models must still be restored, so only an empty one is made.
    if config
        .models
        .folder
        .read_dir()
        .is_ok_and(|mut models| models.next().is_none())
    {
        fs::create_dir(to.join(&layout.models.folder))?;
    }
    store.copy_to(&layout.store_path())?;
    let mut copy = Journal::open(&layout.store_path(), Access::Private)?;
    copy.commit(Private::set_note("", &Restored))?;
    let entries = copy.store().log_length()?;
    // The store matters more, so a backup of a damaged one or to a small disk still succeeds.
    if let Err(error) = copy_holders(config, copy.store(), &to.join(&layout.models.cache)) {
        let problem = error_chain(&*error);
        tracing::warn!("the backup lacks the files of the title's holders: {problem}");
    }
    drop(copy);
    fs::File::open(to)?.sync_all()?;
    Ok(entries)
}

/// Their miners can delete the repos, and a holder that cannot be run blocks every challenge.
fn copy_holders(config: &Config, store: &Store, to: &Path) -> anyhow::Result<()> {
    let models = store.state()?.model;
    for holder in models.active(models.holders()) {
        let model = &holder.commitment.model;
        copy_cached(&config.models.cache, to, model).with_context(|| model.to_string())?;
    }
    Ok(())
}
