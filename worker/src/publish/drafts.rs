//! The text of the two state files, in upstream's format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use jiff::Timestamp;
use reax_rules::upstream::{ENGINES_FILE, MODELS_FILE, engines_file, models_file_for};
use reax_rules::{Neuron, Rules, State};

use crate::config::Config;

/// Marks a file as ours. Readers ignore the `writer` key.
const OUR_START: &str = r#"{"writer":"reax-worker","saved_at":"#;

/// Each file's JSON, without `saved_at`.
pub type Drafts = BTreeMap<&'static str, String>;

/// For when the chain has not been read.
pub fn drafts(state: &State, config: &Config, now: Timestamp) -> Drafts {
    drafts_for(state, config.rulebook.at(now), &[])
}

pub fn drafts_for(state: &State, rules: &Rules, neurons: &[Neuron]) -> Drafts {
    let models = models_file_for(state, rules, neurons);
    let engines = engines_file(state, rules);
    let texts = [
        (MODELS_FILE, serde_json::to_string(&models)),
        (ENGINES_FILE, serde_json::to_string(&engines)),
    ];
    texts
        .into_iter()
        .filter_map(|(name, text)| Some((name, text.ok()?)))
        .collect()
}

pub fn with_time(draft: &str, saved_at: i64) -> String {
    draft.replacen('{', &format!("{OUR_START}{saved_at},"), 1) + "\n"
}

/// Fails if `path` is another worker's file. Upstream's file is its whole database, so it must not be
/// replaced by ours, which holds only what is public.
pub fn spare_upstreams(path: &Path) -> io::Result<()> {
    let mut start = [0; OUR_START.len()];
    let is_foreign = File::open(path)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok()
        && start != OUR_START.as_bytes();
    let defect = || {
        format!(
            "{} is another worker's; import it, and move it away",
            path.display()
        )
    };
    if is_foreign {
        Err(io::Error::other(defect()))
    } else {
        Ok(())
    }
}
