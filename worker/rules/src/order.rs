//! The owner's orders, as the store and the log hold them. `owner` says what follows from one.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::common::Competition;
use crate::engine;
use crate::model::{DrawNumber, EntryId};

/// An entry of either track.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Model(EntryId),
    Engine(engine::EntryId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub act: Act,
    /// It is published.
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    /// `matter` is what awaited the owner when it was given, and `since` from when, so that clearing it
    /// settles no later one.
    Rule {
        subject: Subject,
        matter: Option<Matter>,
        since: Option<Timestamp>,
        verdict: Verdict,
    },
    CheckSource(engine::EntryId),
    /// Ends the approvals of the entry's award that were signed at these times.
    Revoke {
        subject: Subject,
        approved_at: Vec<i64>,
    },
    Correct(Correction),
    ActivatePool {
        version: String,
        starts: Timestamp,
    },
    /// Lets a change of the engine track end its title. It holds [`engine::Track::confirmation`].
    ConfirmRulebook(String),
    Disclose(Disclosed),
    /// Takes items out of every later draw. Only the worker's secret ties a tag to an item.
    RetireItems(Vec<String>),
}

/// Retires the items that a disclosure opens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Disclosed {
    pub entry: EntryId,
    pub draws: Vec<DrawNumber>,
    /// The one that the last of those draws has named.
    pub block: u64,
    pub block_hash: String,
    /// Their ids, sorted.
    pub items: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Clear,
    Hold,
    Reject,
    /// Rejects an engine, with a strike.
    Copy,
    /// Decides that a model's disputed links are real.
    Derived,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Matter {
    /// An image before its first run.
    FirstRun,
    /// Its runs keep failing for no known cause.
    Failures,
    Flag,
    Award,
    /// It cannot be run, and others wait for it. This needs no ruling.
    Stall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Correction {
    /// `result` is a model's draw, or an engine's session.
    Void {
        subject: Subject,
        result: u32,
    },
    Requeue(Subject),
    LiftStrike(Subject),
    /// Undoes a rejection, or whatever else took an entry's title.
    Reinstate(Subject),
    /// Only a track's latest slot, since every later one has built on the earlier.
    Redecide {
        track: Competition,
        slot: Timestamp,
        with: Option<Subject>,
    },
}

impl Correction {
    pub fn subject(self) -> Option<Subject> {
        match self {
            Self::Void { subject, .. }
            | Self::Requeue(subject)
            | Self::LiftStrike(subject)
            | Self::Reinstate(subject) => Some(subject),
            Self::Redecide { with, .. } => with,
        }
    }
}

impl Subject {
    pub fn track(self) -> Competition {
        match self {
            Self::Model(_) => Competition::Generalist,
            Self::Engine(_) => Competition::Engine,
        }
    }
}

impl Order {
    pub fn subject(&self) -> Option<Subject> {
        match self.act {
            Act::Rule { subject, .. } | Act::Revoke { subject, .. } => Some(subject),
            Act::CheckSource(entry) => Some(Subject::Engine(entry)),
            Act::Correct(correction) => correction.subject(),
            Act::Disclose(Disclosed { entry, .. }) => Some(Subject::Model(entry)),
            Act::ActivatePool { .. } | Act::ConfirmRulebook(_) | Act::RetireItems(_) => None,
        }
    }
}
