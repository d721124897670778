//! Downloads files of one commit, resuming each and checking it against the Hub's hash.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::TryStreamExt;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use reax_rules::ModelRef;
use sha1::Sha1;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::download_lock::{DownloadLock, kept_listing};
use super::error::FetchError;
use super::fetched::path_in;
use super::folder;
use super::hub::{Hub, Listed, within};

const STALL_TIMEOUT: Duration = Duration::from_secs(300);
/// How often one fetch takes a file up again after its connection broke.
const MAX_RESUMES: usize = 3;
const CHUNK_BYTES: u64 = 4 << 20;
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
        let path = path_in(&self.root, model).with_added_extension("snapshot.json");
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
        tracing::info!(
            "fetching {} ({} to go)",
            self.model,
            HumanBytes(self.missing_bytes())
        );
        let partial = partial_of(&self.dir);
        folder::create_readable_dir(&holder_of(&self.dir))?;
        for file in &self.files {
            if self.dir.exists() {
                if is_right(file, &self.dir.join(&file.path)).await? {
                    continue;
                }
                fs::rename(&self.dir, &partial)?;
            }
            self.fetch(file, &partial.join(&file.path)).await?;
        }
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

    async fn fetch(&self, file: &Listed, to: &Path) -> Result<(), FetchError> {
        if (1..file.size).contains(&length(to)) {
            match self.fill(file, to).await {
                // A Hub that ignores the range sends it all, and hf-hub hides the status that says so.
                Ok(()) | Err(FetchError::Long { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        if is_right(file, to).await? {
            return Ok(());
        }
        if to.is_symlink() {
            fs::remove_file(to)?;
        }
        folder::create_readable(to)?;
        self.fill(file, to).await?;
        if !is_right(file, to).await? {
            fs::remove_file(to)?;
            return Err(FetchError::Hash(file.path.clone()));
        }
        Ok(())
    }

    /// Brings a file to its listed size, going on after a break that let some bytes through.
    async fn fill(&self, file: &Listed, to: &Path) -> Result<(), FetchError> {
        let mut resumes = 0;
        loop {
            let before = length(to);
            match self.append(file, to).await {
                Err(FetchError::Hub(_) | FetchError::TimedOut | FetchError::Short { .. })
                    if resumes < MAX_RESUMES && (before + 1..file.size).contains(&length(to)) =>
                {
                    resumes += 1;
                }
                Err(FetchError::Long { path, listed }) => {
                    fs::remove_file(to)?;
                    // After a break, too much says only that the range was ignored.
                    return Err(match resumes {
                        0 => FetchError::Long { path, listed },
                        _ => FetchError::Short {
                            path,
                            listed,
                            received: before,
                        },
                    });
                }
                result => return result,
            }
        }
    }

    /// Never writes past the listed size.
    async fn append(&self, file: &Listed, to: &Path) -> Result<(), FetchError> {
        let mut out = File::options().append(true).open(to)?;
        let start = out.seek(io::SeekFrom::End(0))?;
        let repo = self.hub.repo(&self.model.repo);
        let request = repo.download_file_stream().filename(&file.path);
        let request = request.maybe_range((start > 0).then_some(start..file.size));
        let request = request.revision(self.model.revision.as_str()).send();
        let (_, mut chunks) = within(STALL_TIMEOUT, request).await?;
        let style = ProgressStyle::with_template(BAR).map_err(io::Error::other)?;
        let name = file.path.escape_debug().to_string();
        let bar = ProgressBar::new(file.size)
            .with_style(style)
            .with_message(name);
        let path = file.path.clone();
        let listed = file.size;
        let mut received = start;
        while let Some(chunk) = within(STALL_TIMEOUT, chunks.try_next()).await? {
            received += chunk.len() as u64;
            if received > listed {
                return Err(FetchError::Long { path, listed });
            }
            out.write_all(&chunk)?;
            bar.set_position(received);
        }
        if received < listed {
            return Err(FetchError::Short {
                path,
                listed,
                received,
            });
        }
        // It can take many seconds, and a draw may be running on this thread.
        let synced = tokio::task::spawn_blocking(move || out.sync_all()).await;
        Ok(synced.map_err(io::Error::other)??)
    }
}

/// Of a plain file; otherwise 0.
fn length(path: &Path) -> u64 {
    path.symlink_metadata()
        .ok()
        .filter(|metadata| metadata.is_file())
        .map_or(0, |metadata| metadata.len())
}

async fn is_right(file: &Listed, path: &Path) -> io::Result<bool> {
    if !path
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.len() == file.size)
    {
        return Ok(false);
    }
    let git_blob = |size: u64| Sha1::new().chain_update(format!("blob {size}\0"));
    let id = if file.is_lfs {
        // hf-hub drops the listing's SHA-256, but git's id is that of a pointer which holds it.
        let sha256 = hex::encode(hashed(Sha256::new(), path).await?.finalize());
        let spec = "https://git-lfs.github.com/spec/v1";
        let pointer = format!("version {spec}\noid sha256:{sha256}\nsize {}\n", file.size);
        git_blob(pointer.len() as u64).chain_update(pointer)
    } else {
        hashed(git_blob(file.size), path).await?
    };
    Ok(hex::encode(id.finalize()) == file.git_id)
}

async fn hashed<H: Write>(mut hash: H, path: &Path) -> io::Result<H> {
    let file = File::open(path)?;
    while io::copy(&mut (&file).take(CHUNK_BYTES), &mut hash)? > 0 {
        // A shard takes many seconds, and Ctrl-C is noticed only between polls.
        tokio::task::yield_now().await;
    }
    Ok(hash)
}
