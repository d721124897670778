//! Downloads one file. It goes on from what is on the disk, and hashes the rest as it arrives.
//!
//! Only the future itself writes, so nothing is written once it has been dropped.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use reax_rules::ModelRef;

use super::api::Listed;
use super::client::Client;
use super::error::FetchError;
use super::file_hash::FileHash;
use super::folder;

/// How often a file is taken up again after a connection that brought little.
const MAX_RESUMES: usize = 3;
/// A connection that brings this much is always followed by another.
const GOOD_PROGRESS_BYTES: u64 = 16 << 20;
/// The Hub's own client does not ask for more than 50 GB in one plain request.
const MAX_REQUEST_BYTES: u64 = 8 << 30;

pub struct Transfer<'a> {
    pub client: &'a Client,
    pub model: &'a ModelRef,
    pub file: &'a Listed,
    pub to: PathBuf,
    /// Counts the bytes that arrive.
    pub progress: &'a ProgressBar,
}

/// Of a plain file; otherwise 0.
pub fn length(path: &Path) -> u64 {
    path.symlink_metadata()
        .ok()
        .filter(|metadata| metadata.is_file())
        .map_or(0, |metadata| metadata.len())
}

impl Transfer<'_> {
    pub async fn run(&self) -> Result<(), FetchError> {
        if (1..=self.file.size).contains(&length(&self.to)) {
            match self.fill(FileHash::read(self.file, &self.to).await?).await {
                // What was there may be the wrong part.
                Err(FetchError::Hash(_)) => {}
                outcome => return outcome,
            }
        }
        if self.to.is_symlink() {
            fs::remove_file(&self.to)?;
        }
        folder::create_readable(&self.to)?;
        self.fill(FileHash::new(self.file)).await
    }

    /// Brings the file to its listed size, and removes it if it is not the listed one.
    async fn fill(&self, mut hash: FileHash) -> Result<(), FetchError> {
        let out = File::options().append(true).open(&self.to)?;
        let mut resumes = 0;
        let mut furthest = hash.bytes;
        while hash.bytes < self.file.size {
            let outcome = self.append(&out, &mut hash).await;
            let gained = hash.bytes.saturating_sub(furthest);
            furthest += gained;
            match outcome {
                Ok(()) => {}
                Err(FetchError::Hub(_) | FetchError::Short { .. } | FetchError::TimedOut)
                    if gained >= GOOD_PROGRESS_BYTES || hash.bytes == self.file.size => {}
                Err(FetchError::Hub(_) | FetchError::Short { .. })
                    if gained > 0 && resumes < MAX_RESUMES =>
                {
                    resumes += 1;
                }
                Err(error @ FetchError::Long { .. }) => {
                    fs::remove_file(&self.to)?;
                    return Err(error);
                }
                Err(error) => return Err(error),
            }
        }
        if !hash.matches(self.file) {
            fs::remove_file(&self.to)?;
            return Err(FetchError::Hash(self.file.path.clone()));
        }
        // It can take many seconds, in which the other files must go on.
        let synced = tokio::task::spawn_blocking(move || out.sync_all()).await;
        Ok(synced.map_err(io::Error::other)??)
    }

    /// One request. It never writes past the listed size.
    async fn append(&self, mut out: &File, hash: &mut FileHash) -> Result<(), FetchError> {
        let ModelRef { repo, revision } = self.model;
        let path = self.file.path.clone();
        let listed = self.file.size;
        let mut end = listed.min(hash.bytes.saturating_add(MAX_REQUEST_BYTES));
        let range = Some(hash.bytes..end).filter(|range| *range != (0..listed));
        let body = self.client.file(repo, revision.as_str(), &path, range);
        let mut body = body.await?;
        if body.is_whole() {
            out.set_len(0)?;
            *hash = FileHash::new(self.file);
            end = listed;
        }
        while let Some(chunk) = body.chunk().await? {
            if hash.bytes + chunk.len() as u64 > listed {
                return Err(FetchError::Long { path, listed });
            }
            out.write_all(&chunk)?;
            hash.update(&chunk);
            self.progress.inc(chunk.len() as u64);
        }
        if hash.bytes < end {
            return Err(FetchError::Short {
                path,
                listed,
                received: hash.bytes,
            });
        }
        Ok(())
    }
}
