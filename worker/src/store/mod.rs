//! SQLite: the events, and the private evidence behind them.

mod draws;
mod engine_files;
mod fingerprints;
mod format;
mod log;
pub mod notes;
mod orders;
mod runs;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use reax_rules::{Event, ModelRef, Rules, State};
use rusqlite::{Connection, OpenFlags, Params, params};
use serde::de::DeserializeOwned;

pub use draws::{Announcement, DrawRecord, Private};
pub use format::FORMAT;
pub use log::{Addition, Head, LogEntry, LogLine, Restored, Trail};
pub use orders::OrderId;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot open the store {path}; `reax-worker init` makes one")]
    Open {
        path: PathBuf,
        source: rusqlite::Error,
    },
    #[error("the store {path} has format {found}, and this worker reads formats 1 to {FORMAT}")]
    Format { path: PathBuf, found: usize },
    #[error("cannot copy the store to {path}")]
    Copy {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error("the store failed")]
    Sqlite(#[from] rusqlite::Error),
    #[error("the store holds a damaged record")]
    Record(#[from] serde_json::Error),
    #[error("the store has no whole fingerprint of {0}")]
    Fingerprint(ModelRef),
    #[error("the store's fingerprints were taken with another secret; restore that one")]
    OtherSecret,
    #[error("the store's log was signed with another signing key; restore that one")]
    OtherSigningKey,
    #[error(
        "this is a backup, and more of its log may have been published; run `reax-worker catch-up`"
    )]
    Restored,
    #[error("cannot copy the public log for the API")]
    LogCopy(#[from] std::io::Error),
    #[error("the store holds a damaged time")]
    Time(#[from] jiff::Error),
}

type Result<T> = std::result::Result<T, StoreError>;

pub struct Store {
    connection: Connection,
}

impl Store {
    pub fn create(path: &Path) -> Result<()> {
        let mut connection = Connection::open(path)?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        format::upgrade(&mut connection)
    }

    /// A store of an earlier format is copied to `PATH.format-N`, and then upgraded.
    pub fn open(path: &Path) -> Result<Self> {
        let (mut store, found) = Self::open_with(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        store
            .connection
            .execute_batch("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")?;
        if found < FORMAT {
            tracing::info!("upgrading the store from format {found} to {FORMAT}");
            format::copy(
                &store.connection,
                &path.with_added_extension(format!("format-{found}")),
            )?;
            format::upgrade(&mut store.connection)?;
        }
        Ok(store)
    }

    /// Works beside a running worker.
    pub fn open_read_only(path: &Path) -> Result<Self> {
        match Self::open_with(path, OpenFlags::SQLITE_OPEN_READ_ONLY)? {
            (store, FORMAT) => Ok(store),
            _ => Self::open(path),
        }
    }

    fn open_with(path: &Path, flags: OpenFlags) -> Result<(Self, usize)> {
        let cannot_open = |source| StoreError::Open {
            path: path.into(),
            source,
        };
        let connection = Connection::open_with_flags(path, flags).map_err(cannot_open)?;
        match format::of(&connection).map_err(cannot_open)? {
            found @ 1..=FORMAT => Ok((Self { connection }, found)),
            found => Err(StoreError::Format {
                path: path.into(),
                found,
            }),
        }
    }

    /// A consistent copy, whatever the worker writes meanwhile.
    pub fn copy_to(&self, path: &Path) -> Result<Self> {
        format::copy(&self.connection, path)?;
        Self::open(path)
    }

    /// All that `read` sees is of one moment, whatever the worker writes meanwhile.
    pub fn at_one_moment<T>(&self, read: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let _snapshot = self.connection.unchecked_transaction()?;
        read(self)
    }

    /// Every stored event, folded.
    pub fn state(&self) -> Result<State> {
        Ok(self.state_before(|_| false)?.0)
    }

    /// The state that the first such event met, and that event's number.
    pub fn state_before(&self, is_it: impl Fn(&Event) -> bool) -> Result<(State, Option<i64>)> {
        let mut state = State::default();
        let mut statement = self
            .connection
            .prepare("SELECT seq, at, event FROM events ORDER BY seq")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let (number, at, event): (_, String, String) = row.try_into()?;
            let event = serde_json::from_str(&event)?;
            if is_it(&event) {
                return Ok((state, Some(number)));
            }
            state.apply(at.parse()?, &event);
        }
        Ok((state, None))
    }

    /// `count` events from that number on, and the rules that decided the first.
    pub fn decision(&self, first: i64, count: usize) -> Result<(Vec<Event>, Rules)> {
        let query = "SELECT event FROM events WHERE seq >= ? ORDER BY seq LIMIT ?";
        let rules = "SELECT settings FROM events JOIN rules ON rules = id WHERE seq = ?";
        let rules: String = self
            .connection
            .query_row(rules, [first], |row| row.get(0))?;
        Ok((
            self.json_column(query, params![first, count])?,
            serde_json::from_str(&rules)?,
        ))
    }

    /// Stores the events with what they imply, and the public log's lines, all or nothing.
    pub fn append(
        &mut self,
        rules: &Rules,
        events: &[(Timestamp, Event)],
        lines: &[String],
        private: Private,
    ) -> Result<()> {
        let transaction = self.connection.transaction()?;
        let settings = serde_json::to_string(rules)?;
        let version = "INSERT INTO rules (settings) VALUES (?) ON CONFLICT DO UPDATE SET id = id RETURNING id";
        let version: i64 = transaction.query_row(version, [&settings], |row| row.get(0))?;
        for (at, event) in events {
            let values = params![at.to_string(), version, serde_json::to_string(event)?];
            transaction
                .prepare_cached("INSERT INTO events (at, rules, event) VALUES (?, ?, ?)")?
                .execute(values)?;
            if let Event::DrawClosed {
                draw, spent: true, ..
            } = event
            {
                draws::count_uses(&transaction, *draw, *at)?;
            }
        }
        for line in lines {
            transaction.execute("INSERT INTO log (line) VALUES (?)", [line])?;
        }
        private.insert(&transaction)?;
        Ok(transaction.commit()?)
    }

    /// The public log's lines after the first `skipped`, in order.
    pub fn read_log(
        &self,
        skipped: usize,
        mut visit: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self
            .connection
            .prepare("SELECT line FROM log WHERE number > ? ORDER BY number")?;
        let mut lines = statement.query_map([skipped], |row| row.get::<_, String>(0))?;
        lines.try_for_each(|line| visit(&line?))
    }

    pub fn log_length(&self) -> Result<usize> {
        let query = "SELECT coalesce(max(number), 0) FROM log";
        Ok(self.connection.query_row(query, [], |row| row.get(0))?)
    }

    fn json_column<T: DeserializeOwned>(&self, query: &str, key: impl Params) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(query)?;
        let column = statement.query_map(key, |row| row.get::<_, String>(0))?;
        column
            .map(|json| Ok(serde_json::from_str(&json?)?))
            .collect()
    }

    pub fn highest_block(&self) -> Result<u64> {
        Ok(self
            .connection
            .query_row("SELECT highest_block FROM chain", [], |row| row.get(0))?)
    }

    pub fn raise_highest_block(&self, block: u64) -> Result<()> {
        let raise = "UPDATE chain SET highest_block = ?1 WHERE highest_block < ?1";
        self.connection.execute(raise, [block])?;
        Ok(())
    }

    pub fn abstentions(&self) -> Result<Vec<String>> {
        let mut statement = self.connection.prepare("SELECT reason FROM abstentions")?;
        Ok(statement
            .query_map([], |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?)
    }

    pub fn set_abstentions(&mut self, reasons: &[String]) -> Result<()> {
        let transaction = self.connection.transaction()?;
        transaction.execute("DELETE FROM abstentions", [])?;
        for reason in reasons {
            transaction.execute("INSERT INTO abstentions VALUES (?)", [reason])?;
        }
        Ok(transaction.commit()?)
    }
}
