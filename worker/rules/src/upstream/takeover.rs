//! The result of reading upstream's files.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::state_file::MODELS_FILE;
use crate::common::CommitmentError;
use crate::engine::quoted;
use crate::event::Event;

/// What upstream's files come to here.
#[derive(Debug, Default)]
pub struct Takeover {
    /// Each with the time at which it is taken to have happened.
    pub events: Vec<(Timestamp, Event)>,
    /// Private, as is the next.
    pub item_uses: BTreeMap<String, u32>,
    /// What entries that are under way have seen. They become [`crate::model::DrawNumber::UPSTREAM`].
    pub items_seen: Vec<String>,
    /// No older snapshot of the chain may be taken in.
    pub highest_block: u64,
    /// Tracks that have ended, or that are not live.
    pub left_out: Vec<String>,
}

/// Why upstream's files cannot be taken over.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TakeoverError {
    #[error("{MODELS_FILE}: a title names {}, which has no submission", quoted(.0))]
    UnknownHolder(String),
    #[error("{MODELS_FILE}: UID {0} has the status champion, but the track does not name it")]
    UnnamedChampion(u16),
    #[error("{MODELS_FILE}: UID {uid}: {cause}")]
    Model { uid: u16, cause: CommitmentError },
    #[error("{MODELS_FILE}: UID {0}: it has a title but no score")]
    TitleWithoutScore(u16),
    #[error("{MODELS_FILE}: UID {0}: a tensor hash is not 64 hex digits")]
    TensorHash(u16),
}
