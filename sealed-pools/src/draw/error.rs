//! Why a pool cannot supply a draw.

use crate::rules::OutOfRange;

/// Safe to log: no variant holds an item's id or text.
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
    #[error(
        "task type {task_type:?} can supply {available} of the {needed} items that a draw needs, \
         since a whole draw takes one item of a passage or a `group`; add items with other passages"
    )]
    FewGroups {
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
    #[error(
        "a file of the pool has changed during the draw, or cannot be read; it will be loaded again"
    )]
    Unreadable,
    #[error("a stored draw must list at least one item, and none twice")]
    MalformedIds,
    #[error("draw rules: {0}")]
    Rules(OutOfRange),
}
