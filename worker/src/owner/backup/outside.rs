//! Where a backup keeps each file, and how a restored one gets to where the config names it.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::Context;
use reax_common::files;
use reax_store::notes::BackedUpFrom;
use reax_store::{Access, Journal, Private};
use walkdir::WalkDir;

use crate::config::Config;
use crate::pools::Pools;

const FOLDER: &str = "outside";

/// A file from outside the worker's folder `dir` is kept under its whole path.
pub fn name_in_backup(dir: &Path, path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    match plain.strip_prefix(dir) {
        Ok(inside) => inside.into(),
        Err(_) => Path::new(FOLDER).join(plain.strip_prefix("/").unwrap_or(&plain)),
    }
}

/// A path that is absolute, or leads out of the folder, does not move with the backup. This copies its files
/// there, unless others are in their place. It does so only once, and returns how many it has copied.
pub fn put_back_moved_files(config: &Config) -> anyhow::Result<usize> {
    let mut journal = Journal::open(&config.store_path(), Access::Private)?;
    let store = journal.store();
    let Some(BackedUpFrom(old_dir)) = store.note("")? else {
        return Ok(0);
    };
    let Config {
        api,
        chain,
        engine,
        models,
        remote,
        ..
    } = config;
    let mut paths = vec![
        remote.approvals.clone(),
        chain.snapshot.clone(),
        config.engine_review_dir(),
    ];
    paths.extend([&models.folder, &models.cache].map(PathBuf::clone));
    paths.extend(
        [&api.token_file, &engine.holdout, &engine.pins]
            .into_iter()
            .flatten()
            .cloned(),
    );
    let pools = Pools { config, store }.all_paths(&store.state().unwrap_or_default())?;
    for pool in pools {
        paths.extend([pool.v5_dir, pool.sealed_dir].into_iter().chain(pool.panel));
    }
    let mut copied = 0;
    for path in paths {
        let old = (path.strip_prefix(&config.dir))
            .map_or(path.clone(), |relative| old_dir.join(relative));
        let kept = config.dir.join(name_in_backup(&old_dir, &old));
        if kept.exists() && kept != config.dir {
            copied += copy_missing(&kept, &path).with_context(|| {
                format!(
                    "cannot copy {} to {}; or else name the first in the config",
                    kept.display(),
                    path.display()
                )
            })?;
        }
    }
    journal.commit(Private::remove_note::<BackedUpFrom>(""))?;
    Ok(copied)
}

fn copy_missing(from: &Path, to: &Path) -> io::Result<usize> {
    let mut copied = 0;
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let below = entry.path().strip_prefix(from).map_err(io::Error::other)?;
        let target: PathBuf = to.components().chain(below.components()).collect();
        if target.exists() {
            continue;
        }
        fs::create_dir_all(target.parent().unwrap_or(to))?;
        if entry.file_type().is_dir() {
            fs::create_dir(&target)?;
            fs::set_permissions(&target, entry.metadata()?.permissions())?;
        } else {
            let new = files::temporary_beside(&target)?;
            fs::copy(entry.path(), &new)?;
            new.as_file().sync_all()?;
            new.persist(&target)?;
            copied += 1;
        }
    }
    Ok(copied)
}
