//! The store's format, and the steps from each earlier one.

use std::path::Path;
use std::time::Duration;

use reax_common::files;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::error::{Result, StoreFailure};

const SCHEMA: &str = include_str!("schema.sql");
/// Step N makes format N + 2 of the one before. A released step is never edited, and each format has
/// a sample in `tests/stores`.
const MIGRATIONS: [&str; 3] = [
    include_str!("migrations/to-format-2.sql"),
    include_str!("migrations/to-format-3.sql"),
    include_str!("migrations/to-format-4.sql"),
];
pub const FORMAT: usize = MIGRATIONS.len() + 1;
/// Long enough for a command that only reads the format's number.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

pub fn of(connection: &Connection) -> rusqlite::Result<usize> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// Keeps every other connection out until this one is closed. False if another is open.
pub fn lock_out_others(connection: &Connection) -> Result<bool> {
    connection.busy_timeout(LOCK_TIMEOUT)?;
    match connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;") {
        Ok(()) => Ok(true),
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Takes every step that is left, or none.
pub fn upgrade(connection: &mut Connection) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for step in MIGRATIONS.iter().skip(of(&transaction)?.saturating_sub(1)) {
        transaction.execute_batch(step)?;
    }
    transaction.pragma_update(None, "user_version", FORMAT)?;
    Ok(transaction.commit()?)
}

/// Writes a consistent copy that only its owner can read, whatever else is writing meanwhile.
pub fn copy(connection: &Connection, to: &Path) -> Result<()> {
    let failed = |source| StoreFailure::Copy {
        path: to.into(),
        source,
    };
    let copy = files::temporary_beside(to).map_err(failed)?;
    connection.execute("VACUUM INTO ?", [copy.path().to_string_lossy()])?;
    Connection::open(copy.path())?.pragma_update(None, "journal_mode", "WAL")?;
    copy.as_file().sync_all().map_err(failed)?;
    copy.persist(to).map_err(|refusal| failed(refusal.error))?;
    Ok(())
}

pub fn create(connection: &mut Connection) -> Result<()> {
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction()?;
    transaction.execute_batch(SCHEMA)?;
    transaction.pragma_update(None, "user_version", FORMAT)?;
    Ok(transaction.commit()?)
}
