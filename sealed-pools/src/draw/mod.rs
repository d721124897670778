//! Draws: which items of a pool one group of models answers.

mod quota;
mod runway;
mod v4;
mod v5;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

pub use runway::{Runway, TypeRunway};

use crate::item::Item;
use crate::pool::Pool;
use crate::row::{Class, Row};
use crate::rules::{DrawRules, Evaluation};
use crate::score::Scoring;
use crate::seed::DrawSeed;

/// By item id. An item that was never drawn needs no entry.
pub type Usage = HashMap<String, ItemUse>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ItemUse {
    pub count: u32,
    pub last_unix_s: i64,
}

/// The probabilities for each prompt of [`Draw::items`], in order. `None` is a failed question.
pub type Answers = Vec<Option<Vec<f64>>>;

#[derive(Clone)]
pub struct Draw {
    pub(crate) evaluation: Evaluation,
    pub(crate) items: Vec<Item>,
    /// One for each item.
    pub(crate) classes: Vec<Class>,
    pub(crate) scoring: Arc<Scoring>,
    pub(crate) seed: DrawSeed,
}

/// Why no legal draw exists. Safe to log: no variant holds an item's id or text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DrawError {
    #[error(
        "task type {task_type:?} can supply {available} of the {needed} items that a draw needs"
    )]
    ShortType {
        task_type: String,
        needed: usize,
        available: usize,
    },
    #[error(
        "task type {task_type:?} can supply {available} of the {needed} items that a draw needs \
         within `max_source_share`; add other sources or raise the share"
    )]
    FewSources {
        task_type: String,
        needed: usize,
        available: usize,
    },
    #[error("the public tiers can supply {available} of the {needed} items that a draw needs")]
    ShortPublic { needed: usize, available: usize },
    #[error("category {category} can supply {available} of the {needed} items that a draw needs")]
    ShortCategory {
        category: &'static str,
        needed: usize,
        available: usize,
    },
    #[error("area {0} has a weight but no task type in part T")]
    EmptyArea(&'static str),
    #[error(
        "{group} gets {quota} items, too few for {types} task types at `min_per_type` {minimum}"
    )]
    BelowMinimum {
        group: String,
        quota: usize,
        types: usize,
        minimum: usize,
    },
    #[error("a score needs at least 2 items of part {0}")]
    ThinPart(&'static str),
    #[error("{0} of the draw's items are no longer in the pool")]
    ItemsGone(usize),
    #[error("a stored draw must list at least one item, and none twice")]
    MalformedIds,
    #[error("draw rules: {0}")]
    Rules(String),
}

impl Pool {
    /// The caller records one use of each drawn item.
    pub fn draw(
        &self,
        rules: &DrawRules,
        usage: &Usage,
        exclude: &HashSet<String>,
        now_unix_s: i64,
        seed: DrawSeed,
    ) -> Result<Draw, DrawError> {
        rules.validate().map_err(DrawError::Rules)?;
        let eligibility = Eligibility {
            rules,
            usage,
            exclude,
            now_unix_s,
        };
        let mut stream = seed.stream("select", b"");
        let rows = match self.evaluation {
            Evaluation::V5 => v5::select(self, &eligibility, &mut stream)?,
            Evaluation::V4 => v4::select(&self.v4_rows, &eligibility, &mut stream)?,
        };
        Ok(self.assemble(rows, seed))
    }

    /// The draw that [`Pool::draw`] made with this seed, from the ids of its items in any order.
    pub fn rebuild(&self, item_ids: &[String], seed: DrawSeed) -> Result<Draw, DrawError> {
        if item_ids.is_empty() || item_ids.iter().collect::<HashSet<_>>().len() < item_ids.len() {
            return Err(DrawError::MalformedIds);
        }
        let rows: Vec<_> = item_ids.iter().filter_map(|id| self.find(id)).collect();
        if rows.len() < item_ids.len() {
            return Err(DrawError::ItemsGone(item_ids.len() - rows.len()));
        }
        Ok(self.assemble(rows, seed))
    }

    fn assemble(&self, mut rows: Vec<&Row>, seed: DrawSeed) -> Draw {
        rows.sort_unstable_by_key(|row| &row.item.id);
        Draw {
            evaluation: self.evaluation,
            items: rows.iter().map(|row| row.item.capped(&seed)).collect(),
            classes: rows.iter().map(|row| row.class.clone()).collect(),
            scoring: self.scoring.clone(),
            seed,
        }
    }
}

impl Draw {
    /// Capped, and sorted by id.
    pub fn items(&self) -> &[Item] {
        &self.items
    }
}

impl fmt::Debug for Draw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draw")
            .field("items", &self.items.len())
            .finish_non_exhaustive()
    }
}

struct Eligibility<'a> {
    rules: &'a DrawRules,
    usage: &'a Usage,
    exclude: &'a HashSet<String>,
    now_unix_s: i64,
}

impl Eligibility<'_> {
    /// How often the row was used, if it may be drawn now.
    fn uses(&self, row: &Row) -> Option<u32> {
        let used = self.usage.get(&row.item.id).copied().unwrap_or_default();
        let resting = self.rules.reuse_cooldown_s.is_some_and(|cooldown_s| {
            used.count > 0 && self.now_unix_s < used.last_unix_s.saturating_add_unsigned(cooldown_s)
        });
        let eligible = used.count < use_limit(row, self.rules)
            && !resting
            && !self.exclude.contains(&row.item.id);
        eligible.then_some(used.count)
    }
}

pub(crate) fn use_limit(row: &Row, rules: &DrawRules) -> u32 {
    match row.class {
        Class::V5(_) => rules.v5_use_limit,
        Class::V4(_) => rules.v4_use_limit,
    }
}
