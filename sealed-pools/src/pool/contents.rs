//! A sealed pool in memory: its rows, grouped as draws need them.

use std::fmt;
use std::sync::Arc;

use super::tree;
use crate::item::Item;
use crate::row::Row;
use crate::rules::Evaluation;
use crate::score::Scoring;
use crate::taxonomy::TaskType;

pub struct Pool {
    pub(crate) evaluation: Evaluation,
    pub(crate) version: String,
    pub(crate) scoring: Arc<Scoring>,
    /// In the order of their first ids. Empty under v4.
    pub(crate) types: Vec<TypeRows>,
    /// Sorted by id. Under v5, only the tiers that supply public items.
    pub(crate) v4_rows: Vec<Row>,
    /// Of each row as it stands in its file.
    pub(super) line_hashes: Vec<tree::Hash>,
}

pub(crate) struct TypeRows {
    pub task: Arc<TaskType>,
    /// Sorted by id.
    pub rows: Vec<SourcedRow>,
}

pub(crate) struct SourcedRow {
    pub row: Row,
    /// Stands for the row's `source`. Rows without one share a number.
    pub source: usize,
}

impl Pool {
    /// A v4 pool has no version of its own and answers `v4`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// How many items the pool's evaluation can draw from.
    pub fn item_count(&self) -> usize {
        self.types
            .iter()
            .map(|group| group.rows.len())
            .sum::<usize>()
            + self.v4_rows.len()
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = &Item> {
        let v5 = self
            .types
            .iter()
            .flat_map(|group| &group.rows)
            .map(|sourced| &sourced.row);
        v5.chain(&self.v4_rows).map(|row| &row.item)
    }

    pub(crate) fn find(&self, id: &str) -> Option<&Row> {
        let in_types = self.types.iter().find_map(|group| {
            let place = group
                .rows
                .binary_search_by_key(&id, |entry| &entry.row.item.id)
                .ok()?;
            Some(&group.rows.get(place)?.row)
        });
        in_types.or_else(|| {
            self.v4_rows.get(
                self.v4_rows
                    .binary_search_by_key(&id, |row| &row.item.id)
                    .ok()?,
            )
        })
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
