//! Why a record does not follow from the log before it.

use serde_json::json;

use crate::common::SettingError;
use crate::event::Event;
use crate::model::Contradiction;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AuditError {
    #[error("the secret has changed")]
    SecretChanged,
    #[error(transparent)]
    Rulebook(#[from] SettingError),
    #[error("the rulebook changes for a time that has passed, or for the open draw")]
    Backdated,
    #[error("an import follows other events")]
    LateImport,
    #[error("the worker uses older logic than it once did: version {to} after {from}")]
    LogicGoesDown { from: u32, to: u32 },
    #[error("it is dated before an earlier record")]
    TimeGoesBack,
    #[error("a draw's number is not the next")]
    DrawNumber,
    #[error("a draw precedes its pool's root")]
    DrawBeforePool,
    #[error("the rules do not call for this draw")]
    DrawNotDue,
    #[error("a draw is seeded by another block than it named")]
    OtherSeedBlock,
    #[error("a draw is played without its seed")]
    Unseeded,
    #[error(transparent)]
    Figures(#[from] Contradiction),
    #[error("the clock is set back, but the log's times do not fit that")]
    ClockNotAhead,
    #[error("a snapshot of the chain is logged as a decision")]
    SnapshotAsDecision,
    #[error("a decision has no figures")]
    NoFigures,
    #[error("the rules do not call for this decision")]
    NotDue,
    /// The first event that differs. `None` stands for the end of the decision's events.
    #[error("the log says {}, but its figures give {}", json!(.logged), json!(.derived))]
    OtherDecision {
        logged: Option<Box<Event>>,
        derived: Option<Box<Event>>,
    },
}
