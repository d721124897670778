//! Scores the answers that models gave to a draw.

use std::collections::BTreeMap;

use super::drawn::{Answers, Draw};
use crate::row::Class;
use crate::rules::Evaluation;
use crate::score::bootstrap::{self, Weights};
use crate::score::v4::{Ties, V4Marks};
use crate::score::v5::V5Marks;
use crate::score::{Answered, Gain, GapCheck, Pair, Score};
use crate::taxonomy::{Area, Category, Named, Part, Tier, V4Class};

/// In all of these, a question that has no usable answer is wrong.
impl Draw {
    pub fn score(&self, answers: &Answers) -> Score {
        let items = self.answered(answers, answers);
        match self.evaluation {
            Evaluation::V5 => v5_score(&V5Marks::new(&items, &self.scoring)),
            Evaluation::V4 => v4_score(&items),
        }
    }

    /// The difference of the totals, before any v4 penalty.
    pub fn gain(&self, entry: &Answers, reference: &Answers) -> Gain {
        let items = self.answered(entry, reference);
        if self.evaluation == Evaluation::V5 {
            return V5Marks::new(&items, &self.scoring).gain(&self.seed);
        }
        let marks = V4Marks::new(&items, Ties::FirstLabel, |_| true);
        let gain = |[weights]: &Weights<1>| {
            let [entry, reference] = v4_total(&marks, weights);
            entry - reference
        };
        bootstrap::estimate(
            [marks.items()],
            &self.scoring.rules,
            self.seed.stream("gain", b""),
            gain,
        )
    }

    /// The difference in each of [`Score::areas`].
    pub fn area_gains(&self, entry: &Answers, reference: &Answers) -> BTreeMap<String, Gain> {
        let items = self.answered(entry, reference);
        let rules = &self.scoring.rules;
        let estimate = |name: &str, size, scores: &dyn Fn(&[f64]) -> Pair| {
            let gain = |[weights]: &Weights<1>| {
                let [entry, reference] = scores(weights);
                entry - reference
            };
            let stream = self.seed.stream("area", name.as_bytes());
            (
                name.into(),
                bootstrap::estimate([size], rules, stream, gain),
            )
        };
        if self.evaluation == Evaluation::V4 {
            let of_category = |&category: &Category| {
                let marks = V4Marks::new(&items, Ties::FirstLabel, |v4| v4.category == category);
                estimate(category.name(), marks.items(), &|weights| {
                    v4_total(&marks, weights)
                })
            };
            return Category::ALL.iter().map(of_category).collect();
        }
        let marks = V5Marks::new(&items, &self.scoring);
        let [once, ..] = marks.once_each();
        let of_area = |(area, _): (Area, _)| {
            let scores = |weights: &[f64]| {
                marks
                    .t
                    .area_scores(weights)
                    .find(|&(scored, _)| scored == area)
                    .map_or([0.0; 2], |(_, scores)| scores)
            };
            estimate(area.name(), marks.t.items(), &scores)
        };
        marks.t.area_scores(&once).map(of_area).collect()
    }

    /// `None` under v4, and for a draw without public items.
    pub fn gap_check(&self, entry: &Answers, base: &Answers) -> Option<GapCheck> {
        if self.evaluation != Evaluation::V5 {
            return None;
        }
        V5Marks::new(&self.answered(entry, base), &self.scoring).gap_check(&self.seed)
    }

    /// The difference in v4 competence, which no change of temperature can make. Under v5 every
    /// question counts as a choice, and public items do not count.
    pub fn competence_gain(&self, entry: &Answers, reference: &Answers) -> Gain {
        let items = self.private_answered(entry, reference);
        let marks = match self.evaluation {
            Evaluation::V5 => V4Marks::as_choices(&items),
            Evaluation::V4 => V4Marks::new(&items, Ties::FirstLabel, |_| true),
        };
        let gain = |[weights]: &Weights<1>| {
            marks
                .score(weights)
                .map_or(0.0, |score| score.competence[0] - score.competence[1])
        };
        let stream = self.seed.stream("competence", b"");
        bootstrap::estimate([marks.items()], &self.scoring.rules, stream, gain)
    }

    /// How many questions have the right option on top. Under v5, public items do not count.
    pub fn top_hits(&self, answers: &Answers) -> usize {
        V4Marks::as_choices(&self.private_answered(answers, answers)).hits()
    }

    /// S on the other rows less S on the cross-author rows. `None` unless a v4 draw has both.
    pub fn v4_gap(&self, answers: &Answers) -> Option<Gain> {
        let items = self.answered(answers, answers);
        let [others, cross] = [false, true].map(|cross| {
            V4Marks::new(&items, Ties::FirstLabel, |v4| {
                (v4.tier == Tier::CrossAuthor) == cross
            })
        });
        let gap = |[of_others, of_cross]: &Weights<2>| {
            v4_total(&others, of_others)[0] - v4_total(&cross, of_cross)[0]
        };
        let sizes = [others.items(), cross.items()];
        let stream = self.seed.stream("v4 gap", b"");
        (!sizes.contains(&0)).then(|| bootstrap::estimate(sizes, &self.scoring.rules, stream, gap))
    }

    /// Miners can train on the public items.
    pub(crate) fn private_answered<'a>(
        &'a self,
        first: &'a Answers,
        second: &'a Answers,
    ) -> Vec<Answered<'a>> {
        let is_public = |class: &Class| match class {
            Class::V5(task_type) => task_type.part == Part::Public,
            // A v5 draw takes its public items from the v4 pool.
            Class::V4(_) => self.evaluation == Evaluation::V5,
        };
        let mut items = self.answered(first, second);
        items.retain(|answered| !is_public(answered.class));
        items
    }

    pub(super) fn answered<'a>(
        &'a self,
        first: &'a Answers,
        second: &'a Answers,
    ) -> Vec<Answered<'a>> {
        let mut rest = [first.as_slice(), second.as_slice()];
        let answered = self.items.iter().zip(&self.classes).map(|(item, class)| {
            let answers = rest.each_mut().map(|rest| {
                rest.split_off(..item.questions.len().min(rest.len()))
                    .unwrap_or_default()
            });
            Answered {
                item,
                class,
                answers,
            }
        });
        answered.collect()
    }
}

fn first([score, _]: Pair) -> f64 {
    score
}

fn v4_total(marks: &V4Marks, weights: &[f64]) -> Pair {
    marks
        .score(weights)
        .map(|score| score.total())
        .unwrap_or_default()
}

fn v5_score(marks: &V5Marks<'_>) -> Score {
    let weights = marks.once_each();
    let [t, n, ..] = &weights;
    let private = marks.private(t, n);
    Score {
        total: first(private.total),
        t_eq: private.t_eq.map(first),
        n_eq: private.n_eq.map(first),
        public: marks.public(&weights).map(first),
        areas: marks
            .t
            .area_scores(t)
            .map(|(area, s)| (area.name().into(), first(s)))
            .collect(),
        non_procedural: None,
    }
}

fn v4_score(items: &[Answered<'_>]) -> Score {
    let over = |keep: &dyn Fn(V4Class) -> bool| V4Marks::new(items, Ties::FirstLabel, keep).total();
    let categories: BTreeMap<_, _> = (Category::ALL.iter())
        .filter_map(|&category| {
            Some((
                category.name().into(),
                first(over(&|v4| v4.category == category)?),
            ))
        })
        .collect();
    Score {
        total: over(&|_| true).map_or(0.0, first),
        t_eq: None,
        n_eq: None,
        public: None,
        areas: categories,
        non_procedural: over(&|v4| v4.tier != Tier::ProcSealed).map(first),
    }
}
