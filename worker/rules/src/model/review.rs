//! What the copy checks and the owner have to say about an entry.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::entry::{CopyFindings, Entry, Hold, Stage};
use super::event::Event;
use super::settings::TrackRules;
use super::slot;
use super::state::State;
use crate::common::Code;

/// Stored holds have these words, and lifting the parent removes them. Never reword them.
pub(super) const LATE_PARENT: &str = "it derives from an earlier entry";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Review {
    #[serde(rename = "lineage")]
    Copies(CopyFindings),
    Hold(String),
    Clear,
    Reject(String),
}

pub(crate) fn decide(
    state: &State,
    entry: &Entry,
    review: &Review,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let id = entry.id;
    if !entry.stage.is_active() {
        return Vec::new();
    }
    match review {
        Review::Copies(found) => check_copies(entry, found),
        Review::Hold(why) => vec![Event::Held {
            entry: id,
            hold: Hold::Flagged(why.clone()),
        }],
        Review::Reject(reason) => vec![Event::rejected(id, Code::ByOwner.because(reason))],
        Review::Clear if entry.hold.is_none() => Vec::new(),
        Review::Clear => [Event::Cleared { entry: id }]
            .into_iter()
            .chain(slot::resume(state, entry, rules.slot, now))
            .collect(),
    }
}

/// An entry that has met draws without a parent's bar starts again. A title stands until the review.
fn check_copies(entry: &Entry, found: &CopyFindings) -> Vec<Event> {
    let id = entry.id;
    let old = &entry.copies;
    let copies = entry.copies.with(found);
    if copies == *old {
        return Vec::new();
    }
    let has_new_parent = copies.parents.len() > old.parents.len();
    let is_champion = entry.stage == Stage::Champion;
    let mut flags = copies.flags[old.flags.len()..].to_vec();
    flags.extend((has_new_parent && is_champion).then(|| LATE_PARENT.into()));
    let mut events = vec![Event::CopiesChecked { entry: id, copies }];
    if has_new_parent && !is_champion && entry.first_draw().is_some() {
        events.push(Event::Restarted { entry: id });
    }
    if !flags.is_empty() {
        if let Some(Hold::Flagged(earlier)) = entry.next_hold.as_ref().or(entry.hold.as_ref()) {
            flags.retain(|flag| !earlier.contains(flag));
            flags.insert(0, earlier.clone());
        }
        events.push(Event::Held {
            entry: id,
            hold: Hold::Flagged(flags.join("; ")),
        });
    }
    events
}
