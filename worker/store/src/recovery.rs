//! Opens a store for signing, and repairs what the two copies of its log allow.

use std::path::{Path, PathBuf};

use reax_common::files;
use reax_rules::State;

use crate::comparison::Comparison;
use crate::connection::Store;
use crate::error::{Result, StoreError};
use crate::kept_log::{self, KeptLog, kept_log_path};
use crate::keys::{Keyring, Signer};
use crate::log::{Head, LogLine, Verified};
use crate::log_writer::LogWriter;

/// The log's writer and the state, once the events and the use counts are as the log has them.
pub(crate) fn recover(
    store: &mut Store,
    signer: &Signer,
    comparison: &Comparison,
) -> Result<(LogWriter, State)> {
    let mut log = LogWriter::new(signer.key.clone());
    let history =
        store.verified_history(&signer.keyring(), comparison.same_lines, |entry, head| {
            log.advance(head, entry.at, std::slice::from_ref(&entry.record))
        })?;
    store.repair_uses(&history.spent_draws)?;
    if history.is_sound() {
        return Ok((log, history.into_state()?));
    }
    store.repair_events(history)?;
    Ok((log, store.state()?))
}

/// Opens the kept log, and gives it each line that it lacks. The store's log must have been verified.
pub(crate) fn keep_log(store: &Store, comparison: &Comparison) -> Result<KeptLog> {
    let path = kept_log_path(&store.path);
    if comparison.same_lines < comparison.lines {
        tracing::warn!("{} is damaged; writing it again", path.display());
    }
    let mut kept = KeptLog::open(path, comparison.same_bytes)?;
    store.read_log(comparison.same_lines as usize, |line| {
        kept.push(line);
        Ok::<_, StoreError>(())
    })?;
    kept.sync()?;
    Ok(kept)
}

/// Replaces each damaged line of the store's log by its copy in `lines`, if the key has signed that.
/// The caller must hold the lock of the worker's folder.
pub fn repair_log(store_path: &Path, lines: &[String], keys: &Keyring) -> Result<()> {
    Store::open_for_writing(store_path)?.repair_from(lines, keys)
}

/// What the kept log has of the entries after `head`.
pub struct KeptEntries {
    /// How many lines it has in all.
    pub lines: u64,
    /// Up to the first one that is damaged.
    pub later: Vec<Verified>,
}

impl Store {
    pub fn kept_entries(&self, keys: &Keyring, mut head: Head) -> Result<KeptEntries> {
        let mut kept = KeptEntries {
            lines: 0,
            later: Vec::new(),
        };
        kept_log::read_lines(&kept_log_path(&self.path), |text| {
            kept.lines += 1;
            let line = serde_json::from_slice::<LogLine>(text).ok();
            let line = line.filter(|line| line.number() == Some(head.length + 1));
            if let Some(entry) = line.and_then(|line| line.verify(keys, head).ok()) {
                head = entry.head;
                kept.later.push(entry);
            }
            Ok(())
        })?;
        Ok(kept)
    }

    /// Fails if the kept log has an entry that the store's log lacks, or is lost.
    pub fn require_caught_up(&self, keys: &Keyring) -> Result<()> {
        self.compare_with_kept_log(keys)?.require_caught_up(self)
    }

    /// Gives up the entries that only the kept log has. Returns where that file is now.
    pub fn set_kept_log_aside(&self) -> Result<PathBuf> {
        let path = kept_log_path(&self.path);
        let aside = path.with_added_extension("given-up");
        std::fs::rename(&path, &aside)
            .and_then(|()| files::sync_folder_of(&path))
            .map_err(kept_log::failure(&path))?;
        Ok(aside)
    }
}
