//! What is due on the model track.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::draw::{DrawKind, Group};
use super::entry::Stage;
use super::ids::EntryId;
use super::settings::{SlotRules, TrackRules};
use super::state::{BUDGET_WINDOW_S, State};
use super::{queue, slot};
use crate::common::after;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    /// Play the draw that is open. It is never drawn again.
    Resume,
    Draw(Group),
    EndSlot,
    Admit(EntryId),
}

/// The due tasks, by how they rank against the engine track's.
#[derive(Default)]
pub(crate) struct Due {
    /// Confirmations, slots, and what they wait for.
    pub urgent: Vec<Task>,
    pub admissions: Vec<Task>,
    /// These take turns with the engines' measurements.
    pub in_turn: Vec<Task>,
    /// An entry from upstream that is only fetched for the copy checks.
    pub last: Option<Task>,
}

/// `slot_rules` are those of the slot that has come, if one has.
pub(crate) fn due(
    state: &State,
    rules: &TrackRules,
    slot_rules: &SlotRules,
    now: Timestamp,
) -> Due {
    let mut due = Due::default();
    let inherited = state
        .lacking_fingerprints()
        .filter(|entry| entry.is_ready(now));
    due.last = inherited
        .max_by_key(|entry| (entry.stage == Stage::FormerChampion, entry.id))
        .map(|entry| Task::Admit(entry.id));
    due.urgent
        .extend(state.open_draw.as_ref().map(|_| Task::Resume));
    let holders = state
        .unfetched_holders()
        .filter(|holder| holder.is_ready(now));
    due.urgent
        .extend(holders.map(|holder| Task::Admit(holder.id)));
    if state.unfetched_holders().any(|holder| !holder.is_set_aside) {
        return due;
    }

    let queue = queue::order(state, now);
    let unchecked = queue.iter().filter(|entry| entry.package.is_none());
    due.admissions = unchecked.map(|entry| Task::Admit(entry.id)).collect();
    if state.open_draw.is_some() {
        return due;
    }
    for group in queue::draws(state, &queue, rules, now) {
        match group.kind {
            DrawKind::Confirmation => due.urgent.push(Task::Draw(group)),
            _ => due.in_turn.push(Task::Draw(group)),
        }
    }
    due.urgent.extend(slot_task(state, slot_rules, now));
    due.in_turn
        .extend(queue::new_try(state, now).map(Task::Draw));
    due
}

/// Whether the GPU is needed between `now` and `end` for a slot, or for a confirmation
/// that would miss its slot if it had to wait.
pub(crate) fn runs_over_a_slot(
    state: &State,
    rules: &TrackRules,
    now: Timestamp,
    end: Timestamp,
) -> bool {
    let slot = rules.slot.next_after(now);
    slot::awaited(state).any(|entry| match entry.stage {
        Stage::Confirmed { slot } => now < slot && slot < end,
        Stage::PendingConfirm { due } if due < slot => {
            slot < end || (now < due && due < end && slot < after(due, rules.slot.overdue_lead_s))
        }
        _ => false,
    })
}

impl State {
    /// The entry that the due slot would crown without a round. It must first be seen to run.
    pub fn unproven_winner(&self, now: Timestamp) -> Option<Group> {
        let (slot, members) = slot::due(self, now)?;
        let is_unproven = !members.is_empty() && self.rounds(slot).is_empty();
        is_unproven.then(|| Group {
            kind: DrawKind::SlotRound { slot },
            members: members.iter().map(|entry| entry.id).collect(),
            holders: Vec::new(),
            disjoint_from: BTreeSet::new(),
        })
    }
}

pub(super) fn may_end_slot(state: &State, rules: &SlotRules, now: Timestamp) -> bool {
    state.open_draw.is_none() && slot_task(state, rules, now) == Some(Task::EndSlot)
}

fn slot_task(state: &State, rules: &SlotRules, now: Timestamp) -> Option<Task> {
    let (slot, members) = slot::due(state, now)?;

    if slot::is_held(state, slot, rules, now) || members.iter().any(|entry| entry.package.is_none())
    {
        return None;
    }
    let rounds = state.rounds(slot);
    let are_ready = members.iter().all(|entry| entry.is_ready(now));
    if !slot::needs_round(members.len(), rounds.len(), state.begun(slot), rules, now) {
        return (are_ready || !rounds.is_empty()).then_some(Task::EndSlot);
    }
    are_ready.then(|| {
        Task::Draw(Group {
            kind: DrawKind::SlotRound { slot },
            members: members.iter().map(|entry| entry.id).collect(),
            holders: Vec::new(),
            disjoint_from: rounds.iter().map(|round| round.draw).collect(),
        })
    })
}

/// The next moment after `now` at which a retry, a confirmation or a slot falls due, or the budget
/// lets a waiting draw open.
pub(crate) fn next_due(state: &State, rules: &TrackRules, now: Timestamp) -> Option<Timestamp> {
    let mut times = Vec::new();
    let mut has_waiting_draw = false;
    for entry in state.all_active().chain(state.lacking_fingerprints()) {
        times.extend(entry.wait.as_ref().map(|wait| Some(wait.until)));
        match entry.stage {
            Stage::Queued | Stage::CloseCall => has_waiting_draw |= entry.is_ready(now),
            Stage::PendingConfirm { due } if due <= now => has_waiting_draw = true,
            Stage::PendingConfirm { due } => times.push(Some(due)),
            Stage::Confirmed { slot } => {
                times.extend([slot, after(state.begun(slot), rules.slot.grace_s)].map(Some))
            }
            _ => {}
        }
    }
    if has_waiting_draw {
        times.extend(
            state
                .recent_runs
                .iter()
                .map(|(at, _)| Some(after(*at, BUDGET_WINDOW_S))),
        );
        times.extend(
            state
                .last_cycle
                .keys()
                .map(|&kind| queue::next_cycle(state, kind, rules)),
        );
    }
    times.into_iter().flatten().filter(|&time| time > now).min()
}
