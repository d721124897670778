//! An open store, and the queries on its events and its log. Only a `Journal` writes to it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use reax_rules::{Event, Rules, State};
use rusqlite::{Connection, OpenFlags, Params, params};
use serde::de::DeserializeOwned;

use crate::error::{Result, StoreError, StoreFailure};
use crate::format::{self, FORMAT};

const WRITING_SETTINGS: &str = "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;";

pub struct Store {
    pub(crate) connection: Connection,
    pub(crate) path: PathBuf,
}

impl Store {
    pub fn create(path: &Path) -> Result<()> {
        format::create(&mut Connection::open(path)?)
    }

    /// Makes a consistent copy, whatever the worker writes meanwhile.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        format::copy(&self.connection, path)
    }

    pub(crate) fn open_for_writing(path: &Path) -> Result<Self> {
        let store = Self::open_upgraded(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        store.connection.execute_batch(WRITING_SETTINGS)?;
        Ok(store)
    }

    /// Works beside a running worker.
    pub fn open_read_only(path: &Path) -> Result<Self> {
        Self::open_upgraded(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
    }

    fn open_upgraded(path: &Path, flags: OpenFlags) -> Result<Self> {
        if let (store, FORMAT) = Self::open_with(path, flags)? {
            return Ok(store);
        }
        Self::upgrade(path)?;
        Ok(Self::open_with(path, flags)?.0)
    }

    /// Copies the store to `PATH.format-N` first. It must be open nowhere else, because a worker of
    /// an earlier release would go on writing in its own format.
    fn upgrade(path: &Path) -> Result<()> {
        // Commands that start together take turns, so that neither takes the other for that worker.
        let _turn = lock_folder_of(path).map_err(|source| StoreFailure::Lock {
            path: path.into(),
            source,
        })?;
        let (store, found) = Self::open_with(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        if found == FORMAT {
            return Ok(());
        }
        let mut connection = store.connection;
        connection.execute_batch(WRITING_SETTINGS)?;
        if !format::lock_out_others(&connection)? {
            return Err(StoreError::InUse(path.into()));
        }
        tracing::info!("upgrading the store from format {found} to {FORMAT}");
        format::copy(
            &connection,
            &path.with_added_extension(format!("format-{found}")),
        )?;
        format::upgrade(&mut connection)
    }

    fn open_with(path: &Path, flags: OpenFlags) -> Result<(Self, usize)> {
        if !path.exists() {
            return Err(StoreError::Missing(path.into()));
        }
        let cannot_open = |source| StoreFailure::Open {
            path: path.into(),
            source,
        };
        let connection = Connection::open_with_flags(path, flags).map_err(cannot_open)?;
        match format::of(&connection).map_err(cannot_open)? {
            found @ 1..=FORMAT => {
                let path = path.into();
                Ok((Self { connection, path }, found))
            }
            found => Err(StoreError::Format {
                path: path.into(),
                found,
                latest: FORMAT,
            }),
        }
    }

    /// All that `read` sees is of one moment, whatever the worker writes meanwhile.
    pub fn at_one_moment<T>(&self, read: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let _snapshot = self.connection.unchecked_transaction()?;
        read(self)
    }

    /// The state that the first such event met, and that event's number.
    pub fn state_before(&self, is_wanted: impl Fn(&Event) -> bool) -> Result<(State, Option<i64>)> {
        let mut state = State::default();
        let mut statement = self
            .connection
            .prepare("SELECT seq, at, event FROM events ORDER BY seq")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let (number, at, event): (_, String, String) = row.try_into()?;
            let event = serde_json::from_str(&event)?;
            if is_wanted(&event) {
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

    /// The public log's lines after the first `skipped`, in order.
    pub fn read_log<E: From<StoreError>>(
        &self,
        skipped: usize,
        mut visit: impl FnMut(&str) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let query = "SELECT line FROM log WHERE number > ? ORDER BY number";
        let mut statement = self.connection.prepare(query).map_err(StoreError::from)?;
        let lines = statement.query_map([skipped], |row| row.get::<_, String>(0));
        for line in lines.map_err(StoreError::from)? {
            visit(&line.map_err(StoreError::from)?)?;
        }
        Ok(())
    }

    pub fn log_length(&self) -> Result<usize> {
        let query = "SELECT coalesce(max(number), 0) FROM log";
        Ok(self.connection.query_row(query, [], |row| row.get(0))?)
    }

    pub(crate) fn json_column<T: DeserializeOwned>(
        &self,
        query: &str,
        key: impl Params,
    ) -> Result<Vec<T>> {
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

    pub fn blocked_reasons(&self) -> Result<Vec<String>> {
        let mut statement = self.connection.prepare("SELECT reason FROM abstentions")?;
        Ok(statement
            .query_map([], |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?)
    }
}

/// Not the file itself: closing it would drop the locks that SQLite holds on it.
fn lock_folder_of(path: &Path) -> io::Result<File> {
    let folder = File::open(path.with_file_name("."))?;
    folder.lock()?;
    Ok(folder)
}
