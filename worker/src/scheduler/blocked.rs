//! What a cycle had to leave undone, and why.

use reax_common::clock::Jump;
use reax_common::text::error_chain;
use reax_jobs::model::RunError;
use reax_store::StoreError;
use sealed_pools::DrawError;

use crate::chain::{ChainError, Implausible};
use crate::config::paths::PathsError;
use crate::pools::LoadError;

#[derive(Debug, thiserror::Error)]
pub enum EngineTaskError {
    #[error("the rules ask for work on an entry, a session or a track that is not there")]
    Missing,
}

/// Why a task was left undone. Nobody is charged for it, and the next cycle tries again.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Chain(#[from] ChainError),
    #[error(transparent)]
    Clock(#[from] Jump),
    #[error(
        "the clock is before {0:.0}, which the worker has seen; correct it, or if it was ahead and is \
         right now, run `reax-worker confirm clock`"
    )]
    ClockBehind(jiff::Timestamp),
    #[error(transparent)]
    Snapshot(#[from] Implausible),
    #[error(
        "the snapshot is of block {block}, but block {highest} was seen; supply a newer one, or if that \
         block was mistyped, run `reax-worker confirm block {block}`"
    )]
    StaleSnapshot { block: u64, highest: u64 },
    #[error("block {0}, which the log has named as a seed, is not finalised yet")]
    NoBlock(u64),
    #[error(transparent)]
    Pool(#[from] LoadError),
    #[error("no legal draw")]
    Draw(#[from] DrawError),
    #[error("host fault")]
    Host(#[from] RunError),
    #[error("the card {name} is left out")]
    Card { name: String, source: Box<Self> },
    #[error("host fault: no card of the kind that is needed works")]
    NoCard,
    #[error("host fault: the canary cannot be run: {0}")]
    Canary(String),
    #[error(
        "host fault: a probability of the canary's has drifted by {0:.4}; undo the change of runner \
         or driver, or accept it with `reax-worker canary reset`"
    )]
    Drift(f64),
    #[error(transparent)]
    Paths(#[from] PathsError),
    #[error("the slot's first round was drawn from pool version {0:?}, which has been replaced")]
    PoolReplaced(String),
    #[error("the engine of UID {uid} waits: host fault: {reason}")]
    EngineEntry { uid: u16, reason: String },
    #[error("the engine track waits")]
    Engine(#[from] EngineTaskError),
    #[error(
        "the engine track waits: the rulebook's change of it would end the title of UID {0}; undo the \
         change, or run `reax-worker confirm rulebook --reason WHY`"
    )]
    UnconfirmedRulebook(u16),
    #[error("cannot use the review file {path}")]
    Marker {
        path: std::path::PathBuf,
        source: std::io::Error,
    },
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What a cause stops until the next cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Task,
    EngineTrack,
    Cycle,
}

/// Users know this as an abstention.
#[derive(Clone, Debug, PartialEq)]
pub struct Blocked {
    pub scope: Scope,
    pub reason: String,
}

impl Blocked {
    pub fn new(scope: Scope, cause: &Cause) -> Self {
        Self {
            scope,
            reason: error_chain(cause),
        }
    }
}

impl Cause {
    pub fn scope(&self) -> Scope {
        match self {
            // A group's exclusions may be all that stands in its way, and no pool stops an engine.
            Self::Draw(_) | Self::Pool(_) | Self::PoolReplaced(_) => Scope::Task,
            // The card is left out, and others may work.
            Self::Canary(_) | Self::Drift(_) | Self::Card { .. } | Self::NoCard => Scope::Task,
            Self::EngineEntry { .. } => Scope::Task,
            Self::Engine(_) | Self::UnconfirmedRulebook(_) => Scope::EngineTrack,
            _ => Scope::Cycle,
        }
    }
}

/// A message for each cause, without repeats.
pub fn reasons(blocked: &[Blocked]) -> Vec<String> {
    let mut reasons = Vec::new();
    for Blocked { reason, .. } in blocked {
        if !reasons.contains(reason) {
            reasons.push(reason.clone());
        }
    }
    reasons
}
