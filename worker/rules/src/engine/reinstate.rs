//! Undoes a departure or a rejection, and a crowning that came only because the champion was missing.

use super::entry::Entry;
use super::event::Event;
use super::settings::EngineRules;
use super::state::State;

pub(crate) fn reinstate(state: &State, entry: &Entry, rules: &EngineRules) -> Vec<Event> {
    let undone = has_unearned_successor(state, entry, rules).then_some(Event::SlotReopened);
    undone
        .into_iter()
        .chain([Event::Reinstated { entry: entry.id }])
        .collect()
}

/// Only the latest crowning can be undone, so after a second one the entry gets a former place.
fn has_unearned_successor(state: &State, entry: &Entry, rules: &EngineRules) -> bool {
    let later = state.vacated_reign(entry.id).map(|place| place + 1..);
    let Some([successor]) = later.and_then(|later| state.reigns.get(later)) else {
        return false;
    };
    let both = entry.held_score().zip(rules.live_track());
    state.reopened.is_none()
        && both.is_some_and(|(held, track)| successor.score < held * (1.0 + track.margin()))
}
