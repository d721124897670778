//! The file beside a download that keeps its listing. Whoever locks it may change the download.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reax_common::files;

use super::api::Listed;
use super::folder;

const MAX_LISTING_BYTES: usize = 64 << 20;
const RETRY: Duration = Duration::from_millis(100);

/// The lock ends when this is dropped or the process dies. It also excludes a task of this process.
pub struct DownloadLock(File);

impl DownloadLock {
    /// `None` if someone else has it.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        folder::create_readable_dir(path.parent().unwrap_or(path))?;
        let file = File::options().append(true).create(true).open(path)?;
        match file.try_lock() {
            // An eviction may have removed the file since it was opened.
            Ok(()) => Ok((file.metadata()?.nlink() > 0).then_some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub async fn take(path: &Path) -> io::Result<Self> {
        loop {
            match Self::try_take(path)? {
                Some(download_lock) => return Ok(download_lock),
                None => tokio::time::sleep(RETRY).await,
            }
        }
    }

    pub fn keep(&mut self, files: &[Listed]) -> io::Result<()> {
        self.0.set_len(0)?;
        self.0.write_all(&serde_json::to_vec(files)?)?;
        self.0.sync_all()
    }
}

/// Locks the whole cache for one eviction, until the file is dropped. Two evictions at once would
/// each make room for both downloads.
pub async fn lock_for_eviction(root: &Path) -> io::Result<File> {
    let folder = File::open(root)?;
    loop {
        match folder.try_lock() {
            Ok(()) => return Ok(folder),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(RETRY).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// `None` if none was kept, or only part of one.
pub fn kept_listing(path: &Path) -> Option<Vec<Listed>> {
    serde_json::from_str(&files::read_text(path, MAX_LISTING_BYTES).ok()?).ok()
}

/// The extension of the file that keeps a model's listing. That file's time is the model's last use.
pub const LISTING_EXTENSION: &str = "listing.json";

pub fn listing_path(dir: &Path) -> PathBuf {
    dir.with_added_extension(LISTING_EXTENSION)
}

/// For a commit with all its files, as the engine track has.
pub fn snapshot_listing_path(dir: &Path) -> PathBuf {
    dir.with_added_extension("snapshot.json")
}
