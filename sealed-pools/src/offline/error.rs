//! Why the offline scorer gives no report.

use std::path::PathBuf;

use crate::jsonl::ReadError;
use crate::rules::OutOfRange;

#[derive(Debug, thiserror::Error)]
pub enum ScorerError {
    #[error(transparent)]
    Setting(#[from] OutOfRange),
    #[error(transparent)]
    File(#[from] ReadError),
    /// Upstream exits with 1 for this, and with 2 for every other error.
    #[error(transparent)]
    IncompleteItem(ReadError),
    #[error(
        "{} answers {answered} of {expected} items, under 95 %; the first missing is \
         {first_missing:?}. With --allow-partial, missing items count as wrong",
        .path.display()
    )]
    Coverage {
        path: PathBuf,
        answered: usize,
        expected: usize,
        first_missing: String,
    },
    #[error(
        "task type {name:?} has {items} items, fewer than {minimum}; --min-type-items 0 turns \
         this check off"
    )]
    ThinType {
        name: String,
        items: usize,
        minimum: usize,
    },
    #[error("a score needs at least 2 items of part {0}")]
    ThinPart(&'static str),
}
