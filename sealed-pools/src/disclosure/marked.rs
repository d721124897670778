//! Every leaf of some runs on one draw: their roots, and the scores that follow from them.

use std::collections::BTreeMap;
use std::sync::Arc;

use reax_protocol::fingerprint::Sha256;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::seals::{answers_seal, item_seal};
use super::shape::{Mark, Shape, ShapeClass, StandIns};
use crate::draw::{Answers, Draw};
use crate::item::Item;
use crate::pool::tree::{self, Tree};
use crate::row::Class;
use crate::rules::{DrawRules, Evaluation, ScoreRules};
use crate::score::Scoring;
use crate::score::panel::Panel;
use crate::seed::DrawSeed;
use crate::taxonomy::{AreaWeights, Part};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MarkedDraw {
    scale: Scale,
    /// Sorted by seal, so that their order says nothing of their ids.
    pub(super) items: Vec<MarkedItem>,
}

/// The pool's own part in a score. It is a leaf of each run's tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Scale {
    area_weights: AreaWeights,
    panel: Option<Panel>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MarkedItem {
    pub seal: Sha256,
    pub shape: Shape,
    pub runs: Vec<RunMarks>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RunMarks {
    seal: Sha256,
    pub marks: Vec<Mark>,
}

/// Why no real draw could have given these marks.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("its items are not in the order of their seals, or one is repeated")]
    Order,
    #[error("an item cannot be scored, or lacks a mark")]
    Item,
    #[error("the items of one task type differ in part, area or weight")]
    TaskType,
    #[error("it has other numbers of items than the rules ask for")]
    Quotas,
}

/// One item of a draw, with each run's answers to its questions.
pub(super) struct Served<'a> {
    pub item: &'a Item,
    pub class: &'a Class,
    pub salt: Sha256,
    pub runs: Vec<Answers>,
}

impl Served<'_> {
    pub fn marked(&self, stand_ins: &mut StandIns) -> MarkedItem {
        let run = |answers: &Answers| RunMarks {
            seal: answers_seal(&self.salt, answers),
            marks: Mark::all(self.item, self.class, answers),
        };
        MarkedItem {
            seal: item_seal(&self.salt, self.item),
            shape: Shape::of(self.item, self.class, stand_ins),
            runs: self.runs.iter().map(run).collect(),
        }
    }
}

impl Draw {
    pub fn marked(&self, runs: &[&Answers]) -> MarkedDraw {
        let mut served: Vec<_> = self.served(runs).collect();
        served.sort_by_cached_key(|served| item_seal(&served.salt, served.item));
        let stand_ins = &mut StandIns::default();
        let items = served.iter().map(|item| item.marked(stand_ins)).collect();
        let scale = Scale {
            area_weights: self.scoring.area_weights,
            panel: self.scoring.panel.clone(),
        };
        MarkedDraw { scale, items }
    }

    pub(super) fn served<'a>(&'a self, runs: &[&'a Answers]) -> impl Iterator<Item = Served<'a>> {
        let mut rests: Vec<_> = runs.iter().map(|answers| answers.iter()).collect();
        let items = self.items.iter().zip(&self.classes);
        items.map(move |(item, class)| Served {
            item,
            class,
            salt: Sha256(self.seed.salt(&item.id)),
            runs: (rests.iter_mut())
                .map(|rest| rest.take(item.questions.len()).cloned().collect())
                .collect(),
        })
    }
}

impl MarkedDraw {
    /// Call it before anything else on marks that came from outside.
    pub fn validate(
        &self,
        runs: usize,
        evaluation: Evaluation,
        quotas: &DrawRules,
    ) -> Result<(), Malformed> {
        let is_whole = |item: &MarkedItem| {
            let questions = item.shape.questions.len();
            item.shape.is_scorable()
                && item.runs.len() == runs
                && item.runs.iter().all(|run| run.marks.len() == questions)
        };
        if !self.items.is_sorted_by(|one, next| one.seal < next.seal) {
            return Err(Malformed::Order);
        } else if !self.items.iter().all(is_whole) {
            return Err(Malformed::Item);
        }
        let mut types = BTreeMap::new();
        let [mut t_items, mut n_items, mut others] = [0; 3];
        for item in &self.items {
            match &item.shape.class {
                ShapeClass::V5(task) if *types.entry(&task.name).or_insert(task) != task => {
                    return Err(Malformed::TaskType);
                }
                ShapeClass::V5(task) if task.part == Part::T => t_items += 1,
                ShapeClass::V5(task) if task.part == Part::N => n_items += 1,
                ShapeClass::V5(_) | ShapeClass::V4(_) => others += 1,
            }
        }
        let fits = match evaluation {
            Evaluation::V5 => {
                [t_items, n_items, others] == [quotas.t_items, quotas.n_items, quotas.public_items]
            }
            Evaluation::V4 => types.is_empty(),
        };
        fits.then_some(()).ok_or(Malformed::Quotas)
    }

    pub fn item_count(&self) -> usize {
        self.items.len()
    }

    /// `run` is a place among the runs that it was made of.
    pub fn root(&self, run: usize) -> Sha256 {
        let leaf = |item: &MarkedItem| {
            let text = json!([item.shape, item.runs.get(run)]).to_string();
            tree::leaf(&item.seal.0, &text)
        };
        let scale = tree::leaf(&[0; 32], &json!(self.scale).to_string());
        Sha256(Tree::new(self.items.iter().map(leaf).chain([scale]).collect()).root())
    }

    /// A draw without text, on which [`Self::answers`] score as the real ones did. Its bootstrap has
    /// other resamples, so a standard error is only close.
    pub fn blank_draw(&self, evaluation: Evaluation, rules: &ScoreRules) -> Draw {
        let (items, classes) = (self.items.iter())
            .map(|item| item.shape.blank_item())
            .unzip();
        Draw {
            groups: Vec::new(),
            evaluation,
            items,
            classes,
            scoring: Arc::new(Scoring {
                area_weights: self.scale.area_weights,
                panel: self.scale.panel.clone(),
                ..Scoring::new(rules.clone())
            }),
            seed: DrawSeed::from_number(0),
        }
    }

    pub fn answers(&self, run: usize) -> Answers {
        let of_items = self.items.iter().map(|item| item.answers(run));
        of_items.flatten().collect()
    }
}

impl MarkedItem {
    pub fn answers(&self, run: usize) -> Answers {
        let marks = self.runs.get(run).into_iter().flat_map(|run| &run.marks);
        (marks.zip(&self.shape.questions))
            .map(|(mark, question)| mark.answer(question))
            .collect()
    }
}
