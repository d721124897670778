//! What a pool's files held before each addition, so that an earlier draw can be chosen again.
//!
//! An addition only appends. So `FILE.history` needs only a line with the file's length before it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::PoolError;
use super::files::{PoolPaths, is_present};
use crate::jsonl::{self, MAX_ROWS, Problem, ReadError};

#[derive(Serialize, Deserialize)]
struct Addition {
    /// It is the same in each file of one addition.
    unix_ns: u64,
    bytes_before: u64,
    rows: usize,
}

pub(super) fn path_of(rows: &Path) -> PathBuf {
    rows.with_added_extension("history")
}

/// Call it before the file grows. A line for an addition that then fails does no harm.
pub(super) fn note_addition(file: &Path, unix_ns: u64, rows: usize) -> io::Result<()> {
    let addition = Addition {
        unix_ns,
        bytes_before: file.metadata()?.len(),
        rows,
    };
    let mut history = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path_of(file))?;
    history.write_all(format!("{}\n", serde_json::json!(addition)).as_bytes())?;
    history.sync_all()
}

fn additions(rows: &Path) -> Result<Vec<Addition>, ReadError> {
    let path = path_of(rows);
    let mut additions = Vec::new();
    if is_present(&path) {
        jsonl::for_each_line(&path, MAX_ROWS, |_, line| {
            additions
                .push(serde_json::from_str(line).map_err(|error| Problem::Syntax(error.column()))?);
            Ok(())
        })?;
    }
    Ok(additions)
}

impl PoolPaths {
    /// What tells each addition from the others, the latest first.
    pub fn addition_times(&self) -> Result<Vec<u64>, PoolError> {
        let mut times = BTreeSet::new();
        for rows in self.row_files() {
            times.extend(additions(&rows)?.iter().map(|addition| addition.unix_ns));
        }
        Ok(times.into_iter().rev().collect())
    }

    /// Writes the pool into the empty folder `dir`, as it was before that addition.
    pub fn copy_before(&self, unix_ns: u64, dir: &Path) -> Result<Self, PoolError> {
        let panel = self
            .panel
            .clone()
            .or(Some(self.default_panel()).filter(|path| is_present(path)));
        let earlier = Self {
            panel,
            ..Self::in_dir(dir)
        };
        let sources = self.row_files().into_iter().chain([self.v5_config()]);
        let targets = earlier.row_files().into_iter().chain([earlier.v5_config()]);
        for (from, to) in sources.zip(targets).filter(|(from, _)| is_present(from)) {
            let later = additions(&from)?
                .into_iter()
                .filter(|addition| addition.unix_ns >= unix_ns);
            let bytes = later
                .map(|addition| addition.bytes_before)
                .min()
                .unwrap_or(u64::MAX);
            let copy = || {
                std::fs::create_dir_all(earlier.v4_dir())?;
                let mut new = File::options()
                    .write(true)
                    .create_new(true)
                    .mode(0o600)
                    .open(&to)?;
                io::copy(&mut File::open(&from)?.take(bytes), &mut new)
            };
            copy().map_err(|error| PoolError::Write(to.clone(), error))?;
        }
        Ok(earlier)
    }

    /// Each file that the pool has. A history comes after its rows, so that a copy in this order is whole.
    pub fn files(&self) -> Vec<PathBuf> {
        let rows = self.row_files();
        let others = [self.v5_config(), self.default_panel(), self.v4_mirror()];
        let histories = rows.each_ref().map(|rows| path_of(rows));
        let all = [rows, histories, others]
            .concat()
            .into_iter()
            .chain(self.panel.clone());
        all.filter(|path| is_present(path)).collect()
    }
}
