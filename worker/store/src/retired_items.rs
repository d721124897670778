//! The items that the owner has taken out. The public log has only their tags.

use std::collections::{BTreeMap, HashSet};

use rusqlite::Transaction;

use crate::connection::Store;
use crate::draws::mark_revealed;
use crate::error::Result;

impl Store {
    /// Their ids, also while the order waits.
    pub fn retired_items(&self) -> Result<HashSet<String>> {
        let mut statement = self.connection.prepare("SELECT item FROM retired_items")?;
        let items = statement.query_map([], |row| row.get(0))?;
        Ok(items.collect::<rusqlite::Result<_>>()?)
    }
}

pub fn insert(transaction: &Transaction, items_by_tag: &BTreeMap<String, String>) -> Result<()> {
    let mut insert = transaction.prepare("REPLACE INTO retired_items VALUES (?, ?)")?;
    for (tag, item) in items_by_tag {
        insert.execute([tag, item])?;
    }
    Ok(())
}

/// Like a revealed item, a retired one comes back under no use limit.
pub fn use_up(transaction: &Transaction, tags: &[String]) -> Result<()> {
    let mut find = transaction.prepare("SELECT item FROM retired_items WHERE tag = ?")?;
    let mut items: Vec<String> = Vec::new();
    for tag in tags {
        items.extend(
            find.query_map([tag], |row| row.get(0))?
                .next()
                .transpose()?,
        );
    }
    mark_revealed(transaction, &items)
}
