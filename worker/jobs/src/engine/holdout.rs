//! Reads the file of private items that engines are checked on.

use std::path::{Path, PathBuf};

use reax_common::files;
use sealed_pools::engine::Holdout;

use super::job::Mode;

#[derive(Debug, thiserror::Error)]
pub enum HoldoutError {
    #[error(transparent)]
    Invalid(#[from] sealed_pools::ReadError),
    #[error("others can read {0}; chmod 600 it")]
    Exposed(PathBuf),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// An official measurement takes only a file that others cannot read.
pub fn read_holdout(path: &Path, mode: Mode) -> Result<Holdout, HoldoutError> {
    let holdout = Holdout::read(path)?;
    if mode == Mode::Official && !files::is_private(path)? {
        return Err(HoldoutError::Exposed(path.into()));
    }
    Ok(holdout)
}
