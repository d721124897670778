//! What a score needs of an item and of an answer. It holds none of the item's text.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use reax_protocol::{MAX_OPTIONS, MIN_OPTIONS};
use serde::{Deserialize, Serialize};

use crate::item::{Item, Question};
use crate::row::Class;
use crate::score::Usable;
use crate::taxonomy::{TaskType, V4Class};

const YES_OR_NO: [&str; 2] = ["yes", "no"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Shape {
    pub class: ShapeClass,
    pub questions: Vec<QuestionShape>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ShapeClass {
    V5(TaskType),
    V4(V4Class),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct QuestionShape {
    /// A stand-in for each option's key.
    pub keys: Vec<String>,
    pub expected: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idk: Option<usize>,
}

/// One answer to one question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mark {
    Unusable,
    /// The places of the likeliest options, which is all that counts for a v5 row.
    Top(Vec<usize>),
    /// For a v4 row, whose calibration counts too.
    Probabilities(Vec<f64>),
}

/// The stand-in of each key that the items of one draw expect. It is a number, since a hash of a key
/// could be guessed.
#[derive(Default)]
pub struct StandIns(BTreeMap<String, String>);

impl StandIns {
    fn of(&mut self, key: &str) -> String {
        let next = format!("m{}", self.0.len());
        self.0.entry(key.into()).or_insert(next).clone()
    }

    /// Takes the stand-ins that `shape` has for the keys of an opened item, unless they are taken.
    /// Gives whether each key now has its own.
    pub(super) fn learn(&mut self, item: &Item, shape: &Shape) -> bool {
        let mut questions = item.questions.iter().zip(&shape.questions);
        questions.all(|(question, shape)| {
            let key = question.expected_key().unwrap_or_default();
            if YES_OR_NO.contains(&key) || self.0.contains_key(key) {
                return true;
            }
            let stand_in = shape.keys.get(shape.expected);
            let is_free =
                |new: &&String| new.starts_with('m') && !self.0.values().any(|old| old == *new);
            let Some(stand_in) = stand_in.filter(is_free) else {
                return false;
            };
            self.0.insert(key.into(), stand_in.clone());
            true
        })
    }
}

impl Shape {
    pub fn of(item: &Item, class: &Class, stand_ins: &mut StandIns) -> Self {
        Self {
            class: match class {
                Class::V5(task) => ShapeClass::V5(TaskType::clone(task)),
                Class::V4(class) => ShapeClass::V4(*class),
            },
            questions: (item.questions.iter())
                .map(|question| QuestionShape::of(question, stand_ins))
                .collect(),
        }
    }

    pub fn is_scorable(&self) -> bool {
        let is_scorable = |question: &QuestionShape| {
            (MIN_OPTIONS..=MAX_OPTIONS).contains(&question.keys.len())
                && question.expected < question.keys.len()
        };
        !self.questions.is_empty() && self.questions.iter().all(is_scorable)
    }

    /// An item without text that is scored as the real one is.
    pub fn blank_item(&self) -> (Item, Class) {
        let question = |shape: &QuestionShape| Question {
            instructions: "".into(),
            options: shape.keys.iter().map(|key| (key, "")).collect(),
            idk: shape.idk,
            expected: Some(shape.expected),
            origin: None,
        };
        let item = Item {
            id: String::new(),
            questions: self.questions.iter().map(question).collect(),
            state: "".into(),
        };
        let class = match &self.class {
            ShapeClass::V5(task) => Class::V5(task.clone().into()),
            ShapeClass::V4(class) => Class::V4(*class),
        };
        (item, class)
    }
}

impl QuestionShape {
    /// A score reads three things from keys: which items expect the same one, which option is yes,
    /// and whether a key sorts before the expected one. The stand-ins keep just those.
    fn of(question: &Question, stand_ins: &mut StandIns) -> Self {
        let expected = question.expected_key().unwrap_or_default();
        let stand_in = |key: &str| match key.cmp(expected) {
            _ if YES_OR_NO.contains(&expected) && YES_OR_NO.contains(&key) => key.into(),
            Ordering::Less => "a".into(),
            Ordering::Equal => stand_ins.of(key),
            Ordering::Greater => "z".into(),
        };
        Self {
            keys: question.keys().map(stand_in).collect(),
            expected: question.expected.unwrap_or_default(),
            idk: question.idk,
        }
    }

    /// Equal probabilities on these options.
    pub fn choosing(&self, top: &[usize]) -> Vec<f64> {
        let share = 1.0 / top.len() as f64;
        (0..self.keys.len())
            .map(|place| if top.contains(&place) { share } else { 0.0 })
            .collect()
    }
}

impl Mark {
    /// One for each of the item's questions.
    pub fn all(item: &Item, class: &Class, answers: &[Option<Vec<f64>>]) -> Vec<Self> {
        let mark = |(index, question)| {
            let values = answers.get(index).and_then(Option::as_deref);
            let usable = values.and_then(|values| Usable::new(values, question));
            match (values.zip(usable), class) {
                (None, _) => Self::Unusable,
                (Some((_, usable)), Class::V5(_)) => Self::Top(usable.top().collect()),
                (Some((values, _)), Class::V4(_)) => Self::Probabilities(values.into()),
            }
        };
        item.questions.iter().enumerate().map(mark).collect()
    }

    /// An answer that is scored as the real one is.
    pub fn answer(&self, question: &QuestionShape) -> Option<Vec<f64>> {
        match self {
            Self::Unusable => None,
            Self::Top(top) => Some(question.choosing(top)),
            Self::Probabilities(values) => Some(values.clone()),
        }
    }
}
