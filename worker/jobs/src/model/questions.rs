//! Questions for the runner, and its answers.

use reax_protocol::Prompt;
use reax_protocol::answer::{QuestionFailure, Summary};
use reax_protocol::device::Card;
use sealed_pools::{Answers, Item};
use serde::Serialize;
use sha2::{Digest, Sha256};

/// The questions of some items, in order, and the input that asks the ones that can be asked.
#[derive(Clone)]
pub struct Questions {
    /// Each question's option count; `None` where it has too few or too many to be asked.
    pub(crate) options: Vec<Option<usize>>,
    pub(crate) input: Vec<u8>,
    pub(crate) is_public: bool,
}

impl Questions {
    pub fn of(items: &[Item]) -> Self {
        Self::new(
            items
                .iter()
                .flat_map(Item::prompts)
                .map(Result::ok)
                .collect(),
        )
    }

    pub fn new(prompts: Vec<Option<Prompt>>) -> Self {
        let options = prompts
            .iter()
            .map(|prompt| Some(prompt.as_ref()?.options))
            .collect();
        Self {
            options,
            input: json_lines(prompts.iter().flatten()),
            is_public: false,
        }
    }

    /// Questions that are no secret, so that a run on them may say why it fails.
    pub fn public(prompts: Vec<Option<Prompt>>) -> Self {
        Self {
            is_public: true,
            ..Self::new(prompts)
        }
    }

    /// What the runner is sent: one prompt a line.
    pub fn input(&self) -> &[u8] {
        &self.input
    }

    pub fn asked(&self) -> usize {
        self.options.iter().flatten().count()
    }

    pub fn sha256(&self) -> String {
        hex::encode(Sha256::digest(&self.input))
    }
}

pub type Answer = Result<Vec<f64>, QuestionFailure>;

pub struct Answered {
    /// One for each question.
    pub answers: Vec<Answer>,
    pub summary: Summary,
    /// Where a cluster has run it.
    pub node: Option<String>,
    pub card: Option<Card>,
}

impl Answered {
    pub fn into_answers(self) -> Answers {
        self.answers.into_iter().map(Result::ok).collect()
    }
}

/// The largest difference of any one probability; 1 where only one side has an answer.
pub fn largest_difference(first: &Answers, second: &Answers) -> f64 {
    let of_question = |pair: (&Option<Vec<f64>>, &Option<Vec<f64>>)| match pair {
        (Some(a), Some(b)) => a
            .iter()
            .zip(b)
            .map(|(a, b)| (a - b).abs())
            .fold(0.0, f64::max),
        (a, b) => f64::from(a.is_some() != b.is_some()),
    };
    first
        .iter()
        .zip(second)
        .map(of_question)
        .fold(0.0, f64::max)
}

pub fn json_lines<'a, T: Serialize + 'a>(values: impl IntoIterator<Item = &'a T>) -> Vec<u8> {
    let lines = values
        .into_iter()
        .map(|value| format!("{}\n", serde_json::json!(value)));
    lines.collect::<String>().into_bytes()
}
