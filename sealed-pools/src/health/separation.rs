//! Finds the items and task types on which one model can no longer beat another.

use super::observed::Mark;
use super::record::{Tally, TypeRecord};
use super::report::{Symptom, TypeHealth, TypeSymptom};

/// An item is judged by this many of its latest models.
const LATEST_MODELS: usize = 12;
/// Each of them must give the key at least this probability, or at most `HOPELESS`.
const SURE: f32 = 0.95;
const HOPELESS: f32 = 0.02;

/// A type is judged once its latest draws have this many items.
const MIN_TYPE_ITEMS: f64 = 200.0;
const MIN_DISAGREEMENT: f64 = 0.01;
/// The least share of the way from guessing to being always right.
const MIN_SKILL: f64 = 0.05;

pub(super) fn item_symptom(marks: &[Mark]) -> Option<Symptom> {
    let latest = marks.last_chunk::<LATEST_MODELS>()?;
    if latest.iter().all(|mark| mark.on_key >= SURE) {
        Some(Symptom::TooEasy)
    } else {
        let is_hopeless = |mark: &Mark| !mark.is_right && mark.on_key <= HOPELESS;
        latest.iter().all(is_hopeless).then_some(Symptom::TooHard)
    }
}

pub(super) fn type_health(name: &str, of_type: &TypeRecord) -> TypeHealth {
    let sum = |field: fn(&Tally) -> f64| of_type.recent.iter().map(field).sum::<f64>();
    let share = |part: f64, whole: f64| (whole > 0.0).then(|| part / whole);
    let answers = sum(|tally| tally.answers);
    let right = sum(|tally| tally.right);
    let by_chance = sum(|tally| tally.right_by_chance);
    let disagreement = share(sum(|tally| tally.split_pairs), sum(|tally| tally.pairs));
    let symptom = match disagreement {
        None => None,
        Some(_) if sum(|tally| tally.items) < MIN_TYPE_ITEMS => None,
        Some(share) if share < MIN_DISAGREEMENT => Some(TypeSymptom::ModelsAgree),
        Some(_) => {
            let is_guessed = right - by_chance < MIN_SKILL * (answers - by_chance);
            is_guessed.then_some(TypeSymptom::ModelsGuess)
        }
    };
    TypeHealth {
        name: name.into(),
        answered_items: of_type.items.len(),
        accuracy: share(right, answers),
        disagreement,
        symptom,
    }
}
