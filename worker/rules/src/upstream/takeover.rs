//! The result of reading upstream's files.

use std::collections::BTreeMap;

use jiff::Timestamp;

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
