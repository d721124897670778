//! Has a slot decided again, or an entry drawn again.

use jiff::Timestamp;

use super::draw::DrawKind;
use super::entry::{Entry, Stage};
use super::event::Event;
use super::ids::EntryId;
use super::state::State;

pub(crate) fn draw_again(entry: EntryId, lost: DrawKind, now: Timestamp) -> Event {
    match lost {
        DrawKind::Confirmation => Event::Passed {
            entry,
            confirm_after: now,
        },
        _ => Event::Restarted { entry },
    }
}

/// The beaten title comes back, and the slot's entries and `with` play fresh rounds. One whose
/// evidence is void must earn it again first.
pub(crate) fn reopen_slot(
    state: &State,
    slot: Timestamp,
    with: Option<EntryId>,
    now: Timestamp,
) -> Vec<Event> {
    let standing = |entry: &Entry| {
        let id = entry.id;
        let is_waiting = matches!(entry.stage, Stage::Confirmed { .. });
        let has_played = entry.slot == Some(slot)
            && (is_waiting || matches!(entry.stage, Stage::Champion | Stage::NotBetter { .. }));
        if with == Some(id) && state.has_missed(entry, slot) {
            Some(Event::AttemptRestored { entry: id })
        } else if has_played || with == Some(id) {
            let again = entry.lost_draw().map(|lost| draw_again(id, lost, now));
            again.or(Some(Event::Confirmed { entry: id, slot }))
        } else {
            // Its evidence is against holders who may not be.
            (is_waiting || entry.is_under_way()).then_some(Event::Restarted { entry: id })
        }
    };
    [Event::SlotReopened { slot }]
        .into_iter()
        .chain(state.entries.values().filter_map(standing))
        .collect()
}
