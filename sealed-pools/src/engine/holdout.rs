//! The owner's private items, which no public generator can predict.

use std::collections::BTreeSet;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use reax_protocol::engine::{
    Decision, MAX_DESCRIPTION_BYTES, MAX_IMAGE_BYTES, MAX_INSTRUCTIONS_BYTES, MAX_KEY_BYTES,
    MAX_STATE_BYTES, Question,
};
use reax_protocol::python_json;
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::canvas::PNG_PREFIX;
use crate::fields::Fields;
use crate::jsonl::{self, Problem, ReadError};

const MAX_ITEMS: usize = 100_000;
const MAX_TOTAL_BYTES: usize = 256 << 20;
/// What a nonce can add to a state.
const NONCE_BYTES: usize = 32;
const JPEG_PREFIX: &str = "data:image/jpeg;base64,";

/// It cannot be printed, and an error about its file quotes no value.
pub struct Holdout(Vec<HoldoutItem>);

pub struct HoldoutItem {
    pub decision: Decision,
    /// In the file. It is all that a message may say of the item.
    pub line: usize,
    /// Whether the reference is known to refuse it.
    pub is_left_out: bool,
}

impl HoldoutItem {
    /// It stays the same wherever the item stands in the file.
    pub fn id(&self) -> String {
        let hash = Sha256::digest(self.decision.to_json().to_string());
        format!("{hash:x}")
    }
}

impl Holdout {
    /// JSON Lines of `state`, `questions` and optional `images`. Each question is one item.
    pub fn read(path: &Path) -> Result<Self, ReadError> {
        let mut items = Vec::new();
        let mut bytes = 0;
        jsonl::for_each_line(path, MAX_ITEMS, |number, line| {
            let fields = Fields::parse(line)?;
            let state = state(&fields)?;
            let image = image(&fields)?;
            let questions = questions(&fields)?;
            bytes += line.len() * questions.len();
            if items.len() + questions.len() > MAX_ITEMS || bytes > MAX_TOTAL_BYTES {
                let limit =
                    format!("at most {MAX_ITEMS} in the file, of 256 MiB with their states");
                return Err(Problem::invalid("questions", limit));
            }
            let item = |question| HoldoutItem {
                decision: Decision {
                    state: state.clone(),
                    question,
                    image: image.clone(),
                },
                line: number,
                is_left_out: false,
            };
            items.extend(questions.into_iter().map(item));
            Ok(())
        })?;
        if items.is_empty() {
            Err(Problem::Empty.at(path, None))
        } else {
            Ok(Self(items))
        }
    }

    /// Marks the items with these ids, and no others.
    pub fn leave_out(&mut self, ids: &BTreeSet<String>) {
        for item in &mut self.0 {
            item.is_left_out = !ids.is_empty() && ids.contains(&item.id());
        }
    }

    /// The items that a model can be asked: those with a picture, or those without.
    pub fn fitting(&self, vision: bool, max_options: usize) -> Vec<&HoldoutItem> {
        let fits = |HoldoutItem { decision, .. }: &&HoldoutItem| {
            decision.image.is_some() == vision && decision.question.keys().len() <= max_options
        };
        self.0.iter().filter(fits).collect()
    }
}

fn state(fields: &Fields) -> Result<Value, Problem> {
    let room = MAX_STATE_BYTES - NONCE_BYTES;
    let rule = format!("a string, an object or an array, of at most {room} bytes and 64 levels");
    // No escape or white space that people write makes a state this much longer.
    let fits = |raw: &RawValue| {
        raw.get().len() <= 64 * room
            && python_json::encode(raw).is_ok_and(|json| json.len() <= room)
    };
    if fields.raw("state").is_some_and(|raw| !fits(raw)) {
        return Err(Problem::invalid("state", rule));
    }
    match fields.get("state", &rule)? {
        state @ (Value::String(_) | Value::Object(_) | Value::Array(_)) => Ok(state),
        _ => Err(Problem::invalid("state", rule)),
    }
}

fn image(fields: &Fields) -> Result<Option<String>, Problem> {
    const RULE: &str =
        "a list of one data:image/png or data:image/jpeg URL, in base64, of at most 4 MiB";
    if !fields.has("images") {
        return Ok(None);
    }
    let is_picture = |url: &str| {
        let data = url
            .strip_prefix(PNG_PREFIX)
            .or(url.strip_prefix(JPEG_PREFIX));
        let file = data.and_then(|data| BASE64_STANDARD.decode(data).ok());
        file.is_some_and(|file| file.len() <= MAX_IMAGE_BYTES)
    };
    match &fields.get::<Vec<String>>("images", RULE)?[..] {
        [] => Ok(None),
        [url] if is_picture(url) => Ok(Some(url.clone())),
        _ => Err(Problem::invalid("images", RULE)),
    }
}

fn questions(fields: &Fields) -> Result<Vec<Question>, Problem> {
    const RULE: &str = "an object of one or more questions, each with a `type` (choice, noul or score), \
        `instructions` of at most 8192 bytes, and `criteria` with two or more options";
    let questions: indexmap::IndexMap<String, Question> = fields.get("questions", RULE)?;
    if questions.is_empty() || !questions.values().all(is_within_limits) {
        return Err(Problem::invalid("questions", RULE));
    }
    Ok(questions.into_values().collect())
}

fn is_within_limits(question: &Question) -> bool {
    let (instructions, descriptions): (_, Vec<&Value>) = match question {
        Question::Choice {
            instructions,
            criteria,
        } => (instructions, criteria.values().collect()),
        Question::Score {
            instructions,
            criteria,
        } => (instructions, criteria.iter().collect()),
        Question::Noul {
            instructions,
            criteria,
        } => (
            instructions,
            criteria
                .iter()
                .flat_map(|options| options.values())
                .collect(),
        ),
    };
    let length = |text: &Value| {
        text.as_str()
            .map_or_else(|| text.to_string().len(), str::len)
    };
    let keys = question.keys();
    instructions.len() <= MAX_INSTRUCTIONS_BYTES
        && keys.len() >= 2
        && keys.iter().all(|key| key.len() <= MAX_KEY_BYTES)
        && descriptions
            .into_iter()
            .all(|text| length(text) <= MAX_DESCRIPTION_BYTES)
}
