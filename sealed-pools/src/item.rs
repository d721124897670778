//! An item as models and scores see it, whichever row format it came from.

use std::fmt;

use indexmap::IndexMap;
use reax_protocol::Prompt;
use reax_protocol::prompt::OptionCountError;
use serde_json::json;

#[derive(Clone, PartialEq)]
pub struct Item {
    pub id: String,
    pub questions: Vec<Question>,
    /// Already encoded for the prompt.
    pub(crate) state: Box<str>,
}

#[derive(Clone, PartialEq)]
pub struct Question {
    pub(crate) instructions: Box<str>,
    pub(crate) options: Options,
    /// Where "I don't know" is offered.
    pub(crate) idk: Option<usize>,
    pub(crate) expected: Option<usize>,
    /// For a capped question, the place that each option had before.
    pub(crate) origin: Option<Box<[usize]>>,
}

impl Item {
    /// One prompt for each question.
    pub fn prompts(&self) -> Vec<Result<Prompt, OptionCountError>> {
        let prompt = |question: &Question| {
            let texts = question.options.iter().map(|(_, text)| text);
            Prompt::new(&self.state, &question.instructions, texts)
        };
        self.questions.iter().map(prompt).collect()
    }

    /// The `{"id", "probs"}` line for the offline scorer, keyed by this item's own keys.
    ///
    /// `answers` belong to the questions of `served`, this item after capping. Options that were not
    /// served get 0. A failed question gets an empty map, which leaves the others usable.
    pub fn response_line(&self, served: &Item, answers: &[Option<Vec<f64>>]) -> String {
        let maps: Vec<_> = (self.questions.iter().enumerate())
            .map(|(index, question)| {
                let answer = answers.get(index)?.as_deref()?;
                question.keyed(served.questions.get(index)?, answer)
            })
            .map(Option::unwrap_or_default)
            .collect();
        let probs = match maps.as_slice() {
            [only] => json!(only),
            several => json!(several),
        };
        json!({ "id": self.id, "probs": probs }).to_string()
    }
}

impl Question {
    /// How many options there are, "I don't know" included.
    pub fn option_count(&self) -> usize {
        self.options.len()
    }

    /// The place of the right option, if the row gives one.
    pub fn expected(&self) -> Option<usize> {
        self.expected
    }

    pub(crate) fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.options.iter().map(|(key, _)| key)
    }

    pub(crate) fn expected_key(&self) -> Option<&str> {
        self.keys().nth(self.expected?)
    }

    pub(crate) fn place_of(&self, key: &str) -> Option<usize> {
        self.keys().position(|candidate| candidate == key)
    }

    fn keyed(&self, served: &Question, answer: &[f64]) -> Option<IndexMap<&str, f64>> {
        if answer.len() != served.option_count() {
            return None;
        }
        let mut map: IndexMap<_, _> = self.keys().map(|key| (key, 0.0)).collect();
        for (place, probability) in answer.iter().enumerate() {
            let place = served
                .origin
                .as_ref()
                .map_or(Some(&place), |origin| origin.get(place))?;
            *map.get_index_mut(*place)?.1 = *probability;
        }
        Some(map)
    }
}

impl fmt::Debug for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Item")
            .field("questions", &self.questions)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Question")
            .field("options", &self.option_count())
            .finish_non_exhaustive()
    }
}

/// Keys and texts in one buffer: a large pool has millions, mostly shorter than a `String` header.
#[derive(Clone, PartialEq)]
pub(crate) struct Options {
    buffer: Box<str>,
    /// 0, then where each key and each text ends.
    bounds: Box<[usize]>,
}

impl Options {
    pub fn len(&self) -> usize {
        self.bounds.len() / 2
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        (self.bounds.windows(3).step_by(2)).map(|ends| {
            (
                &self.buffer[ends[0]..ends[1]],
                &self.buffer[ends[1]..ends[2]],
            )
        })
    }
}

impl<K: AsRef<str>, T: AsRef<str>> FromIterator<(K, T)> for Options {
    fn from_iter<I: IntoIterator<Item = (K, T)>>(options: I) -> Self {
        let mut buffer = String::new();
        let mut bounds = vec![0];
        for (key, text) in options {
            for piece in [key.as_ref(), text.as_ref()] {
                buffer.push_str(piece);
                bounds.push(buffer.len());
            }
        }
        Self {
            buffer: buffer.into(),
            bounds: bounds.into(),
        }
    }
}
