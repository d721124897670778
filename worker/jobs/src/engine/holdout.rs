//! Reads the file of private items that engines are checked on, and names items of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use reax_common::files;
use sealed_pools::engine::{Holdout, HoldoutItem};

use super::job::Mode;

const MAX_NAMED_LINES: usize = 20;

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

/// Such as `line 3, line 7`.
pub fn lines_of(items: &[&HoldoutItem]) -> String {
    let lines: BTreeSet<_> = items.iter().map(|item| item.line).collect();
    let mut named: Vec<_> = (lines.iter().take(MAX_NAMED_LINES))
        .map(|line| format!("line {line}"))
        .collect();
    if lines.len() > MAX_NAMED_LINES {
        named.push(format!("and {} more", lines.len() - MAX_NAMED_LINES));
    }
    named.join(", ")
}
