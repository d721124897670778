//! Compares the store's log with another copy of it, and repairs the store's damaged lines from that.

use rusqlite::{OptionalExtension, params};

use crate::connection::Store;
use crate::error::{Result, StoreError};
use crate::kept_log::{kept_log_path, read_lines};
use crate::keys::Keyring;
use crate::log::{Head, LogLine};
use crate::notes::LogIsKept;

/// How the store's log stands to a copy.
#[derive(Default)]
pub(crate) struct Comparison {
    /// The copy's.
    pub lines: u64,
    /// How far both are the same, from the start.
    pub same_lines: u64,
    pub same_bytes: u64,
    /// Whether the store says that the copy has had lines.
    pub was_kept: bool,
    /// The copy's last entry, if the store's log ends before it.
    later: Option<u64>,
    /// The first entry of which the key has signed two versions.
    fork: Option<u64>,
    /// The copy's line for each that the store has lost or damaged.
    pub repairs: Vec<(u64, String)>,
}

impl Comparison {
    /// Each row is read after the copy's line, so a worker that writes meanwhile never seems to be behind.
    fn add(&mut self, store: &Store, keys: &Keyring, line: &[u8]) -> Result<()> {
        let is_same_so_far = self.same_lines == self.lines;
        self.lines += 1;
        if is_same_so_far && store.log_line(self.lines)?.as_deref() == Some(line) {
            self.same_lines += 1;
            self.same_bytes += line.len() as u64 + 1;
            return Ok(());
        }
        let length = store.log_length()? as u64;
        // This line shows a rollback, even if it is damaged itself.
        if is_same_so_far && self.lines > length {
            self.later = Some(self.lines);
        }
        let Some(head) = LogLine::signed_head(line, keys) else {
            return Ok(());
        };
        let number = head.length;
        match store.signed_head(number, keys)? {
            Some(own) if own == head => {}
            Some(_) => self.fork = self.fork.or(Some(number)),
            None if number > length => self.later = self.later.max(Some(number)),
            None => {
                let line = String::from_utf8_lossy(line);
                self.repairs.push((number, line.into()));
            }
        }
        Ok(())
    }

    /// Fails if a new entry of the store's log could contradict one of the copy.
    pub fn require_caught_up(&self, store: &Store) -> Result<()> {
        let kept = kept_log_path(&store.path);
        match (self.fork, self.later) {
            (Some(entry), _) => Err(StoreError::Forked { entry, kept }),
            (None, Some(signed)) => Err(StoreError::RolledBack {
                stored: store.log_length()?,
                signed,
                kept,
            }),
            (None, None) if self.was_kept && self.lines == 0 => Err(StoreError::KeptLogLost(kept)),
            (None, None) => Ok(()),
        }
    }
}

impl Store {
    pub(crate) fn compare_with_kept_log(&self, keys: &Keyring) -> Result<Comparison> {
        let mut comparison = Comparison {
            was_kept: self.note::<LogIsKept>("")?.is_some(),
            ..Comparison::default()
        };
        read_lines(&kept_log_path(&self.path), |line| {
            comparison.add(self, keys, line)
        })?;
        Ok(comparison)
    }

    /// Returns the comparison after the repair.
    pub(crate) fn repair_from_kept_log(&mut self, keys: &Keyring) -> Result<Comparison> {
        let mut comparison = self.compare_with_kept_log(keys)?;
        if !comparison.repairs.is_empty() {
            self.replace_lines(&comparison.repairs)?;
            comparison = self.compare_with_kept_log(keys)?;
        }
        // Under another key every row would seem unsigned.
        if comparison.same_lines == comparison.lines
            && self.signed_head(comparison.lines, keys)?.is_some()
        {
            self.remove_unsigned_rows(comparison.lines, keys)?;
        }
        Ok(comparison)
    }

    pub(crate) fn repair_from(&mut self, lines: &[String], keys: &Keyring) -> Result<()> {
        let mut comparison = Comparison::default();
        for line in lines {
            comparison.add(self, keys, line.as_bytes())?;
        }
        self.replace_lines(&comparison.repairs)
    }

    fn replace_lines(&mut self, lines: &[(u64, String)]) -> Result<()> {
        let transaction = self.connection.transaction()?;
        for (number, line) in lines {
            tracing::warn!(
                "entry {number} of the store's log is damaged; repairing it from a copy"
            );
            transaction.execute("REPLACE INTO log VALUES (?, ?)", params![number, line])?;
        }
        Ok(transaction.commit()?)
    }

    /// Removes the rows after the first `published` entries, unless one of them is a real entry.
    fn remove_unsigned_rows(&self, published: u64, keys: &Keyring) -> Result<()> {
        let query = "SELECT number FROM log WHERE number > ?";
        let mut statement = self.connection.prepare(query)?;
        for number in statement.query_map([published], |row| row.get(0))? {
            if self.signed_head(number?, keys)?.is_some() {
                return Ok(());
            }
        }
        let delete = "DELETE FROM log WHERE number > ?";
        if self.log_length()? as u64 > published {
            let rows = self.connection.execute(delete, [published])?;
            tracing::warn!("removed rows of the store's log that are no signed entries: {rows}");
        }
        Ok(())
    }

    fn log_line(&self, number: u64) -> Result<Option<Vec<u8>>> {
        let query = "SELECT CAST(line AS BLOB) FROM log WHERE number = ?";
        let mut statement = self.connection.prepare_cached(query)?;
        Ok(statement.query_row([number], |row| row.get(0)).optional()?)
    }

    /// `None` unless the row of this number holds an entry of this number that the key has signed.
    pub(crate) fn signed_head(&self, number: u64, keys: &Keyring) -> Result<Option<Head>> {
        let line = self.log_line(number)?;
        let head = line.and_then(|line| LogLine::signed_head(&line, keys));
        Ok(head.filter(|head| head.length == number))
    }
}
