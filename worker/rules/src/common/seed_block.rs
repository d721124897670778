//! A block whose hash is to make a random choice.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SeedBlock {
    /// It had not been made when it was named.
    Future(u64),
    /// The snapshot file's, which its keeper knew beforehand.
    Known(u64),
}

impl SeedBlock {
    pub fn number(self) -> u64 {
        let (Self::Future(number) | Self::Known(number)) = self;
        number
    }

    /// A snapshot file has only its one block.
    pub fn later_by(self, blocks: u64) -> Self {
        match self {
            Self::Future(number) => Self::Future(number + blocks),
            Self::Known(_) => self,
        }
    }
}
