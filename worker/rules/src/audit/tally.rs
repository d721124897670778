//! What an audit has counted: all that the rules allow, but that an owner could abuse.

use jiff::Timestamp;
use serde::Serialize;

use crate::common::Competition;
use crate::model::DrawKind;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// Derived again from their figures.
    pub decisions: usize,
    pub draws: usize,
    /// Logged, and then given up without a result.
    pub abandoned_draws: usize,
    /// Their owner could have chosen them.
    pub draws_on_known_blocks: usize,
    /// The engine track's batches that were seeded.
    pub batches: usize,
    pub batches_on_known_blocks: usize,
    pub rulebooks: usize,
    /// By the owner, each with its reason in the log.
    pub corrections: usize,
    pub disclosures: usize,
    pub key_changes: usize,
    /// Repairs after a clock that was ahead, or a block number that was too high.
    pub slips: usize,
    pub imported_events: usize,
    /// Decisions and draws of an older logic than the auditor's. They are folded in, not derived again.
    pub older_logic: usize,
    /// The same, of a newer logic.
    pub newer_logic: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Tally {
    #[serde(flatten)]
    pub counts: Counts,
    pub host_faults: usize,
    /// The most first.
    pub host_faults_by_entry: Vec<HostFaults>,
    pub unplayed_draws: Vec<UnplayedDraw>,
    /// The UID of each winner whose disclosure the rulebook asks for, and the log lacks.
    pub undisclosed_winners: Vec<u16>,
}

/// How often an entry's try was dropped at no cost to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct HostFaults {
    pub track: Competition,
    pub uid: u16,
    pub submission: String,
    pub count: usize,
}

/// A draw that was due for an entry for an hour or more, and that it has not had.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UnplayedDraw {
    pub uid: u16,
    pub submission: String,
    pub kind: DrawKind,
    pub due_from: Timestamp,
    /// When it was last seen to be due.
    pub due_until: Timestamp,
}
