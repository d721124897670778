//! What each family of engine items makes, and the helpers that the families share.

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use reax_protocol::engine::{Decision, Question};
use serde_json::Value;

use crate::seed::Stream;

/// The chance that an option has no description, where a family allows that.
const BARE_OPTION: f64 = 0.2;

/// A state, and questions that can be asked about it.
pub struct Scene {
    pub state: Value,
    pub image: Option<String>,
    pub asked: Question,
    /// Of another type, or with other options.
    pub other: Question,
}

pub type Family = fn(&mut Stream) -> Scene;

impl Scene {
    pub fn decision(self) -> Decision {
        Decision {
            state: self.state,
            question: self.asked,
            image: self.image,
        }
    }
}

pub fn pick<T: Copy>(stream: &mut Stream, choices: &[T]) -> T {
    choices[stream.random_range(0..choices.len())]
}

/// The `fitting` option among some of the others, in random order.
pub fn choice(
    stream: &mut Stream,
    instructions: &str,
    options: &[(impl AsRef<str>, impl AsRef<str>)],
    fitting: usize,
    bare: bool,
) -> Question {
    let others: Vec<usize> = (0..options.len())
        .filter(|&other| other != fitting)
        .collect();
    let count = stream.random_range(1..options.len());
    let mut shown: Vec<usize> = others.choose_multiple(stream, count).copied().collect();
    shown.push(fitting);
    shown.shuffle(stream);
    let option = |index: usize| {
        let (key, description) = &options[index];
        let described = !(bare && stream.random_bool(BARE_OPTION));
        (
            key.as_ref().to_owned(),
            described.then(|| description.as_ref()).into(),
        )
    };
    let criteria = shown.into_iter().map(option).collect();
    Question::Choice {
        instructions: instructions.into(),
        criteria,
    }
}

pub fn yes_or_no(instructions: impl Into<String>) -> Question {
    Question::Noul {
        instructions: instructions.into(),
        criteria: None,
    }
}
