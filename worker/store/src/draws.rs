//! Draws, the pools that they come from, and how often each item was used.

use jiff::Timestamp;
use reax_rules::Rewind;
use reax_rules::model::DrawNumber;
use reax_rules::upstream::Takeover;
use rusqlite::{OptionalExtension, Transaction, params};
use sealed_pools::tree::{Hash, Tree};
use sealed_pools::{ItemUse, Pool, Usage, Used};

use crate::connection::Store;
use crate::error::Result;

/// The use count of an item that was made public. No use limit can bring it back.
const REVEALED: u32 = u32::MAX;

/// What the public log says of a draw before it is seeded.
#[derive(PartialEq)]
pub struct Announcement {
    pub seed_block: u64,
    pub pool_root: Hash,
}

/// What is needed to make the same draw again. Private.
#[derive(Default)]
pub struct DrawRecord {
    pub block: u64,
    pub block_hash: String,
    pub pool_version: String,
    pub prompts_sha256: String,
    pub item_ids: Vec<String>,
}

impl Store {
    pub fn usage(&self) -> Result<Usage> {
        let query = "SELECT item, count, last_unix_s FROM item_uses";
        let mut statement = self.connection.prepare(query)?;
        let rows = statement.query_map([], |row| {
            let (item, count, last_unix_s) = row.try_into()?;
            Ok((item, ItemUse { count, last_unix_s }))
        })?;
        // A map that knows its size beforehand hashes each id once.
        let rows: Vec<(String, _)> = rows.collect::<rusqlite::Result<_>>()?;
        Ok(Usage::from_iter(rows))
    }

    pub fn used(&self) -> Result<Used> {
        let mut statement = self.connection.prepare("SELECT * FROM drawn_contents")?;
        let contents = statement.query_map([], |row| <(_, _)>::try_from(row))?;
        let contents = contents.collect::<rusqlite::Result<_>>()?;
        Ok(Used {
            ids: self.usage()?.into_keys().collect(),
            contents,
        })
    }

    pub fn has_drawn_from(&self, pool_version: &str) -> Result<bool> {
        let mut statement = self
            .connection
            .prepare("SELECT 1 FROM draws WHERE pool_version = ?")?;
        Ok(statement.exists([pool_version])?)
    }

    /// Oldest first.
    pub fn draws_from(&self, pool_version: &str) -> Result<Vec<DrawNumber>> {
        let query = "SELECT json_quote(number) FROM draws WHERE pool_version = ? ORDER BY number";
        self.json_column(query, [pool_version])
    }

    pub fn has_pool(&self, root: &Hash) -> Result<bool> {
        Ok(self
            .connection
            .prepare("SELECT 1 FROM pools WHERE root = ?")?
            .exists([root])?)
    }

    /// Each tree that the log has committed to, oldest first.
    pub fn pool_trees(&self) -> Result<Vec<Tree>> {
        let mut statement = self
            .connection
            .prepare("SELECT leaves FROM pools ORDER BY id")?;
        Ok(statement
            .query_map([], |row| row.get(0).map(tree_of))?
            .collect::<rusqlite::Result<_>>()?)
    }

    pub fn pool_tree(&self, root: &Hash) -> Result<Option<Tree>> {
        let query = "SELECT leaves FROM pools WHERE root = ?";
        let leaves = self.connection.query_row(query, [root], |row| row.get(0));
        Ok(leaves.optional()?.map(tree_of))
    }

    pub fn announcement(&self, draw: DrawNumber) -> Result<Announcement> {
        let query = "SELECT seed_block, pool_root FROM announcements WHERE draw = ?";
        let (seed_block, pool_root) = self
            .connection
            .query_row(query, [draw.0], |row| row.try_into())?;
        Ok(Announcement {
            seed_block,
            pool_root,
        })
    }

    /// `None` until it has been seeded.
    pub fn draw(&self, draw: DrawNumber) -> Result<Option<DrawRecord>> {
        let mut items = self
            .connection
            .prepare("SELECT item FROM draw_items WHERE draw = ?")?;
        let item_ids = items
            .query_map([draw.0], |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?;
        let record =
            self.connection
                .query_row("SELECT * FROM draws WHERE number = ?", [draw.0], |row| {
                    Ok(DrawRecord {
                        block: row.get("block")?,
                        block_hash: row.get("block_hash")?,
                        pool_version: row.get("pool_version")?,
                        prompts_sha256: row.get("prompts_sha256")?,
                        item_ids,
                    })
                });
        Ok(record.optional()?)
    }
}

fn tree_of(leaves: Vec<u8>) -> Tree {
    Tree::new(leaves.as_chunks().0.to_vec())
}

pub fn insert_draw(transaction: &Transaction, draw: DrawNumber, record: &DrawRecord) -> Result<()> {
    let DrawRecord {
        block,
        block_hash,
        pool_version,
        prompts_sha256,
        item_ids,
    } = record;
    let values = params![draw.0, block, block_hash, pool_version, prompts_sha256];
    transaction.execute("INSERT INTO draws VALUES (?, ?, ?, ?, ?)", values)?;
    let mut insert = transaction.prepare("INSERT OR IGNORE INTO draw_items VALUES (?, ?)")?;
    for item in item_ids {
        insert.execute(params![draw.0, item])?;
    }
    Ok(())
}

pub fn count_uses(transaction: &Transaction, draw: DrawNumber, at: Timestamp) -> Result<()> {
    transaction.execute(
        "INSERT INTO item_uses SELECT item, 1, ?2 FROM draw_items WHERE draw = ?1
         ON CONFLICT DO UPDATE SET count = min(count + 1, ?3), last_unix_s = ?2",
        params![draw.0, at.as_second(), REVEALED],
    )?;
    Ok(())
}

/// Corrects the time of each item's last use, which its cooldown counts from.
pub fn set_uses_back(transaction: &Transaction, rewind: &Rewind) -> Result<()> {
    let times = [rewind.from, rewind.to, rewind.not_before].map(Timestamp::as_second);
    transaction.execute(
        "UPDATE item_uses SET last_unix_s = min(max(last_unix_s - (?1 - ?2), ?3), ?2)
         WHERE last_unix_s > ?2",
        times,
    )?;
    Ok(())
}

pub fn insert_contents(transaction: &Transaction, record: &DrawRecord, pool: &Pool) -> Result<()> {
    let mut insert = transaction.prepare("INSERT OR IGNORE INTO drawn_contents VALUES (?, ?)")?;
    for id in &record.item_ids {
        insert.execute(params![pool.content_of(id), id])?;
    }
    Ok(())
}

pub fn insert_pool(transaction: &Transaction, tree: &Tree) -> Result<()> {
    let values = params![tree.root(), tree.leaves().as_flattened()];
    transaction.execute("INSERT INTO pools (root, leaves) VALUES (?, ?)", values)?;
    Ok(())
}

pub fn insert_announcement(
    transaction: &Transaction,
    draw: DrawNumber,
    announcement: &Announcement,
) -> Result<()> {
    let values = params![draw.0, announcement.seed_block, announcement.pool_root];
    transaction.execute("REPLACE INTO announcements VALUES (?, ?, ?)", values)?;
    Ok(())
}

/// The items that upstream's worker has shown to models, and how often.
pub fn insert_upstream_uses(transaction: &Transaction, takeover: &Takeover) -> Result<()> {
    let seen = DrawRecord {
        item_ids: takeover.items_seen.clone(),
        ..DrawRecord::default()
    };
    insert_draw(transaction, DrawNumber::UPSTREAM, &seen)?;
    let mut insert = transaction.prepare("INSERT INTO item_uses VALUES (?, ?, 0)")?;
    for (item, count) in &takeover.item_uses {
        insert.execute(params![item, count])?;
    }
    Ok(())
}

pub fn mark_revealed(transaction: &Transaction, items: &[impl AsRef<str>]) -> Result<()> {
    let mark = "INSERT INTO item_uses VALUES (?1, ?2, 0) ON CONFLICT DO UPDATE SET count = ?2";
    let mut mark = transaction.prepare(mark)?;
    for item in items {
        mark.execute(params![item.as_ref(), REVEALED])?;
    }
    Ok(())
}
