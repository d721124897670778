//! The public log: its records, and their audit.

mod auditor;
mod record;
mod stored;

pub use auditor::{AuditError, Auditor, Tally};
pub use record::{LOGIC_VERSION, LoggedNeurons, Record, SeedBlock};
