//! What the seals of one item hide.

use std::collections::BTreeMap;

use reax_protocol::fingerprint::Sha256;
use serde::{Deserialize, Serialize};

use super::marked::{MarkedDraw, Served};
use super::seals::item_seal;
use super::shape::{ShapeClass, StandIns};
use crate::draw::{Answers, Draw};
use crate::fields::Fields;
use crate::item::Item;
use crate::jsonl::Problem;
use crate::row::{self, AnswerKey, Class, Row};

/// With the item's row, it gives the item's leaves.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Opening {
    salt: Sha256,
    /// For each question that has too many options, the places of those that were served.
    served: Vec<Option<Box<[usize]>>>,
    /// One for each run.
    pub answers: Vec<Answers>,
}

#[derive(Debug, thiserror::Error)]
pub enum Mismatch {
    #[error("its row cannot be read: {0}")]
    Row(String),
    #[error("its row is not the item that was sealed")]
    Item,
    #[error("its row has another type or answer key than the marks say")]
    Shape,
    #[error("its answers are not the sealed ones, or do not give its marks")]
    Marks,
}

impl Draw {
    /// The id and the opening of each item at these places of `marked`, which was made of `runs`.
    pub fn open(
        &self,
        runs: &[&Answers],
        marked: &MarkedDraw,
        places: &[usize],
    ) -> Vec<(String, Opening)> {
        let mut by_seal: BTreeMap<_, _> = (self.served(runs))
            .map(|served| (item_seal(&served.salt, served.item), served))
            .collect();
        let open = |&place: &usize| {
            let served = by_seal.remove(&marked.items.get(place)?.seal)?;
            let questions = served.item.questions.iter();
            let opening = Opening {
                salt: served.salt,
                served: questions.map(|question| question.origin.clone()).collect(),
                answers: served.runs,
            };
            Some((served.item.id.clone(), opening))
        };
        places.iter().filter_map(open).collect()
    }
}

impl MarkedDraw {
    /// The item as it was served, if `row` and `opening` give just what is marked at this place.
    /// `stand_ins` are those of the draw's items that were opened before.
    pub fn check(
        &self,
        place: usize,
        row: &str,
        opening: &Opening,
        stand_ins: &mut StandIns,
    ) -> Result<Item, Mismatch> {
        let marked = self.items.get(place).ok_or(Mismatch::Item)?;
        let Row { mut item, class } = read_row(row, &marked.shape.class)
            .map_err(|problem| Mismatch::Row(problem.to_string()))?;
        let questions =
            item.questions.iter().enumerate().map(|(index, question)| {
                question.served_with(opening.served.get(index)?.as_deref())
            });
        item.questions = questions.collect::<Option<_>>().ok_or(Mismatch::Item)?;
        let served = Served {
            item: &item,
            class: &class,
            salt: opening.salt,
            runs: opening.answers.clone(),
        };
        let has_stand_ins = stand_ins.learn(&item, &marked.shape);
        let found = served.marked(stand_ins);
        let is_whole = |answers: &Answers| answers.len() == item.questions.len();
        if found.seal != marked.seal {
            Err(Mismatch::Item)
        } else if !has_stand_ins || found.shape != marked.shape {
            Err(Mismatch::Shape)
        } else if found.runs != marked.runs || !opening.answers.iter().all(is_whole) {
            Err(Mismatch::Marks)
        } else {
            Ok(item)
        }
    }
}

fn read_row(text: &str, class: &ShapeClass) -> Result<Row, Problem> {
    let fields = Fields::parse(text)?;
    match class {
        ShapeClass::V4(_) => row::v4_row(&fields),
        ShapeClass::V5(_) => Ok(Row {
            item: row::v5_item(&fields, AnswerKey::Required)?,
            class: Class::V5(row::task_type(&fields)?.into()),
        }),
    }
}
