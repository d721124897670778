//! What a change of the title's holders between two slots means for the challengers' evidence.

use jiff::Timestamp;

use super::draw::{DrawKind, DrawResult};
use super::entry::{Entry, Stage};
use super::event::Event;
use super::ids::EntryId;
use super::state::State;

impl DrawResult {
    /// Whether each of these holders was a bar on the draw.
    pub(super) fn has_met(&self, holders: &[EntryId]) -> bool {
        holders.iter().all(|holder| self.holders.contains(holder))
    }

    /// Whether it can be pooled with a draw against these holders. On a vacant track only the gain
    /// over the base counts, which no holder changes.
    pub(super) fn pools_with(&self, holders: &[EntryId]) -> bool {
        holders.is_empty() || (self.has_met(holders) && self.holders.len() == holders.len())
    }
}

/// The events, and what follows for the challengers if they change the holders that are bars.
pub(crate) fn with_bars_followed(
    state: &State,
    mut events: Vec<Event>,
    now: Timestamp,
) -> Vec<Event> {
    let changes_bars = |event: &Event| match event {
        Event::Withdrawn { entry, .. }
        | Event::Rejected { entry, .. }
        | Event::Copied { entry, .. }
        | Event::SetAside { entry } => state.holders().contains(entry),
        Event::Scored { entry, .. } | Event::Admitted { entry, .. } => state
            .entries
            .get(entry)
            .is_some_and(|entry| entry.is_set_aside),
        _ => false,
    };
    if events.iter().any(changes_bars) {
        let mut after = state.clone();
        after.apply_all(now, &events);
        events.extend(follow_holders(&after, now));
    }
    events
}

/// Leaves each challenger only the evidence that counts against the present holders.
pub(super) fn follow_holders(state: &State, now: Timestamp) -> Vec<Event> {
    let holders = &state.bars();
    let restored: Vec<_> = state
        .kept_attempts
        .keys()
        .filter_map(|id| state.entries.get(id))
        .filter(|entry| has_its_holders_back(state, entry))
        .map(|entry| entry.id)
        .collect();
    let others = state
        .all_active()
        .filter(|entry| entry.stage.is_open() && !restored.contains(&entry.id));
    restored
        .iter()
        .map(|&entry| Event::AttemptRestored { entry })
        .chain(others.flat_map(|entry| drop_evidence(entry, holders, now)))
        .collect()
}

/// Whether it had to start again because a co-champion left, who has now returned.
fn has_its_holders_back(state: &State, entry: &Entry) -> bool {
    let holders = &state.bars();
    state.kept_attempt(entry).is_some_and(|kept| {
        let results = entry.results.get(kept.results.clone()).unwrap_or_default();
        !matches!(kept.stage, Stage::Confirmed { .. })
            && !holders.is_empty()
            && results.last().is_some_and(|last| last.pools_with(holders))
    })
}

fn drop_evidence(entry: &Entry, holders: &[EntryId], now: Timestamp) -> Vec<Event> {
    let id = entry.id;
    let Some(unfit) = entry.evidence().find(|result| !result.pools_with(holders)) else {
        return Vec::new();
    };
    if entry.evidence().all(|result| result.has_met(holders)) {
        // A confirmed entry has beaten those that remain, too.
        return Vec::from_iter(
            entry
                .is_under_way()
                .then_some(Event::HoldersChanged { entry: id }),
        );
    }
    if unfit.kind != DrawKind::Confirmation {
        return vec![Event::Restarted { entry: id }];
    }
    // A holder has returned, who was absent only from the confirmation.
    vec![
        Event::Voided {
            entry: id,
            draw: unfit.draw,
        },
        Event::Passed {
            entry: id,
            confirm_after: now,
        },
    ]
}
