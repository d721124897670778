//! Finds leaks: earlier models failed an item, and later ones find it easier than their skill explains.
//!
//! A new family of models also changes which items are easy, but it does so in both directions. So the
//! items that became harder show how many of those that became easier did so by chance.

use super::observed::Mark;
use super::record::{AnswerRecord, accuracy};

/// Before the turn, and after it.
const MIN_MODELS: usize = 3;
/// The least change in the item's mean rank among a model's answers.
const MIN_RISE: f64 = 0.3;
/// The least change in the share of models that are right.
const MIN_ACCURACY_RISE: f64 = 0.5;
/// The share of the reported items that may be there by chance.
const MAX_BY_CHANCE: f64 = 0.1;

/// The point in an item's history at which the models' answers change most.
pub(super) struct Turn {
    pub earlier_models: usize,
    /// The change in rank, weighted by how many models show it. Below 0 if the item became harder.
    strength: f64,
}

impl Turn {
    fn of(marks: &[Mark]) -> Option<Self> {
        let total: f64 = marks.iter().map(|mark| f64::from(mark.rank)).sum();
        let mut sum_before = 0.0;
        let turns = (1..).zip(marks).filter_map(|(earlier_models, mark)| {
            sum_before += f64::from(mark.rank);
            let later_models = marks.len() - earlier_models;
            (earlier_models.min(later_models) >= MIN_MODELS).then_some(())?;
            let [before, after] = [earlier_models, later_models].map(|models| models as f64);
            let rise = (total - sum_before) / after - sum_before / before;
            // Related models repeat each other, so further ones add less and less.
            let weight = (before * after / (before + after)).powf(0.25);
            (rise.abs() >= MIN_RISE).then_some(Self {
                earlier_models,
                strength: rise * weight,
            })
        });
        let turn =
            turns.max_by(|one, other| one.strength.abs().total_cmp(&other.strength.abs()))?;
        let (before, after) = marks.split_at(turn.earlier_models);
        let accuracy_rise = (accuracy(after) - accuracy(before)) * turn.strength.signum();
        (accuracy_rise >= MIN_ACCURACY_RISE).then_some(turn)
    }
}

/// Each with its task type and id. The strongest come first.
pub(super) fn leaked_items(record: &AnswerRecord) -> Vec<(&str, &str, Turn)> {
    let mut turns = Vec::new();
    for (name, of_type) in &record.types {
        for (id, marks) in &of_type.items {
            turns.extend(Turn::of(marks).map(|turn| (name.as_str(), id.as_str(), turn)));
        }
    }
    turns.sort_by(|one, other| other.2.strength.abs().total_cmp(&one.2.strength.abs()));
    let mut harder = 0;
    let mut trusted = 0;
    for (count, (.., turn)) in (1..).zip(&turns) {
        harder += usize::from(turn.strength < 0.0);
        if harder as f64 <= MAX_BY_CHANCE * (count - harder) as f64 {
            trusted = count;
        }
    }
    turns.truncate(trusted);
    turns.retain(|(.., turn)| turn.strength > 0.0);
    turns
}
