//! Turns a request's letter logits into the answer that the reference engines send.

use reax_protocol::answer::QuestionFailure;
use serde_json::{Map, Value, json};

use super::request::{Kind, Request};

/// The value of `answers.q`.
pub fn answer(
    request: &Request,
    logits: &[f32],
    temperature: f64,
) -> Result<Value, QuestionFailure> {
    let logits = logits
        .iter()
        .take(request.keys.len())
        .map(|&logit| f64::from(logit));
    let probabilities = softmax(logits, temperature).ok_or(QuestionFailure::NonFinite)?;
    let mut options: Vec<(&String, f64)> = request.keys.iter().zip(probabilities).collect();
    if let Kind::Noul = request.kind {
        // The prompt has false first and the contract has true first.
        options.reverse();
    }
    // A tie goes to the first option.
    let top = options
        .iter()
        .reduce(|best, option| if option.1 > best.1 { option } else { best });
    let (field, value) = match request.kind {
        Kind::Choice => ("choice", json!(top.map(|option| option.0))),
        Kind::Noul => ("noul", json!(options.first().map(|option| option.1))),
        Kind::Score => {
            let weighted = options
                .iter()
                .zip(0..)
                .map(|(option, level)| option.1 * f64::from(level));
            ("score", json!(weighted.sum::<f64>()))
        }
    };
    let by_key: Map<_, _> = options
        .iter()
        .map(|&(key, probability)| (key.clone(), json!(probability)))
        .collect();
    Ok(json!({
        "type": request.kind,
        "probabilities": by_key,
        "confidence": top.map(|option| option.1),
        field: value,
    }))
}

fn softmax(logits: impl Iterator<Item = f64> + Clone, temperature: f64) -> Option<Vec<f64>> {
    let max = logits
        .clone()
        .reduce(f64::max)
        .filter(|_| logits.clone().all(f64::is_finite))?;
    let weights = logits.map(|logit| ((logit - max) / temperature).exp());
    let sum: f64 = weights.clone().sum();
    Some(weights.map(|weight| weight / sum).collect())
}
