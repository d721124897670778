//! What the worker reports after doing a task of the engine track.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::copies::SharedFiles;
use super::entry::{EntryId, Figures, Screened};
use super::measurement::score::LogRatios;
use super::review::Review;
use crate::common::{Blamed, SeedBlock};

/// One model of one image, beside its reference.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Run {
    pub session: u32,
    /// Whose image it is: the session's entry's, or its parent's.
    pub entry: EntryId,
    pub model: String,
    /// Whether the model has had a run in this session, to which this one adds pairs on new items.
    pub is_repeat: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// `at` is the task's. The block is the latest snapshot's.
    Advance {
        at: Timestamp,
        block: u64,
        /// Only version 0.1 gave it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        block_hash: Option<String>,
    },
    SeedNamed(SeedBlock),
    Seeded {
        block: u64,
        block_hash: String,
    },
    #[serde(rename = "traced")]
    CopiesChecked(EntryId, Vec<SharedFiles>),
    Screened(EntryId, Result<Screened, Blamed>),
    /// The ratios are this run's alone, of two pairs or more.
    Measured(Run, Result<(LogRatios, Figures), Blamed>),
    Review {
        entry: EntryId,
        review: Review,
        block: u64,
    },
}
