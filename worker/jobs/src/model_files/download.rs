//! Downloads the files of one commit, several at a time.

use std::cmp::Reverse;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use reax_rules::ModelRef;
use tokio::time::{Instant, timeout};
use walkdir::WalkDir;

use super::api::Listed;
use super::control::Step;
use super::download_lock::{DownloadLock, kept_listing, snapshot_listing_path};
use super::error::FetchError;
use super::fetched::path_in;
use super::file_hash::FileHash;
use super::folder;
use super::hub::Hub;
use super::transfer::{Transfer, length};

const PARALLEL_FILES: usize = 8;
const BAR: &str = "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left";

/// It may be dropped at any point, and a later one goes on from there.
pub struct Download {
    hub: Hub,
    model: ModelRef,
    files: Vec<Listed>,
    dir: PathBuf,
    _download_lock: DownloadLock,
}

impl Hub {
    /// A commit with all its files. Its listing cannot change, so the Hub is asked only once.
    pub async fn snapshot(self, model: &ModelRef) -> Result<Download, FetchError> {
        let path = snapshot_listing_path(&path_in(&self.root, model));
        let mut download_lock = DownloadLock::try_take(&path)?.ok_or(FetchError::Busy)?;
        let files = match kept_listing(&path) {
            Some(files) => files,
            None => {
                let files = self.list(model).await?;
                download_lock.keep(&files)?;
                files
            }
        };
        Ok(Download::new(self, model, files, download_lock))
    }
}

/// Where the files of `dir` are until all of them are right.
pub fn partial_of(dir: &Path) -> PathBuf {
    dir.with_added_extension("partial")
}

/// The one of `dir` and its partial folder that holds the files now.
fn holder_of(dir: &Path) -> PathBuf {
    if dir.exists() {
        dir.into()
    } else {
        partial_of(dir)
    }
}

pub fn missing_bytes(dir: &Path, files: &[Listed]) -> u64 {
    let root = holder_of(dir);
    let missing = |file: &Listed| file.size.saturating_sub(length(&root.join(&file.path)));
    files.iter().map(missing).fold(0, u64::saturating_add)
}

impl Download {
    pub fn new(
        hub: Hub,
        model: &ModelRef,
        files: Vec<Listed>,
        download_lock: DownloadLock,
    ) -> Self {
        Self {
            dir: path_in(&hub.root, model),
            hub,
            model: model.clone(),
            files,
            _download_lock: download_lock,
        }
    }

    pub fn missing_bytes(&self) -> u64 {
        missing_bytes(&self.dir, &self.files)
    }

    /// Checks what is there and downloads the rest. The folder has its name only while it is whole.
    pub async fn complete(self) -> Result<(), FetchError> {
        self.fetch_all(&self.start()?).await
    }

    /// The same, with a time limit. What has arrived by then is kept.
    pub async fn complete_within(self, limit: Duration) -> Result<(), FetchError> {
        let start = Instant::now();
        let progress = self.start()?;
        let Ok(outcome) = timeout(limit, self.fetch_all(&progress)).await else {
            let control = &self.hub.control;
            return Err(control.judge_overdue(start, progress.position()).await);
        };
        outcome
    }

    fn start(&self) -> io::Result<ProgressBar> {
        let missing = self.missing_bytes();
        tracing::info!("fetching {} ({} to go)", self.model, HumanBytes(missing));
        folder::create_readable_dir(&holder_of(&self.dir))?;
        let style = ProgressStyle::with_template(BAR).map_err(io::Error::other)?;
        let bar = ProgressBar::new(missing).with_style(style);
        Ok(bar.with_message(self.model.repo.to_string()))
    }

    async fn fetch_all(&self, progress: &ProgressBar) -> Result<(), FetchError> {
        let mut due = self.set_aside_if_wrong().await?;
        // So that no large file is left to arrive alone at the end.
        due.sort_by_key(|file| Reverse(file.size));
        let fetches: Vec<_> = due.iter().map(|file| self.fetch(file, progress)).collect();
        let fetches = stream::iter(fetches).buffer_unordered(PARALLEL_FILES);
        fetches.try_collect::<()>().await?;
        self.finish()
    }

    /// Takes its name from a folder that is not whole. Gives the files that may be missing or wrong.
    async fn set_aside_if_wrong(&self) -> io::Result<Vec<&Listed>> {
        if !self.dir.exists() {
            return Ok(self.files.iter().collect());
        }
        let mut wrong = Vec::new();
        for file in &self.files {
            if !is_right(file, &self.dir.join(&file.path)).await? {
                wrong.push(file);
            }
        }
        if !wrong.is_empty() {
            fs::rename(&self.dir, partial_of(&self.dir))?;
        }
        Ok(wrong)
    }

    async fn fetch(&self, file: &Listed, progress: &ProgressBar) -> Result<(), FetchError> {
        let transfer = Transfer {
            client: &self.hub.client,
            model: &self.model,
            file,
            to: partial_of(&self.dir).join(&file.path),
            progress,
        };
        self.hub.control.judge(Step::File, || transfer.run()).await
    }

    fn finish(&self) -> Result<(), FetchError> {
        let root = holder_of(&self.dir);
        for entry in WalkDir::new(&root) {
            let entry = entry.map_err(io::Error::from)?;
            let path = entry.path();
            let is_folder = entry.file_type().is_dir();
            if !is_folder && self.files.iter().all(|file| root.join(&file.path) != path) {
                return Err(FetchError::Stray(path.into()));
            }
            let mode = if is_folder { 0o755 } else { 0o644 };
            fs::set_permissions(path, Permissions::from_mode(mode))?;
        }
        Ok(fs::rename(root, &self.dir)?)
    }
}

pub async fn is_right(file: &Listed, path: &Path) -> io::Result<bool> {
    let has_its_size = path
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.len() == file.size);
    Ok(has_its_size && FileHash::read(file, path).await?.matches(file))
}
