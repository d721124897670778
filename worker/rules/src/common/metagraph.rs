//! The subnet at one block: who is registered, and what each hotkey commits.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::commitment::{ModelRef, Submission};
use super::keys::{Coldkey, Hotkey};

pub const BLOCK_S: i64 = 12;

/// It must be whole: a hotkey that is absent has been pruned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metagraph {
    pub block: u64,
    /// When that block was made. A snapshot file may leave it out.
    pub time: Option<Timestamp>,
    pub immunity_blocks: u64,
    /// The subnet owner's hotkey.
    pub owner: Option<Hotkey>,
    pub neurons: Vec<Neuron>,
}

/// A registered hotkey.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Neuron {
    pub uid: u16,
    pub hotkey: Hotkey,
    pub coldkey: Coldkey,
    /// A snapshot file may leave it out.
    pub registered_block: Option<u64>,
    /// When its commitment was last written, which an edit of its inference field does too.
    pub commitment_block: u64,
    pub submission: Option<Submission>,
}

impl Metagraph {
    /// When a past or future block is made. A snapshot with no time counts as made `now`.
    pub fn time_of(&self, block: u64, now: Timestamp) -> Timestamp {
        let time = self.time.unwrap_or(now);
        let blocks = i64::try_from(block.abs_diff(self.block)).unwrap_or(i64::MAX);
        let span = SignedDuration::from_secs(blocks.saturating_mul(BLOCK_S));
        if block < self.block {
            time.checked_sub(span).unwrap_or(Timestamp::MIN)
        } else {
            time.checked_add(span).unwrap_or(Timestamp::MAX)
        }
    }
}

impl Neuron {
    /// A commitment outlives a prune, but counts only from the new registration.
    pub fn since_block(&self) -> u64 {
        self.commitment_block
            .max(self.registered_block.unwrap_or(0))
    }

    /// Whether the hotkey is not known to have committed or registered since `block`.
    pub(crate) fn is_unchanged_since(&self, block: u64) -> bool {
        self.since_block() <= block
    }

    /// Whether its commitment of `block` may still stand, although it cannot be read now.
    pub(crate) fn hides_commitment_of(&self, block: u64) -> bool {
        self.submission == Some(Submission::Void) && self.is_unchanged_since(block)
    }

    pub fn model(&self) -> Option<&ModelRef> {
        match &self.submission {
            Some(Submission::Model(model)) => Some(model),
            Some(Submission::Engine { .. } | Submission::Void) | None => None,
        }
    }
}
