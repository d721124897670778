//! The owner's decision on a model: a file `review/models/HOTKEY@REVISION.hold`, `.clear` or `.reject`.

use std::path::Path;
use std::{fs, io};

use reax_common::files;
use reax_common::text::sanitize;
use reax_rules::Outcome;
use reax_rules::model::{self, Entry, Hold, Review};
use reax_rules::owner::Subject;

use crate::config::EntryPattern;
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;

const MAX_REASON_BYTES: usize = 1000;
const USUAL_REASON: &str = "by the owner's review";

/// A marker's ending, and the review that it makes of the reason in the file.
type Verb = (&'static str, fn(String) -> Review);
const VERBS: [Verb; 3] = [
    ("clear", |_| Review::Clear),
    ("hold", Review::Hold),
    ("reject", Review::Reject),
];

fn is_listed(patterns: &[EntryPattern], entry: &Entry) -> bool {
    patterns
        .iter()
        .any(|pattern| pattern.matches(&entry.commitment))
}

/// A marker acts once: it is renamed when its event is stored. One that names no active entry
/// waits for such an entry.
pub fn take_in_model_markers(context: &Context) -> Result<(), Cause> {
    let dir = context.config().review_dir().join("models");
    let name = |entry: &Entry| {
        let hotkey = &entry.commitment.hotkey;
        let model = &entry.commitment.model;
        (
            entry.id,
            format!("{}@{}", hotkey.as_str(), model.revision.as_str()),
        )
    };
    let config = context.config();
    let hold = &config.worker.hold;
    let clear = &config.worker.clear;
    let rules = config.rulebook.at(context.clock.now());
    let is_held = |entry: &Entry| {
        is_listed(hold, entry)
            || context
                .state()
                .is_held_by_order(Subject::Model(entry.id), rules)
    };
    let listed: Vec<_> = context
        .state()
        .model
        .all_active()
        .filter_map(|entry| match &entry.hold {
            None if is_listed(hold, entry) => Some((entry.id, Review::Hold(USUAL_REASON.into()))),
            Some(Hold::Flagged(_)) if is_listed(clear, entry) && !is_held(entry) => {
                Some((entry.id, Review::Clear))
            }
            _ => None,
        })
        .collect();
    for (entry, review) in listed {
        context.commit_outcome(&Outcome::Model(model::Outcome::Review(entry, review)))?;
    }
    let names: Vec<_> = context.state().model.all_active().map(name).collect();
    for (entry, name) in names {
        for (verb, review) in VERBS {
            let path = dir.join(format!("{name}.{verb}"));
            let failed = |source| Cause::Marker {
                path: path.clone(),
                source,
            };
            if let Some(reason) = read_reason(&path).map_err(failed)? {
                context.commit_outcome(&Outcome::Model(model::Outcome::Review(
                    entry,
                    review(reason),
                )))?;
                fs::rename(&path, path.with_added_extension("done")).map_err(failed)?;
            }
        }
    }
    Ok(())
}

fn read_reason(path: &Path) -> io::Result<Option<String>> {
    match files::read_text(path, MAX_REASON_BYTES) {
        Ok(text) if text.trim().is_empty() => Ok(Some(USUAL_REASON.into())),
        Ok(text) => Ok(Some(sanitize(text.trim()))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
