//! Turns sketches into v5 and v4 rows, no two of them alike.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use rand::Rng;
use reax_protocol::prompt::LETTERS;
use serde_json::{Map, Value, json};

use super::catalogue::{self, GeneratedType};
use super::cues;
use super::error::GenerateError;
use super::sketch::{Ask, CASTS, Dice, Generator, Sketch};
use crate::seed::Stream;
use crate::taxonomy::{Category, Kind, Named, OMNISCIENCE, Tier, V5_TIER};

const MAX_ATTEMPTS: usize = 1000;

/// Close to the mix that a v4 draw asks for.
const TIER_CYCLE: [Tier; 6] = [
    Tier::SameFamily,
    Tier::ProcSealed,
    Tier::CrossAuthor,
    Tier::NewDomain,
    Tier::SameFamily,
    Tier::NewFamily,
];
/// Its length shares no factor with the tier cycle's, so every tier meets every type.
const KIND_CYCLE: [Kind; 5] = [
    Kind::Choice,
    Kind::Noul,
    Kind::Choice,
    Kind::Score,
    Kind::Choice,
];

pub(super) struct RowMaker {
    stream: Stream,
    seen: HashSet<u64>,
}

impl RowMaker {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            seen: HashSet::new(),
        }
    }

    pub fn v5_row(&mut self, task: &GeneratedType, number: usize) -> Result<Value, GenerateError> {
        let source = number % CASTS.len();
        let sketch = self.fresh(task.generator, source)?;
        let question = |ask: &Ask| {
            let (criteria, expected) = keyed(ask);
            json!({"instructions": ask.instructions, "criteria": criteria, "expected": expected})
        };
        Ok(json!({
            "id": self.id(task.name),
            "tier": V5_TIER,
            "part": task.part.name(),
            "area": task.area.name(),
            "task_type": task.name,
            "gold": task.gold,
            "source": format!("generated_cast_{source}"),
            "idk": task.name == OMNISCIENCE,
            "state": sketch.state,
            "questions": sketch.asks.iter().map(question).collect::<Value>(),
        }))
    }

    pub fn v4_row(&mut self, number: usize) -> Result<Value, GenerateError> {
        let category = Category::ALL[number % Category::ALL.len()];
        let round = number / Category::ALL.len();
        let kind = KIND_CYCLE[round % KIND_CYCLE.len()];
        let generator = if kind == Kind::Score {
            cues::damage_level
        } else {
            catalogue::of_category(category)
        };
        let sketch = self.fresh(generator, round % CASTS.len())?;
        let ask = &sketch.asks[0];
        let mut question = json!({"type": kind.name(), "instructions": ask.instructions});
        let (labels, expected): (Vec<String>, Value) = match kind {
            Kind::Choice => {
                let (criteria, expected) = keyed(ask);
                let labels = criteria.keys().cloned().collect();
                question["criteria"] = criteria.into();
                (labels, expected.into())
            }
            Kind::Noul => {
                let (instructions, yes) = self.as_claim(ask);
                question["instructions"] = instructions.into();
                (
                    vec!["no".into(), "yes".into()],
                    json!(if yes { "yes" } else { "no" }),
                )
            }
            Kind::Score => {
                question["criteria"] = json!(ask.options);
                (
                    (0..ask.options.len())
                        .map(|level| level.to_string())
                        .collect(),
                    json!(ask.answer),
                )
            }
        };
        Ok(json!({
            "id": self.id("v4"),
            "category": category.name(),
            "tier": TIER_CYCLE[round % TIER_CYCLE.len()].name(),
            "state": sketch.state,
            "question": question,
            "labels": labels,
            "expected": expected,
        }))
    }

    /// Random, so that use counts never carry over from another generated pool.
    fn id(&mut self, prefix: &str) -> String {
        format!("{prefix}-{:016x}", self.stream.random::<u64>())
    }

    /// Items that differ only in their options count as the same.
    fn fresh(&mut self, generator: Generator, source: usize) -> Result<Sketch, GenerateError> {
        let mut dice = Dice {
            stream: &mut self.stream,
            cast: CASTS[source],
        };
        let is_new = |sketch: &Sketch| {
            let mut hasher = DefaultHasher::new();
            sketch.state.to_string().hash(&mut hasher);
            sketch
                .asks
                .iter()
                .for_each(|ask| ask.instructions.hash(&mut hasher));
            self.seen.insert(hasher.finish())
        };
        (0..MAX_ATTEMPTS)
            .map(|_| generator(&mut dice))
            .find(is_new)
            .ok_or(GenerateError::Exhausted)
    }

    /// The question as one to answer with yes or no, and whether that is yes.
    fn as_claim(&mut self, ask: &Ask) -> (String, bool) {
        if ask.is_yes_no() {
            return (ask.instructions.clone(), ask.answer == 0);
        }
        let yes = self.stream.random();
        let offset = if yes {
            0
        } else {
            self.stream.random_range(1..ask.options.len())
        };
        let claim = &ask.options[(ask.answer + offset) % ask.options.len()];
        (format!("{}\nIs the answer {claim}?", ask.instructions), yes)
    }
}

/// The `criteria` and `expected` of a question.
fn keyed(ask: &Ask) -> (Map<String, Value>, String) {
    let key = |place: usize| match place / LETTERS.len() {
        _ if ask.is_yes_no() => ask.options[place].to_lowercase(),
        0 => LETTERS[place].to_string(),
        lap => String::from_iter([LETTERS[lap - 1], LETTERS[place % LETTERS.len()]]),
    };
    let criteria = ask
        .options
        .iter()
        .enumerate()
        .map(|(place, text)| (key(place), json!(text)));
    (criteria.collect(), key(ask.answer))
}
