//! Counts the tries that were dropped as an unknown fault or the host's. An owner could drop results that way.

use std::collections::BTreeMap;

use super::tally::HostFaults;
use crate::common::Fault;
use crate::event::Event;
use crate::model::{AdmissionOutcome, DrawKind, EntryId, Group, RunResult};
use crate::order::Subject;
use crate::outcome::Outcome;
use crate::state::State;
use crate::{engine, model};

#[derive(Default)]
pub(super) struct HostFaultCounts(BTreeMap<Subject, usize>);

impl HostFaultCounts {
    /// `state` is the one before the decision.
    pub fn follow(&mut self, state: &State, outcome: &Outcome, events: &[Event]) {
        let models = match outcome {
            Outcome::Model(outcome) => models_hit(&state.model, outcome),
            _ => Vec::new(),
        };
        let engines = events.iter().filter_map(|event| match event {
            Event::Engine(engine::Event::HostFailed { entry, .. }) => Some(Subject::Engine(*entry)),
            _ => None,
        });
        for subject in models.into_iter().map(Subject::Model).chain(engines) {
            *self.0.entry(subject).or_default() += 1;
        }
    }

    pub fn by_entry(&self, state: &State) -> Vec<HostFaults> {
        let row = |(&subject, &count): (&Subject, &usize)| {
            let (uid, submission) = match subject {
                Subject::Model(id) => {
                    let commitment = &state.model.entries.get(&id)?.commitment;
                    (commitment.uid, commitment.model.to_string())
                }
                Subject::Engine(id) => {
                    let commitment = &state.engine.entries.get(&id)?.commitment;
                    (commitment.uid, commitment.image.to_string())
                }
            };
            Some(HostFaults {
                track: subject.track(),
                uid,
                submission,
                count,
            })
        };
        let mut rows: Vec<_> = self.0.iter().filter_map(row).collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.count));
        rows
    }
}

fn models_hit(state: &model::State, outcome: &model::Outcome) -> Vec<EntryId> {
    let open_group = state.open_draw.as_ref().map(|open| &open.group);
    match (outcome, open_group) {
        (
            model::Outcome::Admission(
                id,
                AdmissionOutcome::Failed(Fault::Host) | AdmissionOutcome::BaseFailed(Fault::Host),
            ),
            _,
        ) => vec![*id],
        (model::Outcome::Unready(unready), _) => failed(&unready.failures).collect(),
        (model::Outcome::Draw(played), Some(group)) => {
            let results = &played.run_results;
            failed(results)
                .chain(left_out(state, group, results))
                .collect()
        }
        (model::Outcome::DrawLost, Some(group)) => group.members.clone(),
        _ => Vec::new(),
    }
}

/// Such a failure costs an entry only its turn.
fn is_excused(result: &RunResult) -> bool {
    let (RunResult::Failed(fault) | RunResult::BaseFailed(fault)) = result else {
        return false;
    };
    matches!(fault, Fault::Host | Fault::Unknown)
}

fn failed(results: &BTreeMap<EntryId, RunResult>) -> impl Iterator<Item = EntryId> {
    let excused = results.iter().filter(|(_, result)| is_excused(result));
    excused.map(|(id, _)| *id)
}

/// The members that have no result, or one that a bar's excused failure makes void.
fn left_out(
    state: &model::State,
    group: &Group,
    results: &BTreeMap<EntryId, RunResult>,
) -> Vec<EntryId> {
    let bars = match group.kind {
        DrawKind::SlotRound { .. } => &group.members,
        _ => &group.holders,
    };
    let (excused, charged): (Vec<_>, Vec<_>) = (state.active(bars))
        .filter(|bar| !bar.is_set_aside)
        .filter_map(|bar| results.get(&bar.id))
        .filter(|result| matches!(result, RunResult::Failed(_)))
        .partition(|result| is_excused(result));
    let is_dropped = |id: &EntryId| match results.get(id) {
        None => charged.is_empty(),
        Some(RunResult::Answered(_)) => !excused.is_empty(),
        Some(_) => false,
    };
    let members = state.active(&group.members).map(|entry| entry.id);
    members.filter(is_dropped).collect()
}
