//! A file that the screen has found in an engine's image.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ScreenedFile {
    pub path: String,
    pub size: u64,
    pub sha256: String,
    /// Whether it came with a package or a common base, and so is not the miner's own work.
    pub is_common: bool,
    /// Whether its content is ELF.
    pub is_native: bool,
}
