//! The text of the two state files, in upstream's format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use jiff::Timestamp;
use reax_rules::State;
use reax_rules::upstream::{ENGINES_FILE, MODELS_FILE, engines_file, models_file};

use crate::config::Config;

/// By this a file is known for one of ours. Readers ignore the key.
const OUR_START: &str = r#"{"writer":"reax-worker","saved_at":"#;

/// Each file's JSON, less `saved_at`.
pub type Drafts = BTreeMap<&'static str, String>;

pub fn drafts(state: &State, config: &Config, now: Timestamp) -> Drafts {
    let rules = config.rulebook.at(now);
    let (models, engines) = (models_file(state, rules), engines_file(state, rules));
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

/// Upstream's file is its whole database, and ours holds only what is public.
pub fn spare_upstreams(path: &Path) -> io::Result<()> {
    let mut start = [0; OUR_START.len()];
    let is_foreign = File::open(path)
        .and_then(|mut it| it.read_exact(&mut start))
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
