//! `reax-runner device`: one [`Report`] on the device that a run with the same flags would use.
//!
//! That command is given nothing private, so its report may hold text.

use serde::{Deserialize, Serialize};

/// The longest report that the worker reads.
pub const MAX_REPORT_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub runner_version: String,
    /// `None` on the CPU.
    pub card: Option<Card>,
}

/// A GPU, and the software that decides the last bits of its answers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    /// As `nvidia-smi -L` prints it: `GPU-` and 32 hex digits in five groups.
    pub uuid: String,
    pub name: String,
    /// The compute capability, such as `12.0`.
    pub capability: String,
    pub memory_mib: u64,
    /// The driver's release, such as `580.65.06`, if the file name of its library tells it.
    pub driver: Option<String>,
    /// The newest CUDA version that the driver supports, such as `13.0`.
    pub cuda: String,
    /// Such as `13.1.0`.
    pub cublas: String,
}
