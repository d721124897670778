//! Undoes a departure or a rejection, and what was decided only because the entry was missing.

use jiff::Timestamp;

use super::entry::{Entry, Stage};
use super::event::Event;
use super::holders::follow_holders;
use super::ids::EntryId;
use super::reopen::reopen_slot;
use super::settings::SlotRules;
use super::slot;
use super::state::State;

/// The events that follow `earlier`, which belong to the same decision, and reinstate these entries.
pub(crate) fn reinstate(
    state: &State,
    earlier: &[Event],
    ids: &[EntryId],
    rules: &SlotRules,
    now: Timestamp,
) -> Vec<Event> {
    let mut state = state.clone();
    state.apply_all(now, earlier);
    let mut events = Vec::new();
    for &id in ids {
        let mut own = match unearned_slot(&state, id) {
            Some(slot) => reopen_slot(&state, slot, None, now),
            None => Vec::new(),
        };
        own.push(Event::Reinstated { entry: id });
        state.apply_all(now, &own);
        events.extend(own);
    }
    for id in ids {
        let entry = state.entries.get(id);
        let moved = entry.map_or(Vec::new(), |entry| slot::resume(&state, entry, rules, now));
        state.apply_all(now, &moved);
        events.extend(moved);
    }
    events.extend(follow_holders(&state, now));
    events
}

/// The slot that gave away this holder's title to entries that had not beaten it. Only the latest
/// slot can be undone, so after a second crowning the holder gets a former champion's place.
fn unearned_slot(state: &State, holder: EntryId) -> Option<Timestamp> {
    let ended = state.ended.get(&holder)?;
    let title = ended.title.as_ref()?;
    let later: Vec<_> = state.crownings_after(title.slot).collect();
    let [(slot, winners)] = later[..] else {
        return None;
    };
    let has_beaten_it = |winner: &Entry| winner.evidence().all(|result| result.has_met(&[holder]));
    let mut winners = winners.iter().filter_map(|id| state.entries.get(id));
    (ended.stage == Stage::Champion && !winners.all(has_beaten_it)).then_some(*slot)
}
