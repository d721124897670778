//! SQLite, the signed log and the state.
//!
//! Opening a store upgrades its format, and opening it for signing repairs its damage. After that a
//! [`Store`] only reads, and [`Journal::commit`] is the only way to write. `schema.sql` has every table.

mod comparison;
mod connection;
mod draws;
mod engine_files;
mod error;
mod fingerprints;
mod format;
mod history;
mod journal;
mod kept_log;
mod keys;
mod log;
mod log_writer;
pub mod notes;
mod orders;
mod private;
mod recovery;
mod retired_items;
mod rulebook;
mod runs;
mod share_history;
mod use_counts;
mod verify;

pub use connection::Store;
pub use draws::{Announcement, DrawRecord};
pub use error::{StoreError, StoreFailure};
pub use fingerprints::TakenFingerprint;
pub use format::FORMAT;
pub use journal::{Access, Commit, Journal, Observer, Public};
pub use kept_log::kept_log_path;
pub use keys::{KeyChange, Keyring, Signer};
pub use log::{Head, LineDefect, LogEntry, LogLine, Verified};
pub use log_writer::LogWriter;
pub use orders::OrderId;
pub use private::Private;
pub use recovery::{KeptEntries, repair_log};
pub use runs::Try;
pub use share_history::{PaidShare, SharePeriod};
