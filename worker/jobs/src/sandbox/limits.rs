//! Limits that both kinds of sandbox share.

use std::time::Duration;

pub const MAX_OPEN_FILES: u32 = 4096;

/// A process that is stuck in a driver outlives its SIGKILL.
pub const STOP_LIMIT: Duration = Duration::from_secs(10);
