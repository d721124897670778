//! The items of one draw, and the form of a model's answers to them.

use std::fmt;
use std::sync::Arc;

use crate::item::Item;
use crate::pool::ItemGroup;
use crate::row::Class;
use crate::rules::Evaluation;
use crate::score::Scoring;
use crate::seed::DrawSeed;

/// The probabilities for each prompt of [`Draw::items`], in order. `None` is a failed question.
pub type Answers = Vec<Option<Vec<f64>>>;

#[derive(Clone)]
pub struct Draw {
    pub(crate) evaluation: Evaluation,
    pub(crate) items: Vec<Item>,
    /// One for each item.
    pub(crate) classes: Vec<Class>,
    pub(crate) groups: Vec<ItemGroup>,
    pub(crate) scoring: Arc<Scoring>,
    pub(crate) seed: DrawSeed,
}

impl Draw {
    /// Capped, and sorted by id.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// One for each item. A draw that is made from a disclosure has none.
    pub fn groups(&self) -> &[ItemGroup] {
        &self.groups
    }
}

impl fmt::Debug for Draw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draw")
            .field("items", &self.items.len())
            .finish_non_exhaustive()
    }
}
