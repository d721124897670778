//! Whether an order can be carried out, and the events that it gives.

use jiff::Timestamp;

use super::case::Case;
use super::error::{MAX_REASON_CHARS, OrderError};
use crate::common::Competition;
use crate::engine;
use crate::event::Event;
use crate::order::{Act, Correction, Disclosed, Matter, Order, Subject, Verdict};
use crate::rulebook::Rules;
use crate::state::State;

impl Order {
    /// A correction would change the title or the evidence under a draw that is being played.
    pub fn must_wait(&self, state: &State) -> bool {
        let track = match self.act {
            Act::Correct(Correction::Redecide { track, .. }) => Some(track),
            Act::Correct(correction) => correction.subject().map(Subject::track),
            // It would give an entry a bar that its draw does not run.
            Act::Rule {
                verdict: Verdict::Derived,
                ..
            } => Some(Competition::Generalist),
            // An open draw may hold them, or be about to choose from them.
            Act::RetireItems(_) => Some(Competition::Generalist),
            _ => None,
        };
        track == Some(Competition::Generalist) && state.model.open_draw.is_some()
    }

    /// The order itself and what follows from it, or why it cannot be carried out.
    pub fn events(
        &self,
        state: &State,
        rules: &Rules,
        now: Timestamp,
        block: u64,
    ) -> Result<Vec<Event>, OrderError> {
        if self.reason.trim().is_empty() || self.reason.chars().count() > MAX_REASON_CHARS {
            return Err(OrderError::ReasonLength);
        }
        let case = Case {
            state,
            rules,
            now,
            block,
            reason: &self.reason,
        };
        let mut order = self.clone();
        let mut effects = Vec::new();
        match &mut order.act {
            Act::Rule {
                subject,
                matter,
                since,
                verdict,
            } => {
                let (present, present_since) = state.matter(*subject, rules).unzip();
                match verdict {
                    Verdict::Clear | Verdict::Derived
                        if (*matter, *since) != (present, present_since) =>
                    {
                        return Err(OrderError::CaseChanged);
                    }
                    Verdict::Hold if case.is_absent_holder(*subject) => {
                        *matter = Some(Matter::Award)
                    }
                    Verdict::Hold if *matter != Some(Matter::Award) => *matter = present,
                    _ => {}
                }
                effects = case.rule(*subject, *matter, *verdict)?;
            }
            Act::CheckSource(entry) => {
                case.engine(*entry)?;
            }
            Act::Revoke { subject, .. } => {
                state.award(*subject, now).ok_or(OrderError::NoSuchEntry)?;
            }
            Act::Correct(correction) => effects = case.correct(*correction)?,
            Act::ConfirmRulebook(track) => {
                state
                    .engine
                    .title_at_stake(now)
                    .ok_or(OrderError::NothingToConfirm)?;
                effects.push(Event::Engine(engine::Event::ChangeConfirmed(track.clone())));
            }
            Act::RetireItems(_) => {}
            Act::Disclose(disclosed) => check_disclosure(state, disclosed)?,
            // Draws that are on record keep their version.
            Act::ActivatePool { starts, .. } => *starts = now.max(*starts),
        }
        Ok([vec![Event::Ordered(order)], effects].concat())
    }
}

/// One set of draws has one sample, so that the owner cannot try again for a luckier one.
fn check_disclosure(state: &State, disclosed: &Disclosed) -> Result<(), OrderError> {
    let due = state.to_disclose(disclosed.entry);
    let (draws, block) = due.ok_or(OrderError::NothingToDisclose)?;
    let known_hash = state.disclosed_hash(disclosed.entry, block);
    if state.disclosure_of(disclosed.entry, &draws).is_some() {
        Err(OrderError::AlreadyDisclosed)
    } else if draws != disclosed.draws
        || block != disclosed.block
        || known_hash.is_some_and(|known| known != disclosed.block_hash)
    {
        Err(OrderError::OtherDisclosure)
    } else {
        Ok(())
    }
}
