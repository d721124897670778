//! Why the rules gave a verdict: a code that rules and audits compare, and a text for people.

use serde::{Deserialize, Serialize};

/// Tells apart the verdicts that share one kind of event. The names are in the signed log.
///
/// Events of version 0.1, and most events that were taken over from upstream, have no code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    // An entry is over its coldkey's limits.
    TooManyOpenEntries,
    TooManyNewEntries,

    // A model is rejected.
    Refused,
    NoWeights,
    OtherRevision,
    SameAsBase,
    RepoUnreachable,
    StruckOut,
    ByOwner,

    // A model waits for its base.
    BaseUnusable,
    BaseFailed,

    // A model is not better.
    ScreenedOut,
    UnderEntryFloor,
    GainOverHolder,
    GainOverBase,
    GainOverParent,
    CompetenceOverParent,
    GainOverNearHolder,
    HitsOverNearHolder,
    FailedSlotRound,
    HolderHasBetterEntry,
    TrailedLeader,

    // An engine's image is refused.
    NotOwner,

    // An engine is invalid.
    InvalidSession,
    NotValidInARow,

    // An engine is no longer a challenger.
    CopiesUnchecked,
    BarredFromTitle,
    AwaitsReview,
    Paused,
    ParentUnscored,
    UnderBar,
    UnderParentLine,
    DoesNotDisplace,
    RivalIsFaster,
    Displaced,
    CannotBeMeasured,

    /// A code of a later version of the logic.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub code: Code,
    /// It is published. It may be reworded at any time, so no rule reads it.
    pub text: String,
}

impl Code {
    pub(crate) fn because(self, text: impl Into<String>) -> Reason {
        Reason {
            code: self,
            text: text.into(),
        }
    }
}
