//! The owner's orders: rulings on what awaits review, corrections, and changes of the pool.
//!
//! An order is an outcome like any other, so the public log holds it and an audit derives its effects.

mod correction;
mod deadline;
mod docket;
mod ruling;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engine::title;
use crate::shares::Competition;
use crate::{EntryId, Event, Rules, State};
pub use correction::Correction;
pub use deadline::ReviewRules;
pub use docket::{Awaiting, Docket, Matter, Status};

pub const MAX_REASON_CHARS: usize = 1000;

/// An entry of either track.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Model(EntryId),
    Engine(title::EntryId),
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
    CheckSource(title::EntryId),
    Correct(Correction),
    ActivatePool {
        version: String,
        starts: Timestamp,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Clear,
    Hold,
    Reject,
    /// Rejects an engine, with a strike.
    Copy,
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
            Act::Rule { subject, .. } => Some(subject),
            Act::CheckSource(entry) => Some(Subject::Engine(entry)),
            Act::Correct(correction) => correction.subject(),
            Act::ActivatePool { .. } => None,
        }
    }

    /// A correction would change the title or the evidence under a draw that is being played.
    pub fn must_wait(&self, state: &State) -> bool {
        let track = match self.act {
            Act::Correct(Correction::Redecide { track, .. }) => Some(track),
            Act::Correct(correction) => correction.subject().map(Subject::track),
            _ => None,
        };
        track == Some(Competition::Generalist) && state.open_draw.is_some()
    }

    /// The order itself and what follows from it, or why it cannot be carried out.
    pub fn events(
        &self,
        state: &State,
        rules: &Rules,
        now: Timestamp,
        block: u64,
    ) -> Result<Vec<Event>, String> {
        if self.reason.trim().is_empty() || self.reason.chars().count() > MAX_REASON_CHARS {
            return Err(format!(
                "a reason must have 1 to {MAX_REASON_CHARS} characters"
            ));
        }
        let case = Case {
            state,
            rules,
            now,
            block,
            reason: &self.reason,
        };
        let (mut order, mut effects) = (self.clone(), Vec::new());
        match &mut order.act {
            Act::Rule {
                subject,
                matter,
                since,
                verdict,
            } => {
                let (present, present_since) = state.matter(*subject, rules).unzip();
                match verdict {
                    Verdict::Clear if (*matter, *since) != (present, present_since) => {
                        return Err("its case has changed meanwhile; look at it again".into());
                    }
                    Verdict::Hold if *matter != Some(Matter::Award) => *matter = present,
                    _ => {}
                }
                effects = case.rule(*subject, *matter, *verdict)?;
            }
            Act::CheckSource(entry) => drop(case.engine(*entry)?),
            Act::Correct(correction) => effects = case.correct(*correction)?,
            // Draws that are on record keep their version.
            Act::ActivatePool { starts, .. } => *starts = now.max(*starts),
        }
        Ok([vec![Event::Ordered(order)], effects].concat())
    }
}

/// An order while it is decided.
struct Case<'a> {
    state: &'a State,
    rules: &'a Rules,
    now: Timestamp,
    block: u64,
    reason: &'a str,
}

impl Case<'_> {
    fn model(&self, id: EntryId) -> Result<&crate::Entry, &'static str> {
        self.state.entries.get(&id).ok_or("there is no such entry")
    }

    fn engine(&self, id: title::EntryId) -> Result<&title::Entry, &'static str> {
        self.state
            .engine
            .entries
            .get(&id)
            .ok_or("there is no such entry")
    }
}
