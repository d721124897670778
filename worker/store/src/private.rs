//! Everything that a commit can store without publishing it.

use std::collections::BTreeMap;

use reax_rules::ModelRef;
use reax_rules::engine::{EntryId, ScreenedFile};
use reax_rules::model::DrawNumber;
use reax_rules::owner::Order;
use reax_rules::upstream::Takeover;
use rusqlite::Transaction;
use sealed_pools::Pool;
use sealed_pools::tree::Tree;

use crate::draws::{self, Announcement, DrawRecord};
use crate::engine_files;
use crate::error::Result;
use crate::fingerprints::{self, TakenFingerprint};
use crate::notes::{Note, NoteChange};
use crate::orders::{self, OrderId};
use crate::retired_items;
use crate::runs::{self, Try};
use crate::share_history::{self, SharePeriod};

pub enum Private<'a> {
    Nothing,
    Pool(&'a Tree),
    Announced(DrawNumber, &'a Announcement),
    /// With the pool that it was drawn from.
    Drawn(DrawNumber, &'a DrawRecord, &'a Pool),
    /// A draw whose items are no longer known.
    Lost(DrawNumber),
    Try(DrawNumber, &'a ModelRef, Try<'a>),
    /// Items that were made public.
    Revealed(&'a [&'a str]),
    /// The ids of items that an order will retire, by their tags.
    Tagged(&'a BTreeMap<String, String>),
    Shares(&'a SharePeriod),
    Fingerprint(TakenFingerprint<'a>),
    EngineFiles(EntryId, &'a [ScreenedFile]),
    OrderPlaced(&'a Order),
    OrderCarriedOut(OrderId),
    OrderRefused(OrderId, &'a str),
    Note(NoteChange),
    /// A block that the chain has reached.
    BlockSeen(u64),
    /// Why the latest cycle left something undone.
    Blocked(&'a [String]),
    Takeover(&'a Takeover),
}

impl Private<'_> {
    pub fn set_note<N: Note>(name: &str, note: &N) -> Self {
        Self::Note(NoteChange::set(name, note))
    }

    pub fn remove_note<N: Note>(name: &str) -> Self {
        Self::Note(NoteChange::remove::<N>(name))
    }

    pub(crate) fn write(self, transaction: &Transaction) -> Result<()> {
        match self {
            Self::Nothing => Ok(()),
            Self::Pool(tree) => draws::insert_pool(transaction, tree),
            Self::Announced(draw, announcement) => {
                draws::insert_announcement(transaction, draw, announcement)
            }
            Self::Drawn(draw, record, pool) => {
                draws::insert_draw(transaction, draw, record)?;
                draws::insert_contents(transaction, record, pool)
            }
            Self::Lost(draw) => draws::insert_draw(transaction, draw, &DrawRecord::default()),
            Self::Try(draw, model, progress) => runs::write(transaction, draw, model, progress),
            Self::Revealed(items) => draws::mark_revealed(transaction, items),
            Self::Tagged(items) => retired_items::insert(transaction, items),
            Self::Shares(period) => share_history::insert(transaction, period),
            Self::Fingerprint(taken) => fingerprints::replace(transaction, &taken),
            Self::EngineFiles(entry, files) => engine_files::replace(transaction, entry, files),
            Self::OrderPlaced(order) => orders::insert(transaction, order),
            Self::OrderCarriedOut(order) => orders::answer(transaction, order, ""),
            Self::OrderRefused(order, why) => orders::answer(transaction, order, why),
            Self::Note(change) => change.write(transaction),
            Self::BlockSeen(block) => raise_highest_block(transaction, block),
            Self::Blocked(reasons) => replace_reasons(transaction, reasons),
            Self::Takeover(takeover) => {
                draws::insert_upstream_uses(transaction, takeover)?;
                raise_highest_block(transaction, takeover.highest_block)
            }
        }
    }
}

fn raise_highest_block(transaction: &Transaction, block: u64) -> Result<()> {
    transaction.execute(
        "UPDATE chain SET highest_block = ?1 WHERE highest_block < ?1",
        [block],
    )?;
    Ok(())
}

pub(crate) fn set_highest_block(transaction: &Transaction, block: u64) -> Result<()> {
    transaction.execute("UPDATE chain SET highest_block = ?", [block])?;
    Ok(())
}

fn replace_reasons(transaction: &Transaction, reasons: &[String]) -> Result<()> {
    transaction.execute("DELETE FROM abstentions", [])?;
    for reason in reasons {
        transaction.execute("INSERT INTO abstentions VALUES (?)", [reason])?;
    }
    Ok(())
}
