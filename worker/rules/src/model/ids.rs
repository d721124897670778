//! The numbers of entries and draws.

use serde::{Deserialize, Serialize};

/// Entries are numbered from 1 as they are first seen; a UID may have many over time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntryId(pub u32);

/// Draws are numbered from 1, without gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DrawNumber(pub u32);

impl DrawNumber {
    /// Stands for the draws that upstream's worker made.
    pub const UPSTREAM: Self = Self(0);
}
