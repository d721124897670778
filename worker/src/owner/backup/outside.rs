//! Files that the config names outside the worker's folder. A backup has them under their whole paths.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::Context;
use walkdir::WalkDir;

use crate::config::Config;

const FOLDER: &str = "outside";

pub fn name_in_backup(config: &Config, path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    match plain.strip_prefix(&config.dir) {
        Ok(inside) => inside.into(),
        Err(_) => Path::new(FOLDER).join(plain.strip_prefix("/").unwrap_or(&plain)),
    }
}

/// Copies each to its old path, unless a file is there. It does so only once, and returns how many it has copied.
pub fn put_back_outside_files(config: &Config) -> anyhow::Result<usize> {
    let folder = config.dir.join(FOLDER);
    if !folder.exists() {
        return Ok(0);
    }
    let mut copied = 0;
    for entry in WalkDir::new(&folder).min_depth(1) {
        let entry = entry?;
        let target = Path::new("/").join(entry.path().strip_prefix(&folder)?);
        if target.exists() {
            continue;
        }
        put_back(entry.path(), &target).with_context(|| {
            format!(
                "cannot put {} back; or else move {} away, and name its files in the config",
                target.display(),
                folder.display()
            )
        })?;
        copied += usize::from(target.is_file());
    }
    fs::rename(&folder, folder.with_extension("restored"))?;
    Ok(copied)
}

fn put_back(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        fs::create_dir(to)?;
        return fs::set_permissions(to, from.metadata()?.permissions());
    }
    let new = reax_common::files::temporary_beside(to)?;
    fs::copy(from, &new)?;
    new.as_file().sync_all()?;
    new.persist(to).map(drop).map_err(Into::into)
}
