//! What a draw shows of an entry's parents: a new twin, or one that cannot be run.

use super::draw::Measured;
use super::entry::{CopyFindings, Entry, Hold};
use super::event::Event;
use super::ids::{DrawNumber, EntryId};
use super::state::State;

/// A twin that a draw has shown stays a parent.
pub(super) fn add_twins(entry: &Entry, measured: &Measured) -> Option<Event> {
    let parents = measured.over_parents.iter().map(|over| over.parent);
    let copies = entry.copies.with(&CopyFindings {
        parents: parents.collect(),
        ..CopyFindings::default()
    });
    (copies != entry.copies).then_some(Event::CopiesChecked {
        entry: entry.id,
        copies,
    })
}

/// Deleting a parent must not lift its bar unseen. The owner is asked once in an attempt.
pub(super) fn flag_missing(state: &State, entry: &Entry, measured: &Measured) -> Option<Event> {
    let lacks = |measured: &Measured, parent: EntryId| {
        measured
            .over_parents
            .iter()
            .all(|over| over.parent != parent)
    };
    let was_missing = |parent| {
        let mut earlier = entry.attempt().iter();
        earlier.any(|result| result.draw != DrawNumber::UPSTREAM && lacks(&result.measured, parent))
    };
    let mut flags: Vec<_> = state
        .parents(entry)
        .filter(|parent| lacks(measured, parent.id) && !was_missing(parent.id))
        .map(|parent| {
            let uid = parent.commitment.uid;
            format!("its parent, UID {uid}, cannot be run, so it has not beaten that parent")
        })
        .collect();
    if flags.is_empty() {
        return None;
    }
    if let Some(Hold::Flagged(earlier)) = entry.next_hold.as_ref().or(entry.hold.as_ref()) {
        flags.retain(|flag| !earlier.contains(flag));
        flags.insert(0, earlier.clone());
    }
    Some(Event::Held {
        entry: entry.id,
        hold: Hold::Flagged(flags.join("; ")),
    })
}
