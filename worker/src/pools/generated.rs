//! Recognises the rows of `pool generate`, which must not decide anything on a real chain.
//!
//! A real pool has procedural items too. Those come from private generators, so only the marks that this
//! program leaves on its own rows count. Every release has left the same ones.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use reax_common::TextLines;
use sealed_pools::{FilesIdentity, MAX_LINE_BYTES};
use serde_json::Value;

use crate::config::Config;

/// Of a v5 row's `source`.
const SOURCE_PREFIX: &str = "generated_cast_";
/// Of a v4 row's `id`, before its random digits.
const ID_PREFIX: &str = "v4-";
const ID_DIGITS: usize = 16;

/// The files that were last read to their ends and had no generated row. Every draw asks again.
static PASSED: Mutex<Option<FilesIdentity>> = Mutex::new(None);

#[derive(Debug, thiserror::Error)]
#[error(
    "{place} is an item of `pool generate`, whose public generators miners can train on, and \
     chain.endpoints names a real chain; use private items, or set `trial = true` under [worker] if \
     nobody is paid by this worker"
)]
pub struct GeneratedRow {
    /// `FILE:LINE`.
    place: String,
}

/// Fails if the config forbids generated rows, and one of these files has one. A file that cannot be read
/// passes here, since it cannot be loaded as a pool either.
pub fn refuse_generated(config: &Config, files: &[PathBuf]) -> Result<(), GeneratedRow> {
    if config.allows_generated_items() {
        return Ok(());
    }
    let identity = FilesIdentity::of(files);
    let mut passed = PASSED.lock().unwrap_or_else(PoisonError::into_inner);
    if identity.is_some() && identity == *passed {
        return Ok(());
    }
    let mut is_all_read = true;
    for path in files {
        match first_generated(path) {
            Some(Some(place)) => return Err(GeneratedRow { place }),
            Some(None) => {}
            None => is_all_read &= !path.exists(),
        }
    }
    *passed = identity.filter(|_| is_all_read);
    Ok(())
}

/// The outer `None` is for a file that cannot be read.
fn first_generated(path: &Path) -> Option<Option<String>> {
    // A line's limit here includes its line ending.
    let mut lines = TextLines::open(path, MAX_LINE_BYTES + 2).ok()?;
    while let Some(row) = lines.next_line().ok()? {
        if is_generated(&row.text) {
            return Some(Some(row.place));
        }
    }
    Some(None)
}

fn is_generated(text: &str) -> bool {
    // Most rows need not be parsed.
    if !text.contains(SOURCE_PREFIX) && !text.contains(ID_PREFIX) {
        return false;
    }
    let row: Value = serde_json::from_str(text).unwrap_or_default();
    let after = |field: &str, prefix| row[field].as_str()?.strip_prefix(prefix);
    let is_random =
        |id: &str| id.len() == ID_DIGITS && id.bytes().all(|digit| digit.is_ascii_hexdigit());
    after("source", SOURCE_PREFIX).is_some() || after("id", ID_PREFIX).is_some_and(is_random)
}
