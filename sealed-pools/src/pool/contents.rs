//! A sealed pool: its version, its scoring and its rows.

use std::fmt;
use std::sync::Arc;

use super::rows::Rows;
use crate::rules::Evaluation;
use crate::score::Scoring;

/// A clone shares the rows.
#[derive(Clone)]
pub struct Pool {
    pub(crate) evaluation: Evaluation,
    pub(crate) version: String,
    pub(crate) scoring: Arc<Scoring>,
    pub(crate) rows: Arc<Rows>,
}

impl Pool {
    /// A v4 pool has no version of its own and answers `v4`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// How many items the pool's evaluation can draw from.
    pub fn item_count(&self) -> usize {
        self.item_ids().count()
    }

    /// Private. Each task type's are sorted.
    pub fn item_ids(&self) -> impl Iterator<Item = &str> {
        self.rows.all().map(|row| &*row.id)
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("version", &self.version)
            .field("items", &self.item_count())
            .finish_non_exhaustive()
    }
}
