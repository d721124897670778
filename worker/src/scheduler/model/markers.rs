//! The owner's word on a model: a file `review/models/HOTKEY@REVISION.hold`, `.clear` or `.reject`.

use std::path::Path;
use std::{fs, io};

use reax_rules::owner::Subject;
use reax_rules::{Entry, Hold, Outcome, Review};
use serde::Deserialize;

use crate::common::files;
use crate::common::text::sanitize;
use crate::scheduler::cycle::{Cause, Worker};

const MAX_REASON_BYTES: usize = 1000;
const USUAL_REASON: &str = "by the owner's review";

/// A marker's ending, and the review that it makes of the reason in the file.
type Verb = (&'static str, fn(String) -> Review);
const VERBS: [Verb; 3] = [
    ("clear", |_| Review::Clear),
    ("hold", Review::Hold),
    ("reject", Review::Reject),
];

/// `HOTKEY@REVISION`, each of which may be cut short.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct EntryPattern(String, String);

impl TryFrom<String> for EntryPattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parts = text
            .split_once('@')
            .filter(|(hotkey, revision)| hotkey.len().min(revision.len()) >= 6);
        parts
            .map(|it| Self(it.0.into(), it.1.into()))
            .ok_or("it must be HOTKEY@REVISION, with 6 characters or more of each")
    }
}

fn is_listed(patterns: &[EntryPattern], entry: &Entry) -> bool {
    let (hotkey, revision) = (
        entry.commitment.hotkey.as_str(),
        entry.commitment.model.revision.as_str(),
    );
    patterns
        .iter()
        .any(|it| hotkey.starts_with(&it.0) && revision.starts_with(&it.1))
}

impl Worker {
    /// A marker acts once: it is renamed when its event is stored. One that names no entry in play
    /// waits for such an entry.
    pub fn take_in_reviews(&mut self) -> Result<(), Cause> {
        let dir = self.config.review_dir().join("models");
        let name = |entry: &Entry| {
            let (hotkey, model) = (&entry.commitment.hotkey, &entry.commitment.model);
            (
                entry.id,
                format!("{}@{}", hotkey.as_str(), model.revision.as_str()),
            )
        };
        let (hold, clear) = (&self.config.worker.hold, &self.config.worker.clear);
        let rules = self.config.rulebook.at(self.clock.now());
        let is_held = |entry: &Entry| {
            is_listed(hold, entry) || self.state.is_held_by_order(Subject::Model(entry.id), rules)
        };
        let listed = self
            .state
            .all_in_play()
            .filter_map(|entry| match &entry.hold {
                None if is_listed(hold, entry) => {
                    Some((entry.id, Review::Hold(USUAL_REASON.into())))
                }
                Some(Hold::Flagged(_)) if is_listed(clear, entry) && !is_held(entry) => {
                    Some((entry.id, Review::Clear))
                }
                _ => None,
            });
        for (entry, review) in listed.collect::<Vec<_>>() {
            self.settle(&Outcome::Review(entry, review))?;
        }
        let names: Vec<_> = self.state.all_in_play().map(name).collect();
        for (entry, name) in names {
            for (verb, review) in VERBS {
                let path = dir.join(format!("{name}.{verb}"));
                let failed = |source| Cause::Marker {
                    path: path.clone(),
                    source,
                };
                if let Some(reason) = read_reason(&path).map_err(failed)? {
                    self.settle(&Outcome::Review(entry, review(reason)))?;
                    fs::rename(&path, path.with_added_extension("done")).map_err(failed)?;
                }
            }
        }
        Ok(())
    }
}

fn read_reason(path: &Path) -> io::Result<Option<String>> {
    match files::read_text(path, MAX_REASON_BYTES) {
        Ok(text) if text.trim().is_empty() => Ok(Some(USUAL_REASON.into())),
        Ok(text) => Ok(Some(sanitize(text.trim()))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
