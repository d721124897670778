//! A wrong clock or block number that has been corrected, as the store and the log hold it. `heal` says
//! what follows from one.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::common::{Dated, Hotkey, Metagraph, Rewind};
use crate::model;
use crate::order::Subject;

/// What the worker has found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Slip {
    /// The clock was ahead, and is right now. The fields are those of a [`Rewind`].
    Clock {
        from: Timestamp,
        not_before: Timestamp,
    },
    /// `chain` is right, and `highest` is the highest block that any snapshot has named.
    Blocks { chain: Metagraph, highest: u64 },
}

/// The events that only a slip gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repair {
    /// Each time that the wrong clock gave is replaced by the true one.
    ClockSetBack {
        rewind: Rewind,
        /// The hotkeys whose pause began under the wrong clock.
        paused: Vec<Hotkey>,
    },
    /// The entry has the evidence back that an early crowning had dropped.
    AttemptResumed {
        entry: model::EntryId,
    },
    /// The chain has reached only this block. Each later one on record is replaced by an estimate.
    BlockSetBack {
        block: u64,
    },
    Redated {
        subject: Subject,
        dated: Dated,
    },
}
