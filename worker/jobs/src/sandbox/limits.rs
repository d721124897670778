//! Limits and places that the kinds of sandbox share.

use std::time::Duration;

pub const MODEL_MOUNT: &str = "/model";
/// The user and the group of the runner in a container.
pub const RUNNER_UID: u32 = 10003;
pub const MAX_OPEN_FILES: u32 = 4096;

/// A process that is stuck in a driver outlives its SIGKILL.
pub const STOP_LIMIT: Duration = Duration::from_secs(10);
