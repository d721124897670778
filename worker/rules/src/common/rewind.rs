//! The true times and blocks of what was recorded under a wrong clock or a mistyped block.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::metagraph::{BLOCK_S, Metagraph};

/// A time that a huge block number gave has saturated, so its error is smaller than the number's.
const LARGEST_ERROR_S: u64 = 10 * 365 * 86_400;

/// A clock that was ahead has been corrected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rewind {
    /// The last time that the wrong clock showed.
    pub from: Timestamp,
    /// The true time of the correction.
    pub to: Timestamp,
    /// The last time on record before the clock went wrong.
    pub not_before: Timestamp,
}

impl Rewind {
    pub(crate) fn is_ahead(&self, time: Timestamp) -> bool {
        time > self.to
    }

    /// A time that was computed from the wrong clock, less that clock's error.
    pub(crate) fn shifted(&self, time: Timestamp) -> Timestamp {
        time.checked_sub(self.from.duration_since(self.to))
            .unwrap_or(Timestamp::MIN)
    }

    /// When something has really happened. It is the latest possible time, so no wait gets shorter.
    pub(crate) fn true_time(&self, time: Timestamp) -> Timestamp {
        if self.is_ahead(time) {
            self.shifted(time).max(self.not_before).min(self.to)
        } else {
            time
        }
    }

    pub(crate) fn correct<'a>(&self, times: impl IntoIterator<Item = &'a mut Timestamp>) {
        for time in times {
            *time = self.true_time(*time);
        }
    }

    /// A retry has no use for a longer wait than it has had.
    pub(crate) fn end_wait(&self, until: &mut Timestamp) {
        *until = self.to.min(*until);
    }
}

/// The block of a commitment, and that block's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dated {
    pub block: u64,
    pub made: Timestamp,
}

impl Dated {
    /// The right date, if the row's block was too low. An edit of the commitment also raises that
    /// block, but to one after `seen_block`, that of the first snapshot with the commitment.
    pub(crate) fn raised(
        self,
        row_block: Option<u64>,
        seen_block: Option<u64>,
        chain: &Metagraph,
        now: Timestamp,
    ) -> Option<Self> {
        let block = row_block?;
        let seen_block = seen_block.filter(|seen| *seen <= chain.block)?;
        (self.block < block && block <= seen_block).then(|| Self {
            block,
            made: chain.time_of(block, now).min(now),
        })
    }

    /// The right date, if this one came from a block number that was too high.
    ///
    /// `row_block` is the commitment's block in `chain`. On a chain that never goes down.
    /// `highest` is the highest block that any snapshot has named.
    pub(crate) fn corrected(
        self,
        row_block: Option<u64>,
        chain: &Metagraph,
        highest: u64,
        now: Timestamp,
    ) -> Option<Self> {
        let excess = highest.saturating_sub(chain.block);
        let bounds = row_block
            .into_iter()
            .chain((excess > 0).then_some(chain.block));
        let block = bounds.fold(self.block, u64::min);
        let made = chain.time_of(block, now).min(now);
        // A snapshot's own block, if too high, made each of its new commitments look that much older.
        let error_s = excess
            .saturating_mul(BLOCK_S.unsigned_abs())
            .min(LARGEST_ERROR_S);
        let too_old_s = u64::try_from(made.duration_since(self.made).as_secs()).unwrap_or(0);
        if excess > 0 && too_old_s > error_s / 2 {
            return Some(Self { block, made });
        }
        (block < self.block).then(|| Self {
            block,
            made: made.min(self.made),
        })
    }
}
