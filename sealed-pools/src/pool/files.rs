//! Where a pool's files lie, and who may read them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::error::PoolError;
use crate::jsonl::Problem;
use crate::taxonomy::{Named, Part};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolPaths {
    pub v5_dir: PathBuf,
    pub sealed_dir: PathBuf,
    /// Without it: `v51.panel.json` in `v5_dir`, or else the built-in statistics of pool v0.1.
    pub panel: Option<PathBuf>,
}

impl PoolPaths {
    /// Both pools in one folder, as a generated pool has them.
    pub fn in_dir(dir: &Path) -> Self {
        Self {
            v5_dir: dir.to_owned(),
            sealed_dir: dir.to_owned(),
            panel: None,
        }
    }

    /// A version in `dir`. It takes its v4 rows from this pool unless it has its own.
    pub fn version_in(&self, dir: &Path) -> Self {
        let own = Self::in_dir(dir);
        if is_present(&own.v4_dir()) {
            own
        } else {
            Self {
                sealed_dir: self.sealed_dir.clone(),
                ..own
            }
        }
    }

    /// The files of rows that draws are made from. Some may be absent.
    pub fn row_files(&self) -> [PathBuf; 3] {
        [self.v5_rows(Part::T), self.v5_rows(Part::N), self.v4_rows()]
    }

    pub(crate) fn v5_rows(&self, part: Part) -> PathBuf {
        self.v5_dir.join(format!("v51.{}.jsonl", part.name()))
    }

    pub(crate) fn v5_config(&self) -> PathBuf {
        self.v5_dir.join("v51.config.json")
    }

    pub fn default_panel(&self) -> PathBuf {
        self.v5_dir.join("v51.panel.json")
    }

    pub(crate) fn v4_dir(&self) -> PathBuf {
        self.sealed_dir.join("generalist/sealed")
    }

    pub(crate) fn v4_rows(&self) -> PathBuf {
        let clean = self.v4_dir().join("sealed.clean.jsonl");
        if is_present(&clean) {
            clean
        } else {
            self.v4_dir().join("sealed.jsonl")
        }
    }

    pub(crate) fn v4_mirror(&self) -> PathBuf {
        self.v4_dir().join("sealed.mirror.jsonl")
    }
}

/// Only a plain "not found" is absence. A broken link or a denied look-up must fail when the file
/// is read, not select another file.
pub(super) fn is_present(path: &Path) -> bool {
    !matches!(path.symlink_metadata(), Err(error) if error.kind() == std::io::ErrorKind::NotFound)
}

pub(super) fn require_private(path: &Path) -> Result<(), PoolError> {
    let mode = mode(path).map_err(|error| Problem::Io(error).at(path, None))?;
    if mode & 0o077 == 0 {
        Ok(())
    } else {
        Err(PoolError::Exposed {
            path: path.into(),
            mode,
        })
    }
}

/// Also accepts a file that others cannot reach because `root`, or a folder below it, bars them.
pub(super) fn require_private_under(root: &Path, path: &Path) -> Result<(), PoolError> {
    let barred = |folder: &Path| mode(folder).is_ok_and(|mode| mode & 0o011 == 0);
    if let (Ok(root), Ok(real)) = (root.canonicalize(), path.canonicalize())
        && real
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(&root))
            .any(barred)
    {
        return Ok(());
    }
    require_private(path)
}

fn mode(path: &Path) -> std::io::Result<u32> {
    Ok(fs::metadata(path)?.permissions().mode() & 0o777)
}
