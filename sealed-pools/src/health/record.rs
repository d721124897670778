//! Every model's answer to each item, gathered over many draws.

use std::collections::{BTreeMap, VecDeque};

use indexmap::IndexMap;

use super::observed::{Mark, Observed};

/// A task type is judged on this many of the latest draws.
const RECENT_DRAWS: usize = 20;

#[derive(Default)]
pub struct AnswerRecord {
    pub(super) types: BTreeMap<String, TypeRecord>,
}

#[derive(Default)]
pub(super) struct TypeRecord {
    /// By id. An item has one mark of each model, the earliest model first.
    pub items: IndexMap<String, Vec<Mark>>,
    /// One for each of the latest draws.
    pub recent: VecDeque<Tally>,
}

/// Sums over the items of one type in one draw.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub items: f64,
    pub answers: f64,
    pub right: f64,
    pub right_by_chance: f64,
    pub pairs: f64,
    /// The pairs of models in which just one is right.
    pub split_pairs: f64,
}

impl AnswerRecord {
    /// Add the oldest draw first.
    pub fn add(&mut self, draw: Observed) {
        let mut tallies = BTreeMap::<String, Tally>::new();
        for item in draw.0 {
            let answers = item.marks.len() as f64;
            let right = item.marks.iter().filter(|mark| mark.is_right).count() as f64;
            let tally = tallies.entry(item.task_type.clone()).or_default();
            tally.items += 1.0;
            tally.answers += answers;
            tally.right += right;
            tally.right_by_chance += answers * item.chance;
            tally.pairs += answers * (answers - 1.0) / 2.0;
            tally.split_pairs += right * (answers - right);

            let of_type = self.types.entry(item.task_type).or_default();
            let marks = of_type.items.entry(item.id).or_default();
            marks.extend(item.marks);
            marks.sort_by_key(|mark| mark.model);
            marks.dedup_by_key(|mark| mark.model);
        }
        for (name, tally) in tallies {
            let recent = &mut self.types.entry(name).or_default().recent;
            recent.push_front(tally);
            recent.truncate(RECENT_DRAWS);
        }
    }
}

/// The share of the marks that are right.
pub(super) fn accuracy(marks: &[Mark]) -> f64 {
    marks.iter().filter(|mark| mark.is_right).count() as f64 / marks.len() as f64
}
