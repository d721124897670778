//! A sealed pool: its version, its scoring and its rows.

use std::collections::HashMap;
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
    /// Whether a draw takes only one item of a group.
    pub(crate) has_groups: bool,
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

    /// How many items each group of two or more has.
    pub fn group_sizes(&self) -> Vec<usize> {
        let mut sizes = HashMap::<_, usize>::new();
        for row in self.rows.all() {
            *sizes.entry(row.group).or_default() += 1;
        }
        sizes.into_values().filter(|size| *size > 1).collect()
    }

    /// With fewer resamples a standard error is quicker, and less exact.
    pub fn with_resamples(&self, resamples: usize) -> Self {
        let mut pool = self.clone();
        Arc::make_mut(&mut pool.scoring).rules.resamples = resamples;
        pool
    }

    /// It draws as release 0.1.0 did, so that a draw in that release's log can be chosen again.
    pub fn without_groups(self) -> Self {
        Self {
            has_groups: false,
            ..self
        }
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
