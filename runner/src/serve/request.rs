//! Turns a request's body into a prompt, within the contract's limits.
//!
//! Values stay raw text until they are put in Python's form, so key order and big integers survive.

use indexmap::IndexMap;
use reax_protocol::answer::QuestionFailure;
use reax_protocol::engine::{
    MAX_DESCRIPTION_BYTES, MAX_INSTRUCTIONS_BYTES, MAX_KEY_BYTES, MAX_STATE_BYTES, QUESTION_KEY,
};
use reax_protocol::python_json::{self, EncodeError};
use reax_protocol::{MAX_OPTIONS, Prompt};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::refusal::Refusal;

/// `\u0041` takes six bytes to say `A`.
const MAX_ESCAPE_FACTOR: usize = 6;

pub struct Request {
    pub deadline_unix_ms: Option<u64>,
    pub kind: Kind,
    /// The option keys in letter order.
    pub keys: Vec<String>,
    pub prompt: Prompt,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Choice,
    Noul,
    Score,
}

#[derive(Deserialize)]
struct Body<'a> {
    deadline_unix_ms: Option<u64>,
    #[serde(borrow)]
    state: &'a RawValue,
    questions: &'a RawValue,
    images: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
struct Question<'a> {
    #[serde(rename = "type")]
    kind: Kind,
    #[serde(borrow)]
    instructions: Option<&'a RawValue>,
    criteria: Option<&'a RawValue>,
}

/// Each option's description, if it has one, by its key.
type Criteria<'a> = IndexMap<String, Option<&'a RawValue>>;

impl Request {
    pub fn parse(body: &[u8]) -> Result<Self, Refusal> {
        let Body {
            deadline_unix_ms,
            state,
            questions,
            images,
        } = serde_json::from_slice(body).or(Err(Refusal::Malformed(
            "expected JSON with state, questions and a whole number as deadline_unix_ms",
        )))?;
        if images.is_some_and(|images| !images.is_empty()) {
            return Err(Refusal::Images);
        } else if !state.get().starts_with(['"', '{', '[']) {
            return Err(Refusal::Malformed(
                "state must be a string, an object or an array",
            ));
        }
        let state = limited("state", state, MAX_STATE_BYTES, python_json::encode)?;
        let Question {
            kind,
            instructions,
            criteria,
        } = only_question(questions)?;
        let instructions = instructions
            .map(|raw| {
                limited(
                    "instructions",
                    raw,
                    MAX_INSTRUCTIONS_BYTES,
                    python_json::text,
                )
            })
            .transpose()?
            .unwrap_or_default();
        let (keys, texts) = options(kind, criteria.unwrap_or(RawValue::NULL))?;
        let prompt = Prompt::new(&state, &instructions, texts.iter().map(String::as_str))
            .or(Err(QuestionFailure::OptionCount))?;
        Ok(Self {
            deadline_unix_ms,
            kind,
            keys,
            prompt,
        })
    }
}

fn only_question(questions: &RawValue) -> Result<Question<'_>, Refusal> {
    let expected = "questions must hold only q, of type choice, noul or score";
    let mut questions: IndexMap<String, Question> = read(questions, expected)?;
    let question = questions
        .swap_remove(QUESTION_KEY)
        .filter(|_| questions.is_empty());
    question.ok_or(Refusal::Malformed(expected))
}

/// The options' keys and the texts that the prompt shows for them, in letter order.
fn options(kind: Kind, criteria: &RawValue) -> Result<(Vec<String>, Vec<String>), Refusal> {
    let criteria: Criteria = match kind {
        Kind::Choice => read(criteria, "a choice's criteria must be an object")?,
        Kind::Noul => return no_and_yes(criteria),
        Kind::Score => {
            let levels: Vec<_> = read(criteria, "a score's criteria must be an array")?;
            let levels = levels.into_iter().take(MAX_OPTIONS + 1).enumerate();
            levels
                .map(|(level, description)| (level.to_string(), description))
                .collect()
        }
    };
    if criteria.len() > MAX_OPTIONS {
        return Err(QuestionFailure::OptionCount.into());
    }
    criteria
        .iter()
        .map(|(key, &description)| option(key, description, key))
        .collect()
}

/// Models were trained with A for false and B for true.
fn no_and_yes(criteria: &RawValue) -> Result<(Vec<String>, Vec<String>), Refusal> {
    let expected = "a noul's criteria may only describe true and false";
    let mut criteria = read::<Option<Criteria>>(criteria, expected)?.unwrap_or_default();
    let options = [("false", "No"), ("true", "Yes")]
        .map(|(key, default)| option(key, criteria.swap_remove(key).flatten(), default));
    if !criteria.is_empty() {
        return Err(Refusal::Malformed(expected));
    }
    options.into_iter().collect()
}

fn option(
    key: &str,
    description: Option<&RawValue>,
    default: &str,
) -> Result<(String, String), Refusal> {
    if key.len() > MAX_KEY_BYTES {
        return Err(Refusal::TooLong {
            part: "an option key",
            limit_bytes: MAX_KEY_BYTES,
        });
    }
    let text = match description {
        Some(raw) => limited(
            "a description",
            raw,
            MAX_DESCRIPTION_BYTES,
            python_json::text,
        )?,
        None => default.into(),
    };
    Ok((key.into(), text))
}

/// serde's own message can quote the request.
fn read<'a, T: Deserialize<'a>>(value: &'a RawValue, expected: &'static str) -> Result<T, Refusal> {
    serde_json::from_str(value.get()).or(Err(Refusal::Malformed(expected)))
}

/// The contract does not say which spelling of a value is measured, so it may fit either as sent or
/// as the prompt shows it.
fn limited(
    part: &'static str,
    value: &RawValue,
    limit_bytes: usize,
    encode: fn(&RawValue) -> Result<String, EncodeError>,
) -> Result<String, Refusal> {
    let sent_bytes = value.get().len();
    let too_long = Refusal::TooLong { part, limit_bytes };
    // Encoding reads a value once for each level of nesting, so a far too long value is refused
    // first.
    if sent_bytes > MAX_ESCAPE_FACTOR * limit_bytes + r#""""#.len() {
        return Err(too_long);
    }
    let text = encode(value).or(Err(Refusal::Unencodable(part)))?;
    if sent_bytes.min(text.len()) > limit_bytes {
        Err(too_long)
    } else {
        Ok(text)
    }
}
