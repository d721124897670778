//! Which of the two state files are this worker's to write.

use std::fs;
use std::path::Path;
use std::time::Duration;

use ed25519_dalek::VerifyingKey;
use reax_common::files;
use reax_rules::State;
use reax_rules::upstream::{ENGINES_FILE, MAX_FILE_BYTES, MODELS_FILE};
use serde::Deserialize;

use super::drafts::{Drafts, spare_upstreams};
use crate::config::Config;

/// Validators stop paying by a file that is two hours older than this.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

#[derive(Deserialize)]
struct Author {
    worker: String,
}

/// Each draft then names this worker, in a key that validators ignore.
pub fn with_author(mut drafts: Drafts, key: &VerifyingKey) -> Drafts {
    let worker = hex::encode(key);
    for draft in drafts.values_mut() {
        *draft = draft.replacen('{', &format!(r#"{{"worker":"{worker}","#), 1);
    }
    drafts
}

/// The file of each track that is on. A track that is off keeps its title paid too, unless another
/// worker writes its file.
pub fn own_files(state: &State, config: &Config, key: &VerifyingKey) -> Vec<&'static str> {
    let is_own = |&name: &&str| {
        let (is_on, has_title) = if name == MODELS_FILE {
            (config.worker.generalist, !state.model.crownings.is_empty())
        } else {
            (config.engine.enabled, !state.engine.reigns.is_empty())
        };
        let path = config.remote.dir.join(name);
        config.shadow.is_none() && (is_on || (has_title && claim(&path, &hex::encode(key))))
    };
    [ENGINES_FILE, MODELS_FILE]
        .into_iter()
        .filter(is_own)
        .collect()
}

/// Whether no other worker writes this file. One that upstream's worker has abandoned is moved aside.
fn claim(path: &Path, worker: &str) -> bool {
    if spare_upstreams(path).is_ok() {
        let text = files::read_text(path, MAX_FILE_BYTES).unwrap_or_default();
        let author = serde_json::from_str::<Author>(&text).ok();
        return author.is_none_or(|author| author.worker == worker);
    }
    let modified = path.metadata().and_then(|file| file.modified());
    let age = modified.ok().and_then(|modified| modified.elapsed().ok());
    let aside = path.with_added_extension("upstream");
    let is_moved = age.is_some_and(|age| age > ABANDONED_AFTER)
        && !aside.exists()
        && fs::rename(path, &aside).is_ok();
    if is_moved {
        tracing::warn!(
            "upstream's file was a day old, and is now {}",
            aside.display()
        );
    }
    is_moved
}
