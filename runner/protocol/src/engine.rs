//! The engine contract: what an engine finds in its container, is asked, and must answer.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const SOCKET_ENV: &str = "RUNTIME_UDS";
pub const TOKEN_FILE_ENV: &str = "S1M_INTERNAL_TOKEN_FILE";
pub const MODEL_DIR_ENV: &str = "PLUMB_MODEL_DIR";
pub const MODEL_ID_ENV: &str = "REAX_MODEL";
pub const HEALTH_PATH: &str = "/health";
pub const DECIDE_PATH: &str = "/internal/v1/decide";
pub const TOKEN_HEADER: &str = "x-s1m-internal-token";
/// The key of a request's only question.
pub const QUESTION_KEY: &str = "q";

pub const MAX_STATE_BYTES: usize = 16 << 10;
pub const MAX_INSTRUCTIONS_BYTES: usize = 8192;
pub const MAX_KEY_BYTES: usize = 256;
pub const MAX_DESCRIPTION_BYTES: usize = 4096;
pub const MAX_IMAGE_BYTES: usize = 4 << 20;
pub const MAX_REPLY_BYTES: usize = 1 << 20;
/// How far a sum of probabilities may be from 1, and a score from their mean level.
const TOLERANCE: f64 = 1e-3;

/// One item. The order of keys matters throughout: it fixes option letters and prompt text.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub state: Value,
    pub question: Question,
    /// A `data:` URL of a PNG or JPEG picture.
    pub image: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Question {
    /// `criteria` maps each option's key to its description or to null.
    Choice {
        instructions: String,
        criteria: Map<String, Value>,
    },
    /// Yes or no. `criteria` may describe `true` and `false`.
    Noul {
        instructions: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        criteria: Option<Map<String, Value>>,
    },
    /// `criteria` describes the levels, lowest first.
    Score {
        instructions: String,
        criteria: Vec<Value>,
    },
}

/// What is wrong with a 200 reply. It holds none of the engine's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadAnswer {
    #[error("the body is not JSON with an object at answers.q")]
    Shape,
    #[error("answers.q.noul is missing or not a number in [0, 1]")]
    Noul,
    #[error("answers.q.probabilities lacks a number in [0, 1] for one of the option keys")]
    Probability,
    #[error("the probabilities do not sum to 1 within 0.001")]
    Sum,
    #[error("answers.q.score is not the mean level within 0.001")]
    Score,
    #[error("answers.q.confidence is not a number in [0, 1]")]
    Confidence,
}

impl Decision {
    /// The fields of a request but for `request_id` and `deadline_unix_ms`.
    pub fn to_json(&self) -> Value {
        let mut fields =
            serde_json::json!({"state": self.state, "questions": {QUESTION_KEY: self.question}});
        if let Some(image) = &self.image {
            fields["images"] = serde_json::json!([image]);
        }
        fields
    }
}

impl Question {
    /// The option keys, in the order of an answer's probabilities.
    pub fn keys(&self) -> Vec<String> {
        match self {
            Self::Choice { criteria, .. } => criteria.keys().cloned().collect(),
            Self::Noul { .. } => vec!["true".into(), "false".into()],
            Self::Score { criteria, .. } => {
                (0..criteria.len()).map(|level| level.to_string()).collect()
            }
        }
    }

    /// The probabilities in a reply's body, as sent: they are not renormalised.
    pub fn read_answer(&self, body: &[u8]) -> Result<Vec<f64>, BadAnswer> {
        let reply: Value = serde_json::from_slice(body).or(Err(BadAnswer::Shape))?;
        let answer = &reply["answers"][QUESTION_KEY];
        let unit = |value: &Value| value.as_f64().filter(|number| (0.0..=1.0).contains(number));
        if !answer.is_object() {
            return Err(BadAnswer::Shape);
        } else if let Self::Noul { .. } = self {
            return unit(&answer["noul"])
                .map(|yes| vec![yes, 1.0 - yes])
                .ok_or(BadAnswer::Noul);
        }
        let listed = self
            .keys()
            .into_iter()
            .map(|key| unit(&answer["probabilities"][key]));
        let probabilities: Vec<f64> = listed
            .collect::<Option<_>>()
            .ok_or(BadAnswer::Probability)?;
        if (probabilities.iter().sum::<f64>() - 1.0).abs() > TOLERANCE {
            return Err(BadAnswer::Sum);
        }
        if let Self::Score { .. } = self {
            let mean: f64 = probabilities
                .iter()
                .zip(0..)
                .map(|(p, level)| p * f64::from(level))
                .sum();
            let is_mean = |score: f64| (score - mean).abs() <= TOLERANCE;
            if !answer["score"].is_null() && !answer["score"].as_f64().is_some_and(is_mean) {
                return Err(BadAnswer::Score);
            } else if !answer["confidence"].is_null() && unit(&answer["confidence"]).is_none() {
                return Err(BadAnswer::Confidence);
            }
        }
        Ok(probabilities)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(question: &Value, answer: Value) -> Result<Vec<f64>, BadAnswer> {
        let question: Question = serde_json::from_value(question.clone()).unwrap();
        question.read_answer(json!({"answers": {"q": answer}}).to_string().as_bytes())
    }

    #[test]
    fn a_choice_is_read_in_the_order_of_its_keys_and_not_renormalised() {
        let choice =
            json!({"type": "choice", "instructions": "", "criteria": {"z": null, "a": "A"}});
        let with = |a, z| {
            read(
                &choice,
                json!({"probabilities": {"a": a, "z": z}, "confidence": 9}),
            )
        };
        assert_eq!(with(json!(0.25), json!(0.7495)), Ok(vec![0.7495, 0.25]));
        assert_eq!(with(json!(0.25), json!(0.74)), Err(BadAnswer::Sum));
        for bad in [json!(null), json!("0.5"), json!(-0.5), json!(true)] {
            assert_eq!(with(bad, json!(0.5)), Err(BadAnswer::Probability));
        }
        assert_eq!(read(&choice, json!([])), Err(BadAnswer::Shape));
    }

    #[test]
    fn yes_or_no_is_read_from_noul_alone() {
        let noul = json!({"type": "noul", "instructions": ""});
        assert_eq!(
            read(&noul, json!({"noul": 0.875, "probabilities": 1})),
            Ok(vec![0.875, 0.125])
        );
        assert_eq!(
            read(&noul, json!({"probabilities": {"true": 1, "false": 0}})),
            Err(BadAnswer::Noul)
        );
    }

    #[test]
    fn a_score_must_be_the_mean_level_if_it_is_given() {
        let score = json!({"type": "score", "instructions": "", "criteria": ["x", "y", "z"]});
        let levels = json!({"0": 0.125, "1": 0.25, "2": 0.625});
        let with =
            |key: &str, value: f64| read(&score, json!({"probabilities": levels, key: value}));
        assert_eq!(with("score", 1.5), Ok(vec![0.125, 0.25, 0.625]));
        assert_eq!(with("score", 2.0), Err(BadAnswer::Score));
        assert_eq!(with("confidence", 1.1), Err(BadAnswer::Confidence));
    }
}
