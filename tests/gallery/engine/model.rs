//! Answers that depend on every byte of a request, and have no near tie.

use std::hash::{DefaultHasher, Hash, Hasher};

use reax_protocol::engine::Question;
use serde::Deserialize;
use serde_json::{Map, Value, json};

const TEMPERATURE: f64 = 2.07;
const LEAD: f64 = 4.0;

/// `error` is added to the logits of even options and taken from the others.
pub fn answer(state: &str, images: &Value, question: &Value, error: f64) -> Value {
    let mut hasher = DefaultHasher::new();
    (state, images.to_string(), question.to_string()).hash(&mut hasher);
    let hash = hasher.finish();
    let keys = Question::deserialize(question).unwrap().keys();
    let odds = |index: usize| {
        let lead = if index as u64 == hash % keys.len() as u64 {
            LEAD
        } else {
            0.0
        };
        let own = (hash.rotate_left(8 * index as u32) >> 56) as f64 / 256.0;
        ((lead
            + own
            + if index.is_multiple_of(2) {
                error
            } else {
                -error
            })
            / TEMPERATURE)
            .exp()
    };
    let total: f64 = (0..keys.len()).map(odds).sum();
    let probability = |(index, key): (usize, &String)| (key.clone(), json!(odds(index) / total));
    let probabilities: Map<_, _> = keys.iter().enumerate().map(probability).collect();
    json!({"answers": {"q": {"noul": probabilities.get("true"), "probabilities": probabilities}}})
}
