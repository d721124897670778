//! Checks a snapshot that was downloaded whole against the listing of its commit.

use std::io;
use std::path::{Path, PathBuf};

use super::download::{is_right, missing_bytes};
use super::download_lock::{kept_listing, snapshot_listing_path};
use super::folder;

#[derive(Debug, thiserror::Error)]
pub enum SnapshotDefect {
    #[error("{0} is missing or damaged")]
    Differs(PathBuf),
    #[error("{0} is not part of the snapshot")]
    Stray(PathBuf),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Whether the folder has a listing beside it, as one that the Hub has filled does.
pub fn is_listed(dir: &Path) -> bool {
    kept_listing(&snapshot_listing_path(dir)).is_some()
}

/// By their sizes alone.
pub fn lacks_files(dir: &Path) -> bool {
    kept_listing(&snapshot_listing_path(dir)).is_some_and(|files| missing_bytes(dir, &files) > 0)
}

/// Reads every file. A folder without a listing has no defect.
pub async fn verify(dir: &Path) -> Result<(), SnapshotDefect> {
    let Some(files) = kept_listing(&snapshot_listing_path(dir)) else {
        return Ok(());
    };
    let mut present = folder::listing(dir)?.0.into_keys();
    if let Some(stray) = present.find(|path| files.iter().all(|file| file.path != *path)) {
        return Err(SnapshotDefect::Stray(dir.join(stray)));
    }
    for file in &files {
        let path = dir.join(&file.path);
        if !is_right(file, &path).await? {
            return Err(SnapshotDefect::Differs(path));
        }
    }
    Ok(())
}
