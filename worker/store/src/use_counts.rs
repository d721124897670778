//! Checks the items' use counts against the draws that were spent, and raises each that is too low.
//!
//! A checksum spares a start from reading every draw: it reads only those since the last start.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use reax_rules::model::DrawNumber;
use rusqlite::params;
use sealed_pools::Usage;
use serde::{Deserialize, Serialize};

use crate::connection::Store;
use crate::error::Result;
use crate::notes::{Note, NoteChange};

/// The counts as the latest start has left them.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct CheckedUses {
    spent_draws: usize,
    checksum: u64,
}

impl Note for CheckedUses {
    const KIND: &str = "checked uses";
}

/// By item, the uses that no draw explains: upstream's, and the mark of an item that was made public.
#[derive(Default, Serialize, Deserialize)]
struct OtherUses(BTreeMap<String, u32>);

impl Note for OtherUses {
    const KIND: &str = "other uses";
}

/// What one use adds to the checksum. Another hash function, as of a later compiler, costs one recount.
fn weight(item: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    item.hash(&mut hasher);
    hasher.finish()
}

fn checksum(usage: &Usage) -> u64 {
    usage
        .iter()
        .map(|(item, uses)| weight(item).wrapping_mul(uses.count.into()))
        .fold(0, u64::wrapping_add)
}

impl Store {
    /// A count that is too high stays. It cannot be told from an import's, and it only retires an item early.
    pub(crate) fn repair_uses(&mut self, spent: &[(DrawNumber, Timestamp)]) -> Result<()> {
        let usage = self.usage()?;
        let last: CheckedUses = self.note("")?.unwrap_or_default();
        let mut checked = CheckedUses {
            spent_draws: spent.len(),
            checksum: checksum(&usage),
        };
        if checked == last {
            return Ok(());
        }
        if self.expected_checksum(last, spent)? != Some(checked.checksum) {
            self.recount(usage, spent)?;
            checked.checksum = checksum(&self.usage()?);
        }
        let transaction = self.connection.transaction()?;
        NoteChange::set("", &checked).write(&transaction)?;
        Ok(transaction.commit()?)
    }

    /// `None` if the log has lost a draw since the last start.
    fn expected_checksum(
        &self,
        last: CheckedUses,
        spent: &[(DrawNumber, Timestamp)],
    ) -> Result<Option<u64>> {
        let Some(newer) = spent.get(last.spent_draws..) else {
            return Ok(None);
        };
        let mut checksum = last.checksum;
        for (draw, _) in newer {
            for item in self.items_of(*draw)? {
                checksum = checksum.wrapping_add(weight(&item));
            }
        }
        Ok(Some(checksum))
    }

    fn items_of(&self, draw: DrawNumber) -> Result<Vec<String>> {
        Ok(self.draw(draw)?.unwrap_or_default().item_ids)
    }

    /// The uses in this worker's own draws, without those that it has imported.
    pub fn own_usage(&self) -> Result<Usage> {
        self.usage_in(&self.history(|_, _, _| Ok(()))?.spent_draws)
    }

    fn usage_in(&self, spent: &[(DrawNumber, Timestamp)]) -> Result<Usage> {
        let mut usage = Usage::new();
        for (draw, at) in spent {
            for item in self.items_of(*draw)? {
                let uses = usage.entry(item).or_default();
                uses.count += 1;
                uses.last_unix_s = at.as_second();
            }
        }
        Ok(usage)
    }

    fn recount(&mut self, stored: Usage, spent: &[(DrawNumber, Timestamp)]) -> Result<()> {
        let drawn = self.usage_in(spent)?;
        let OtherUses(mut other) = self.note("")?.unwrap_or_default();
        for (item, uses) in &stored {
            let in_draws = drawn.get(item).map_or(0, |drawn| drawn.count);
            if uses.count > in_draws {
                let known = other.entry(item.clone()).or_default();
                *known = (uses.count - in_draws).max(*known);
            }
        }
        let mut wanted = drawn;
        for (item, count) in &other {
            let uses = wanted.entry(item.clone()).or_default();
            uses.count = uses.count.saturating_add(*count);
        }
        wanted.retain(|item, uses| stored.get(item).is_none_or(|row| row.count < uses.count));

        let transaction = self.connection.transaction()?;
        let raise = "INSERT INTO item_uses VALUES (?1, ?2, ?3)
             ON CONFLICT DO UPDATE SET count = ?2, last_unix_s = max(last_unix_s, ?3)";
        for (item, uses) in &wanted {
            let values = params![item, uses.count, uses.last_unix_s];
            transaction.prepare_cached(raise)?.execute(values)?;
        }
        NoteChange::set("", &OtherUses(other)).write(&transaction)?;
        transaction.commit()?;
        if !wanted.is_empty() {
            let items = wanted.len();
            tracing::warn!("the store was damaged; use counts repaired from its draws: {items}");
        }
        Ok(())
    }
}
