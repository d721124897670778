//! The salted hashes that stand for an item and for a run's answers to it.

use reax_protocol::fingerprint::Sha256;
use serde_json::json;

use crate::item::{Item, Question};
use crate::seed::digest;

/// Of the item as it was served.
pub(super) fn item_seal(salt: &Sha256, item: &Item) -> Sha256 {
    let question = |question: &Question| {
        let options: Vec<_> = question.options.iter().collect();
        json!([question.instructions, options])
    };
    let questions: Vec<_> = item.questions.iter().map(question).collect();
    let text = json!([item.id, item.state, questions]).to_string();
    Sha256(digest(&[b"reax-item/1", &salt.0, text.as_bytes()]))
}

pub(super) fn answers_seal(salt: &Sha256, answers: &[Option<Vec<f64>>]) -> Sha256 {
    let bits = |values: &Vec<f64>| values.iter().copied().map(f64::to_bits).collect::<Vec<_>>();
    let answers: Vec<_> = (answers.iter())
        .map(|answer| answer.as_ref().map(bits))
        .collect();
    let text = json!(answers).to_string();
    Sha256(digest(&[b"reax-answers/1", &salt.0, text.as_bytes()]))
}
