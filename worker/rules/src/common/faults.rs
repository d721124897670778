//! Whose fault a failure is, and what follows if nobody knows. Both tracks use this.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::reason::Code;
use super::settings::FaultRules;
use super::time::after;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Miner,
    /// It happens without the miner's entry too. It costs the miner nothing.
    Host,
    /// It does not happen without the miner's entry, but it need not be the miner's doing.
    Unknown,
}

impl Fault {
    /// The fault of a model whose tries all failed. It is the miner's only if each try's was.
    pub fn of_tries(faults: &[Self]) -> Self {
        let excuses = [Self::Host, Self::Unknown];
        excuses
            .into_iter()
            .find(|excuse| faults.contains(excuse))
            .unwrap_or(Self::Miner)
    }
}

/// A failure, and whose fault it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Logged", into = "Logged")]
pub struct Blamed {
    pub fault: Fault,
    /// It is published, so it holds nothing private, and a miner's own words only in quotes. A host
    /// fault's reason may name the owner's files: it is never serialised, and reaches no event.
    pub reason: String,
    /// Another program's words, such as Docker's. They may name the owner's files, so they are shown
    /// only on this machine, and never serialised.
    pub detail: Option<String>,
    /// Only [`Code::NotOwner`] so far.
    pub code: Option<Code>,
}

impl Blamed {
    pub fn new(fault: Fault, reason: impl Into<String>) -> Self {
        Self {
            fault,
            reason: reason.into(),
            detail: None,
            code: None,
        }
    }

    /// The reason says what the miner must change.
    pub fn miner(reason: impl Into<String>) -> Self {
        Self::new(Fault::Miner, reason)
    }

    /// The miner's image is bound to another hotkey, or to none.
    pub fn not_owner(reason: impl Into<String>) -> Self {
        Self {
            code: Some(Code::NotOwner),
            ..Self::miner(reason)
        }
    }

    pub fn unknown(reason: impl Into<String>) -> Self {
        Self::new(Fault::Unknown, reason)
    }

    pub fn host(reason: impl Into<String>) -> Self {
        Self::new(Fault::Host, reason)
    }

    pub fn with_detail(self, detail: Option<String>) -> Self {
        Self { detail, ..self }
    }

    pub fn is_not_owner(&self) -> bool {
        self.code == Some(Code::NotOwner)
    }

    /// The same failure, said of one model of a composite track.
    pub fn within(self, model: &str) -> Self {
        Self {
            reason: format!("{model}: {}", self.reason),
            ..self
        }
    }
}

impl fmt::Display for Blamed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_not_owner() {
            f.write_str("not owner: ")?;
        }
        f.write_str(&self.reason)?;
        self.detail
            .iter()
            .try_for_each(|detail| write!(f, " ({detail})"))
    }
}

impl std::error::Error for Blamed {}

/// A [`Blamed`] as the public log holds it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Logged {
    Invalid(String),
    NotOwner(String),
    Unknown(String),
    Host,
}

impl From<Blamed> for Logged {
    fn from(blamed: Blamed) -> Self {
        match blamed.fault {
            Fault::Miner if blamed.is_not_owner() => Self::NotOwner(blamed.reason),
            Fault::Miner => Self::Invalid(blamed.reason),
            Fault::Unknown => Self::Unknown(blamed.reason),
            Fault::Host => Self::Host,
        }
    }
}

impl From<Logged> for Blamed {
    fn from(logged: Logged) -> Self {
        match logged {
            Logged::Invalid(reason) => Self::miner(reason),
            Logged::NotOwner(reason) => Self::not_owner(reason),
            Logged::Unknown(reason) => Self::unknown(reason),
            Logged::Host => Self::host(""),
        }
    }
}

/// What follows a failure of unknown cause.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NextStep {
    Retry,
    HoldForReview,
}

impl FaultRules {
    pub(crate) fn retry_at(&self, now: Timestamp) -> Timestamp {
        after(now, self.retry_s)
    }

    /// `earlier` counts the entry's failures of unknown cause before this one.
    pub(crate) fn after_unknown_fault(&self, earlier: usize) -> NextStep {
        if earlier + 1 >= self.unknown_limit {
            NextStep::HoldForReview
        } else {
            NextStep::Retry
        }
    }
}
