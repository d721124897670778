//! What follows when models of a draw or a crowning cannot be run.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::draw::DrawKind;
use super::entry::{Entry, Stage, WaitReason};
use super::event::Event;
use super::ids::EntryId;
use super::outcome::{RunResult, Unready};
use super::settings::TrackRules;
use super::state::State;
use super::{faults, slot};
use crate::common::{Fault, after};

pub(super) fn decide(
    state: &State,
    Unready { group, failures }: &Unready,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let members: Vec<_> = state.active(&group.members).collect();
    if let DrawKind::SlotRound { slot } = group.kind {
        return charge_slot(state, slot, &members, failures, rules, now);
    }
    let mut events = Vec::new();
    let mut lacks_bar = false;
    for holder in state.active(&group.holders) {
        if let Some(RunResult::Failed(fault)) = failures.get(&holder.id) {
            lacks_bar |= !holder.is_set_aside;
            events.extend(faults::charge_holder(holder, *fault, rules, now));
        }
    }
    for entry in members {
        let failure = failures.get(&entry.id);
        if failure.is_some() || lacks_bar {
            events.extend(charge_challenger(entry, failure, rules, now));
        }
    }
    events
}

/// A challenger that has no failure of its own has missed its turn because a holder failed.
pub(super) fn charge_challenger(
    entry: &Entry,
    failure: Option<&RunResult>,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let rules = rules.faults;
    match failure {
        Some(RunResult::Failed(fault)) => faults::charge(entry, *fault, rules, now),
        Some(RunResult::BaseFailed(fault)) => faults::charge_base(entry, *fault, rules, now),
        Some(RunResult::Answered(_)) => Vec::new(),
        None => vec![faults::delay(
            entry,
            WaitReason::TitleHolder,
            rules.retry_s,
            now,
        )],
    }
}

/// A slot waits for a member that fails. After its grace it goes on without one that fails again,
/// unless nobody else could go on: then the host may be at fault, and waiting costs nobody.
pub(super) fn charge_slot(
    state: &State,
    slot: Timestamp,
    members: &[&Entry],
    results: &BTreeMap<EntryId, RunResult>,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let fault_of = |entry: &Entry| -> Option<Fault> {
        match results.get(&entry.id)? {
            RunResult::Failed(fault) => Some(*fault),
            RunResult::Answered(_) | RunResult::BaseFailed(_) => None,
        }
    };
    let is_held_up = |other: &Entry| {
        matches!(other.stage, Stage::Confirmed { slot: own } if own <= now)
            && other.hold.is_none()
            && fault_of(other).is_none()
    };
    let goes_on =
        now >= after(state.begun(slot), rules.slot.grace_s) && state.all_active().any(is_held_up);
    let mut events = Vec::new();
    for entry in members {
        let Some(fault) = fault_of(entry) else {
            continue;
        };
        events.extend(faults::charge(entry, fault, rules.faults, now));
        if goes_on && entry.wait.is_some() && matches!(events.last(), Some(Event::Delayed { .. })) {
            events.push(Event::SlotMissed {
                entry: entry.id,
                slot,
            });
            events.push(Event::Confirmed {
                entry: entry.id,
                slot: slot::next(entry, rules.slot, now),
            });
        }
    }
    events
}
