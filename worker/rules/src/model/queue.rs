//! The models' queue: who is next, who shares a draw, and what the hourly budget allows.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::draw::{DrawKind, Group};
use super::entry::{Entry, Hold, Stage};
use super::ids::EntryId;
use super::settings::TrackRules;
use super::state::{BUDGET_WINDOW_S, State};
use crate::common::{Fault, ModelRef, after};

/// The open entries that wait for nothing but their turn, in order: those whose hotkey can be pruned
/// before their first evaluation, then by commitment, and last those that failed for no known cause.
pub(crate) fn order(state: &State, now: Timestamp) -> Vec<&Entry> {
    let is_next = |entry: &&Entry| {
        entry.stage.is_open() && entry.is_ready(now) && entry.hold != Some(Hold::Failures)
    };
    let mut queue: Vec<_> = state.all_active().filter(is_next).collect();
    queue.sort_by_key(|entry| rank(entry, now));
    queue
}

pub(crate) fn rank(entry: &Entry, now: Timestamp) -> (bool, bool, (u64, u16, EntryId)) {
    let is_exposed = entry.immune_until.is_some_and(|until| until <= now)
        && entry
            .results
            .iter()
            .all(|result| result.kind == DrawKind::Screening);
    (
        entry.runs.last() == Some(&Some(Fault::Unknown)),
        !is_exposed,
        entry.commitment_order(),
    )
}

/// The draw that an entry waits for, once it is due.
fn due_draw(entry: &Entry, rules: &TrackRules, now: Timestamp) -> Option<DrawKind> {
    entry.package.as_ref()?;
    match entry.stage {
        Stage::Queued if rules.screening.enabled && entry.results.is_empty() => {
            Some(DrawKind::Screening)
        }
        Stage::Queued => Some(DrawKind::First),
        // Not within the very plan that made the close call.
        Stage::CloseCall if entry.attempt().iter().all(|result| result.at < now) => {
            Some(DrawKind::CloseCall)
        }
        Stage::PendingConfirm { due } if due <= now => Some(DrawKind::Confirmation),
        _ => None,
    }
}

/// The draws that may open now, the most urgent first. No draw overtakes one that waits for budget.
pub(crate) fn draws(
    state: &State,
    queue: &[&Entry],
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Group> {
    if !state
        .active(&state.bars())
        .all(|holder| holder.is_ready(now))
    {
        return Vec::new();
    }
    let kinds = [
        DrawKind::Confirmation,
        DrawKind::CloseCall,
        DrawKind::First,
        DrawKind::Screening,
    ];
    let in_cycle = |kind: &DrawKind| next_cycle(state, *kind, rules).is_none_or(|next| next <= now);
    let cohorts = kinds.into_iter().filter(in_cycle).flat_map(|kind| {
        // New entries share one draw. Later draws are shared by those that had the same first one.
        let mut by_first_draw = BTreeMap::<_, Vec<_>>::new();
        for &entry in queue
            .iter()
            .filter(|entry| due_draw(entry, rules, now) == Some(kind))
        {
            by_first_draw
                .entry(entry.first_draw().map(|result| result.draw))
                .or_default()
                .push(entry);
        }
        by_first_draw
            .into_values()
            .map(move |cohort| (kind, cohort))
    });
    cohorts
        .map_while(|(kind, cohort)| within_budget(state, kind, &cohort, rules, now))
        .collect()
}

/// A draw for the holders that are set aside, so that their pay does not wait for a challenger.
pub(crate) fn new_try(state: &State, now: Timestamp) -> Option<Group> {
    let is_due =
        |holder: &&Entry| holder.is_set_aside && holder.package.is_some() && holder.is_ready(now);
    let holders = state.active(state.holders()).filter(is_due);
    let group = Group {
        kind: DrawKind::First,
        members: Vec::new(),
        holders: holders.map(|holder| holder.id).collect(),
        disjoint_from: BTreeSet::new(),
    };
    (!group.holders.is_empty()).then_some(group)
}

/// New entries gather for a cycle, so that one draw serves many.
pub(crate) fn next_cycle(state: &State, kind: DrawKind, rules: &TrackRules) -> Option<Timestamp> {
    state
        .last_cycle
        .get(&kind)
        .map(|&opened| after(opened, rules.queue.cycle_s))
}

/// As many of `cohort` as the budget has runs for. An hour's whole budget always pays for one.
fn within_budget(
    state: &State,
    kind: DrawKind,
    cohort: &[&Entry],
    rules: &TrackRules,
    now: Timestamp,
) -> Option<Group> {
    let recent = state
        .recent_runs
        .iter()
        .filter(|(at, _)| now < after(*at, BUDGET_WINDOW_S));
    let spent: usize = recent.map(|(_, runs)| runs).sum();
    // One that is set aside is tried again whenever its delay is over.
    let can_run = |holder: &&Entry| holder.package.is_some() && holder.is_ready(now);
    let holders = || state.active(state.holders()).filter(can_run);
    let mut models: BTreeSet<&ModelRef> =
        holders().map(|holder| &holder.commitment.model).collect();
    let holders = holders().map(|holder| holder.id).collect();
    let mut group = Group {
        kind,
        members: Vec::new(),
        holders,
        disjoint_from: BTreeSet::new(),
    };
    for entry in cohort {
        models.extend(entry.package.iter().map(|package| &package.base));
        models.extend(
            state
                .parents(entry)
                .chain([*entry])
                .map(|served| &served.commitment.model),
        );
        let is_alone = spent == 0 && group.members.is_empty();
        if spent + models.len() > rules.queue.runs_per_hour && !is_alone {
            break;
        }
        group.members.push(entry.id);
        group.disjoint_from.extend(
            entry
                .attempt()
                .iter()
                .chain(&entry.voided)
                .map(|result| result.draw),
        );
    }
    (!group.members.is_empty()).then_some(group)
}
