//! What follows when the owner decides that a disputed link is real.

use crate::model::entry::{CopyFindings, Entry, Hold, Stage};
use crate::model::event::Event;
use crate::model::state::State;

/// Makes links of the entry's disputes, and ends its flag. `None` if it has no dispute left.
///
/// As for any links, only the closest and the title holders are parents from the start.
pub(crate) fn uphold(state: &State, entry: &Entry) -> Option<Vec<Event>> {
    let id = entry.id;
    let disputes = &entry.copies.disputes;
    let linked: Vec<_> = disputes.iter().map(|dispute| dispute.earlier).collect();
    let closest = *linked.first()?;
    let parents = linked
        .iter()
        .copied()
        .filter(|earlier| *earlier == closest || state.holders().contains(earlier));
    let near = disputes.iter().filter(|dispute| dispute.is_near);
    let copies = entry.copies.with(&CopyFindings {
        parents: parents.collect(),
        linked: linked.clone(),
        near: near.map(|dispute| dispute.earlier).collect(),
        ..CopyFindings::default()
    });
    if copies == entry.copies || !entry.stage.is_active() {
        return None;
    }
    let mut events = vec![Event::CopiesChecked { entry: id, copies }];
    if matches!(entry.hold, Some(Hold::Flagged(_))) {
        events.push(Event::Cleared { entry: id });
    }
    if entry.stage != Stage::Champion && entry.first_draw().is_some() {
        events.push(Event::Restarted { entry: id });
    }
    Some(events)
}
