//! What both evaluations share: usable answers, tied maxima and weighted means.

use crate::item::{Item, Question};
use crate::row::Class;

/// How far the probabilities of a usable answer may sum from 1.
const SUM_TOLERANCE: f64 = 0.02;

/// One figure for the entry and one for the model that it is compared with.
pub(crate) type Pair = [f64; 2];

pub(super) fn each(of_model: impl FnMut(usize) -> f64) -> Pair {
    std::array::from_fn(of_model)
}

/// An item with both models' answers to its questions.
#[derive(Clone, Copy)]
pub(crate) struct Answered<'a> {
    pub item: &'a Item,
    pub class: &'a Class,
    pub answers: [&'a [Option<Vec<f64>>]; 2],
}

impl<'a> Answered<'a> {
    /// Whether the model's answers to all of the questions are usable.
    pub fn is_usable(&self, model: usize) -> bool {
        self.questions()
            .all(|(_, answers)| answers[model].is_some())
    }

    /// Each question with the two models' usable answers.
    pub fn questions(&self) -> impl Iterator<Item = (&'a Question, [Option<Usable<'a>>; 2])> {
        let answers = self.answers;
        self.item
            .questions
            .iter()
            .enumerate()
            .map(move |(index, question)| {
                (
                    question,
                    answers.map(|of| Usable::new(of.get(index)?.as_deref()?, question)),
                )
            })
    }
}

/// Probabilities, one for each option, that sum to about 1.
#[derive(Clone, Copy)]
pub(crate) struct Usable<'a> {
    values: &'a [f64],
    sum: f64,
}

impl<'a> Usable<'a> {
    pub fn new(values: &'a [f64], question: &Question) -> Option<Self> {
        let sum: f64 = values.iter().sum();
        let usable = values.len() == question.option_count()
            && values.iter().all(|value| (0.0..=1.0).contains(value))
            && (sum - 1.0).abs() <= SUM_TOLERANCE;
        usable.then_some(Self { values, sum })
    }

    pub fn probabilities(self) -> impl Iterator<Item = f64> {
        self.values.iter().map(move |value| value / self.sum)
    }

    /// The places of the options tied exactly at the maximum.
    pub fn top(self) -> impl Iterator<Item = usize> {
        let max = self.probabilities().fold(0.0, f64::max);
        self.probabilities()
            .enumerate()
            .filter(move |(_, p)| *p == max)
            .map(|(place, _)| place)
    }
}

/// The top options share a mass of 1. An unusable answer has no mass anywhere.
pub(super) fn mass_on(place: Option<usize>, answer: Option<Usable<'_>>) -> f64 {
    match answer {
        Some(answer) if answer.top().any(|top| Some(top) == place) => {
            1.0 / answer.top().count() as f64
        }
        _ => 0.0,
    }
}

/// The share of all questions that each model gets right, with no weights and no baseline.
pub(crate) fn accuracy<'a>(items: impl Iterator<Item = &'a Answered<'a>>) -> Pair {
    let marks = items
        .flat_map(Answered::questions)
        .map(|(question, answers)| {
            (
                answers.map(|answer| mass_on(question.expected, answer)),
                1.0,
            )
        });
    Mean::of(marks).unwrap_or_default()
}

/// How much of the way from `baseline` to 1 the share `merit` goes, in points from 0 to 100.
pub(super) fn above_baseline(merit: f64, baseline: f64) -> f64 {
    if baseline >= 1.0 - 1e-12 {
        return 0.0;
    }
    (100.0 * (merit - baseline) / (1.0 - baseline)).clamp(0.0, 100.0)
}

/// The running sums of a weighted mean.
#[derive(Clone, Copy, Default)]
pub(super) struct Mean {
    sum: Pair,
    pub weight: f64,
}

impl Mean {
    pub fn add(&mut self, value: Pair, weight: f64) {
        self.sum = [
            self.sum[0] + weight * value[0],
            self.sum[1] + weight * value[1],
        ];
        self.weight += weight;
    }

    /// `None` while nothing has weight.
    pub fn get(self) -> Option<Pair> {
        (self.weight > 0.0).then(|| self.sum.map(|sum| sum / self.weight))
    }

    pub fn of(terms: impl IntoIterator<Item = (Pair, f64)>) -> Option<Pair> {
        let mut mean = Self::default();
        terms
            .into_iter()
            .for_each(|(value, weight)| mean.add(value, weight));
        mean.get()
    }
}
