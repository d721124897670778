//! The v4 score: competence and calibration, each averaged over the question types present.

use super::bootstrap;
use super::marks::{Answered, Mean, Pair, Usable, above_baseline, each, mass_on};
use crate::item::Question;
use crate::taxonomy::{Kind, Named, V4Class};

const COMPETENCE_WEIGHT: f64 = 0.75;
/// A yes/no answer counts only if p(yes) is at least the first or at most the second.
const SURE_YES: f64 = 0.8;
const SURE_NO: f64 = 0.2;

/// Who wins when a choice has several top options.
#[derive(Clone, Copy)]
pub(crate) enum Ties {
    /// The first label in sorted order, as in v4.
    FirstLabel,
    /// Each gets an equal share, as for v5's public items.
    Shared,
}

pub(crate) struct V4Marks(Vec<Mark>);

/// All three competence formulas, and calibration, are `1 - mean loss / mean blind loss`.
struct Mark {
    kind: Kind,
    error: Loss,
    brier: Loss,
}

#[derive(Clone, Copy, Default)]
struct Loss {
    of_models: Pair,
    /// The loss of a guess.
    blind: f64,
}

pub(crate) struct V4Score {
    pub competence: Pair,
    pub calibration: Pair,
}

impl V4Score {
    pub fn total(&self) -> Pair {
        each(|m| {
            COMPETENCE_WEIGHT * self.competence[m] + (1.0 - COMPETENCE_WEIGHT) * self.calibration[m]
        })
    }
}

impl V4Marks {
    /// Marks the v4 rows whose class `keep` accepts.
    pub fn new(items: &[Answered<'_>], ties: Ties, keep: impl Fn(V4Class) -> bool) -> Self {
        let mark = |item: &Answered<'_>| {
            let kind = item.class.v4().filter(|class| keep(*class))?.kind;
            let (question, answers) = item.questions().next()?;
            let gold = question.expected?;
            let error = match kind {
                Kind::Choice => choice_error(question, answers, ties),
                Kind::Noul => yes_no_error(question, answers),
                Kind::Score => level_error(question, gold, answers),
            };
            Some(Mark {
                kind,
                error,
                brier: brier(question, gold, answers),
            })
        };
        let mut marks: Vec<_> = items.iter().filter_map(mark).collect();
        marks.sort_by_key(|mark| mark.kind);
        Self(marks)
    }

    /// Marks each question of any row as a choice of its own.
    pub fn as_choices(items: &[Answered<'_>]) -> Self {
        let questions = items.iter().flat_map(Answered::questions);
        let marks = questions.filter_map(|(question, answers)| {
            let error = choice_error(question, answers, Ties::FirstLabel);
            Some(Mark {
                kind: Kind::Choice,
                error,
                brier: brier(question, question.expected?, answers),
            })
        });
        Self(marks.collect())
    }

    /// The first model's answers that have no error.
    pub fn hits(&self) -> usize {
        self.0
            .iter()
            .filter(|mark| mark.error.of_models[0] == 0.0)
            .count()
    }

    pub fn items(&self) -> usize {
        self.0.len()
    }

    /// S over the items as they were drawn, or `None` if there are none.
    pub fn total(&self) -> Option<Pair> {
        let [weights] = bootstrap::once_each([self.items()]);
        self.score(&weights).map(|score| score.total())
    }

    pub fn score(&self, weights: &[f64]) -> Option<V4Score> {
        let mut sums = [[Loss::default(); 2]; Kind::ALL.len()];
        for (mark, &weight) in self.0.iter().zip(weights) {
            let [error, brier] = &mut sums[mark.kind as usize];
            error.add(mark.error, weight);
            brier.add(mark.brier, weight);
        }
        let present = || sums.iter().filter(|[error, _]| error.blind > 0.0);
        Some(V4Score {
            competence: Mean::of(present().map(|[error, _]| (error.points(), 1.0)))?,
            calibration: Mean::of(present().map(|[_, brier]| (brier.points(), 1.0)))?,
        })
    }
}

impl Loss {
    fn add(&mut self, other: Loss, weight: f64) {
        let [a, b] = self.of_models;
        let [c, d] = other.of_models;
        self.of_models = [a + weight * c, b + weight * d];
        self.blind += weight * other.blind;
    }

    fn points(self) -> Pair {
        self.of_models
            .map(|loss| above_baseline(1.0 - loss / self.blind, 0.0))
    }
}

type Both<'a> = [Option<Usable<'a>>; 2];

fn miss_by_chance(question: &Question) -> f64 {
    1.0 - 1.0 / question.option_count() as f64
}

fn choice_error(question: &Question, answers: Both<'_>, ties: Ties) -> Loss {
    let credit = |answer: Option<Usable<'_>>| match ties {
        Ties::Shared => mass_on(question.expected, answer),
        Ties::FirstLabel => {
            let key = |place: &usize| question.keys().nth(*place);
            f64::from(answer.and_then(|answer| answer.top().min_by_key(key)) == question.expected)
        }
    };
    Loss {
        of_models: answers.map(|answer| 1.0 - credit(answer)),
        blind: miss_by_chance(question),
    }
}

fn yes_no_error(question: &Question, answers: Both<'_>) -> Loss {
    let gold_yes = question.expected_key() == Some("yes");
    let right = |answer: Option<Usable<'_>>| {
        let yes = answer.and_then(|answer| answer.probabilities().last());
        yes.is_some_and(|yes| {
            if gold_yes {
                yes >= SURE_YES
            } else {
                yes <= SURE_NO
            }
        })
    };
    Loss {
        of_models: answers.map(|answer| f64::from(!right(answer))),
        blind: 0.5,
    }
}

fn level_error(question: &Question, gold: usize, answers: Both<'_>) -> Loss {
    let levels = question.option_count() as f64;
    let distance = |level: f64| (level - gold as f64).abs() / (levels - 1.0);
    let error = |answer: Option<Usable<'_>>| match answer {
        Some(answer) => distance(
            answer
                .probabilities()
                .enumerate()
                .map(|(level, p)| level as f64 * p)
                .sum(),
        ),
        None => distance(0.0).max(distance(levels - 1.0)),
    };
    let all_levels: f64 = (0..question.option_count())
        .map(|level| distance(level as f64))
        .sum();
    Loss {
        of_models: answers.map(error),
        blind: all_levels / levels,
    }
}

fn brier(question: &Question, gold: usize, answers: Both<'_>) -> Loss {
    let blind = miss_by_chance(question);
    let squared_error = |answer: Usable<'_>| {
        let misses = answer.probabilities().enumerate();
        misses
            .map(|(place, p)| (p - f64::from(place == gold)).powi(2))
            .sum()
    };
    Loss {
        of_models: answers.map(|answer| answer.map_or(blind, squared_error)),
        blind,
    }
}
