//! The public log: its records, and their audit.

mod auditor;
mod error;
mod handover;
mod host_faults;
mod record;
mod state_files;
mod stored;
mod tally;
mod unplayed;

pub use auditor::Auditor;
pub use error::AuditError;
pub use handover::{Authority, Handover, PublicKey};
pub use record::{LOGIC_VERSION, LoggedNeurons, Record};
pub use tally::{Counts, HostFaults, Tally, UnplayedDraw};
