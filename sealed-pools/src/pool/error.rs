//! Why a pool cannot be read or changed.

use std::path::PathBuf;

use crate::jsonl::ReadError;
use crate::rules::OutOfRange;

/// Safe to log: no variant holds an item's id or text.
#[derive(Debug, thiserror::Error)]
pub enum PoolError {
    #[error(transparent)]
    File(#[from] ReadError),
    #[error(
        "{path} is open to other users (mode {mode:03o}); run `chmod 600 {path}`",
        path = .path.display()
    )]
    Exposed { path: PathBuf, mode: u32 },
    #[error("the pool's version has no built-in panel statistics; write them to {}", .0.display())]
    NoPanel(PathBuf),
    #[error("{}: `pool_version` must equal that of {}", .panel.display(), .config.display())]
    PanelOfOtherVersion { panel: PathBuf, config: PathBuf },
    #[error("cannot write {}", .0.display())]
    Write(PathBuf, #[source] std::io::Error),
    #[error("score rules: {0}")]
    Rules(OutOfRange),
}
