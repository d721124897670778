//! The shares that the worker has published, over time.

use jiff::Timestamp;
use reax_rules::{Competition, Hotkey, Rewind};
use rusqlite::{Transaction, params};
use serde::{Deserialize, Serialize};

use crate::connection::Store;
use crate::error::Result;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PaidShare {
    pub uid: u16,
    pub hotkey: Hotkey,
    pub track: Competition,
    /// As the API names it.
    pub reason: String,
    pub amount: f64,
}

/// It holds until the next one.
#[derive(Clone, Serialize)]
pub struct SharePeriod {
    pub since: Timestamp,
    /// `None` if they are not known, as from a backup until its restoring.
    pub shares: Option<Vec<PaidShare>>,
}

impl Store {
    /// Oldest first.
    pub fn share_history(&self) -> Result<Vec<SharePeriod>> {
        self.share_periods("SELECT unix_s, shares FROM share_history ORDER BY id")
    }

    pub fn latest_shares(&self) -> Result<Option<SharePeriod>> {
        let query = "SELECT unix_s, shares FROM share_history ORDER BY id DESC LIMIT 1";
        Ok(self.share_periods(query)?.pop())
    }

    fn share_periods(&self, query: &str) -> Result<Vec<SharePeriod>> {
        let mut statement = self.connection.prepare_cached(query)?;
        let rows = statement.query_map([], |row| <(i64, String)>::try_from(row))?;
        rows.map(|row| {
            let (unix_s, shares) = row?;
            Ok(SharePeriod {
                since: Timestamp::from_second(unix_s)?,
                shares: serde_json::from_str(&shares)?,
            })
        })
        .collect()
    }
}

pub fn insert(transaction: &Transaction, period: &SharePeriod) -> Result<()> {
    let values = params![
        period.since.as_second(),
        serde_json::to_string(&period.shares)?
    ];
    transaction.execute(
        "INSERT INTO share_history (unix_s, shares) VALUES (?, ?)",
        values,
    )?;
    Ok(())
}

pub fn set_back(transaction: &Transaction, rewind: &Rewind) -> Result<()> {
    let times = [rewind.from, rewind.to, rewind.not_before].map(Timestamp::as_second);
    transaction.execute(
        "UPDATE share_history SET unix_s = min(max(unix_s - (?1 - ?2), ?3), ?2) WHERE unix_s > ?2",
        times,
    )?;
    Ok(())
}
