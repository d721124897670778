//! A second copy of the signed log, in a plain file beside the store.
//!
//! SQLite drops every transaction after a damaged byte of its WAL, and says nothing. Each line is in this
//! file before it is published, so the file shows such a rollback, and has what the store has lost.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use reax_common::files;

use crate::error::{Result, StoreError, StoreFailure};

/// Where the store at `store_path` keeps its copy.
pub fn kept_log_path(store_path: &Path) -> PathBuf {
    store_path.with_file_name("signed-log.jsonl")
}

pub(crate) fn failure(path: &Path) -> impl Fn(io::Error) -> StoreError {
    move |source| {
        let path = path.into();
        StoreFailure::KeptLog { path, source }.into()
    }
}

/// Visits each whole line. A missing file has none, and a last line with no line feed was never published.
pub(crate) fn read_lines(path: &Path, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        file => file.map_err(failure(path))?,
    };
    let mut reader = BufReader::new(file);
    let mut line = Vec::new();
    loop {
        line.clear();
        reader.read_until(b'\n', &mut line).map_err(failure(path))?;
        match line.strip_suffix(b"\n") {
            Some(line) => visit(line)?,
            None => return Ok(()),
        }
    }
}

/// The writing end.
pub(crate) struct KeptLog {
    path: PathBuf,
    file: File,
    bytes: u64,
    /// Lines that the store has, and the file not yet.
    unwritten: Vec<u8>,
}

impl KeptLog {
    /// Keeps the file's first `bytes`, and drops the rest.
    pub fn open(path: PathBuf, bytes: u64) -> Result<Self> {
        let open = || {
            let file = File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .open(&path)?;
            file.set_len(bytes)?;
            files::sync_folder_of(&path)?;
            Ok(file)
        };
        Ok(Self {
            file: open().map_err(failure(&path))?,
            path,
            bytes,
            unwritten: Vec::new(),
        })
    }

    /// Takes the disk space for `lines`, so that a full disk fails a commit before the store has it.
    pub fn reserve(&self, lines: &[String]) -> Result<()> {
        let bytes: usize = lines.iter().map(|line| line.len() + 1).sum();
        let blanks = vec![b' '; self.unwritten.len() + bytes];
        let written = self.file.write_all_at(&blanks, self.bytes);
        written.map_err(failure(&self.path))
    }

    pub fn push(&mut self, line: &str) {
        self.unwritten.extend(line.as_bytes());
        self.unwritten.push(b'\n');
    }

    /// After a failure the next call tries again.
    pub fn sync(&mut self) -> Result<()> {
        if self.is_synced() {
            return Ok(());
        }
        let end = self.bytes + self.unwritten.len() as u64;
        let write = || {
            self.file.write_all_at(&self.unwritten, self.bytes)?;
            self.file.set_len(end)?;
            self.file.sync_data()
        };
        write().map_err(failure(&self.path))?;
        self.bytes = end;
        self.unwritten = Vec::new();
        Ok(())
    }

    pub fn has_lines(&self) -> bool {
        self.bytes > 0
    }

    pub fn is_synced(&self) -> bool {
        self.unwritten.is_empty()
    }
}
