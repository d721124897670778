//! The store's format, and the steps from each earlier one.

use std::path::Path;

use rusqlite::{Connection, TransactionBehavior};

use super::{Result, StoreError};
use crate::common::files;

/// Step N makes format N of the one before. A released step is never edited, and each format has a
/// sample in `tests/stores`.
const STEPS: [&str; 2] = [include_str!("formats/1.sql"), include_str!("formats/2.sql")];
pub const FORMAT: usize = STEPS.len();

pub fn of(connection: &Connection) -> rusqlite::Result<usize> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// Takes every step that is left, or none.
pub fn upgrade(connection: &mut Connection) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    STEPS
        .iter()
        .skip(of(&transaction)?)
        .try_for_each(|step| transaction.execute_batch(step))?;
    transaction.pragma_update(None, "user_version", FORMAT)?;
    Ok(transaction.commit()?)
}

/// Writes a consistent copy that only its owner can read, whatever else is writing meanwhile.
pub fn copy(connection: &Connection, to: &Path) -> Result<()> {
    let failed = |source| StoreError::Copy {
        path: to.into(),
        source,
    };
    let copy = files::temporary_beside(to).map_err(failed)?;
    connection.execute("VACUUM INTO ?", [copy.path().to_string_lossy()])?;
    Connection::open(copy.path())?.pragma_update(None, "journal_mode", "WAL")?;
    copy.as_file().sync_all().map_err(failed)?;
    copy.persist(to).map(drop).map_err(|it| failed(it.error))
}
