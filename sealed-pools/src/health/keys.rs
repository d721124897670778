//! Finds wrong keys: the models agree on another answer, as surely as when they agree on the key.

use super::observed::{Choice, Mark};
use super::record::TypeRecord;

const MIN_MODELS: usize = 3;
/// The share of the models that must make one choice.
const MIN_AGREEMENT: f64 = 0.8;
/// A doubtful key's rival must be surer than this share of the keys that the models agree on.
const CONFIDENCE_QUANTILE: f64 = 0.2;
/// Where models that sure contradict the key more often, the type is hard and they prove nothing.
const MAX_CONTRADICTED: f64 = 0.1;

/// A choice that nearly all models make.
pub(super) struct Consensus {
    pub choice: Choice,
    pub is_right: bool,
    /// The mean over all the models, with 0 for one that chose otherwise.
    pub confidence: f64,
}

impl Consensus {
    fn of(marks: &[Mark]) -> Option<Self> {
        let mut choices: Vec<_> = marks.iter().collect();
        choices.sort_by_key(|mark| mark.choice);
        // A choice that most models make is in the middle.
        let middle = choices.get(marks.len() / 2)?;
        let agreeing = marks.iter().filter(|mark| mark.choice == middle.choice);
        let models = marks.len() as f64;
        let is_shared = agreeing.clone().count() as f64 >= MIN_AGREEMENT * models;
        (marks.len() >= MIN_MODELS && is_shared && !middle.abstains).then(|| Self {
            choice: middle.choice,
            is_right: middle.is_right,
            confidence: agreeing.map(|mark| f64::from(mark.confidence)).sum::<f64>() / models,
        })
    }
}

pub(super) fn doubtful_keys(of_type: &TypeRecord) -> Vec<(&str, Consensus)> {
    let items = of_type.items.iter();
    let mut agreed: Vec<_> = items
        .filter_map(|(id, marks)| Some((id.as_str(), Consensus::of(marks)?)))
        .collect();
    agreed.sort_by(|one, other| other.1.confidence.total_cmp(&one.1.confidence));
    let keyed = agreed.iter().filter(|(_, agreed)| agreed.is_right);
    let keyed: Vec<_> = keyed.map(|(_, agreed)| agreed.confidence).collect();
    let place = (1.0 - CONFIDENCE_QUANTILE) * keyed.len() as f64;
    let Some(&least) = keyed.get(place as usize) else {
        return Vec::new();
    };
    agreed.retain(|(_, agreed)| agreed.confidence >= least);
    let sure = agreed.len() as f64;
    agreed.retain(|(_, agreed)| !agreed.is_right);
    if agreed.len() as f64 > MAX_CONTRADICTED * sure {
        agreed.clear();
    }
    agreed
}
