//! Finds the draws that were due and not played, by asking the rules once for each hour of the log.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::tally::UnplayedDraw;
use crate::common::after;
use crate::model::{self, EntryId, Group, Stage};
use crate::plan::model_slot_rules;
use crate::rulebook::Rulebook;
use crate::state::State;

const HOUR_S: u32 = 3600;
/// In one gap between two records. Its last hour is always looked at.
const MAX_LOOKS: usize = 48;

#[derive(Clone, Default)]
pub(super) struct Unplayed {
    next_look: Option<Timestamp>,
    /// Each with the stage in which it was first seen to be due.
    due: BTreeMap<EntryId, (Stage, UnplayedDraw)>,
    /// Those whose entries have gone on without them.
    missed: Vec<UnplayedDraw>,
}

impl Unplayed {
    /// `state` has held since the last call.
    pub fn pass_time(&mut self, state: &State, rulebook: &Rulebook, until: Timestamp) {
        let mut time = self.next_look.unwrap_or(until);
        for looks in 1.. {
            if time >= until {
                break;
            }
            time = if looks == MAX_LOOKS { until } else { time };
            self.look(state, rulebook, time);
            time = after(time, HOUR_S);
        }
        self.next_look = Some(time);
    }

    fn look(&mut self, state: &State, rulebook: &Rulebook, now: Timestamp) {
        self.close_ended(state);
        let rules = rulebook.at(now).for_models();
        let slot_rules = &model_slot_rules(state, rulebook, now).slot;
        let due = model::due(&state.model, &rules, slot_rules, now);
        for task in due.urgent.iter().chain(&due.in_turn) {
            if let model::Task::Draw(group) = task {
                self.note(state, group, now);
            }
        }
    }

    fn note(&mut self, state: &State, group: &Group, now: Timestamp) {
        for entry in state.model.active(&group.members) {
            let (_, draw) = self.due.entry(entry.id).or_insert_with(|| {
                let draw = UnplayedDraw {
                    uid: entry.commitment.uid,
                    submission: entry.commitment.model.to_string(),
                    kind: group.kind,
                    due_from: now,
                    due_until: now,
                };
                (entry.stage.clone(), draw)
            });
            draw.due_until = now;
        }
    }

    /// `state` is the one before the draw opens.
    pub fn played(&mut self, state: &State, group: &Group) {
        self.close_ended(state);
        self.due.retain(|id, _| !group.members.contains(id));
    }

    /// The clock has been set back.
    pub fn forget_due(&mut self) {
        self.next_look = None;
        self.due.clear();
    }

    fn close_ended(&mut self, state: &State) {
        let has_ended = |id: &EntryId, (stage, _): &mut (Stage, _)| {
            let entry = state.model.entries.get(id);
            entry.is_none_or(|entry| entry.stage != *stage)
        };
        let ended = self.due.extract_if(.., has_ended);
        self.missed
            .extend(ended.map(|(_, (_, draw))| draw).filter(has_lasted));
    }

    pub fn into_draws(self) -> Vec<UnplayedDraw> {
        let still_due = self.due.into_values().map(|(_, draw)| draw);
        self.missed
            .into_iter()
            .chain(still_due.filter(has_lasted))
            .collect()
    }
}

fn has_lasted(draw: &UnplayedDraw) -> bool {
    draw.due_from < draw.due_until
}
