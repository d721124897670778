//! What follows when the owner clears, holds or rejects an entry.

use super::case::Case;
use super::error::OrderError;
use crate::common::Code;
use crate::engine;
use crate::event::Event;
use crate::model::{self, Entry, Hold, Review};
use crate::order::{Matter, Subject, Verdict};

impl Case<'_> {
    pub(super) fn rule(
        &self,
        subject: Subject,
        matter: Option<Matter>,
        verdict: Verdict,
    ) -> Result<Vec<Event>, OrderError> {
        match subject {
            Subject::Model(id) => self
                .rule_on_model(self.model(id)?, matter, verdict)
                .map(|events| model::with_bars_followed(&self.state.model, events, self.now))
                .map(Event::of_models),
            Subject::Engine(id) => self
                .rule_on_engine(self.engine(id)?, matter, verdict)
                .map(Event::of_engines),
        }
    }

    /// Whether the entry has left, and gets a title or a place back if its commitment returns.
    pub(super) fn is_absent_holder(&self, subject: Subject) -> bool {
        let models = &self.state.model;
        match subject {
            Subject::Model(id) => {
                self.model(id).is_ok_and(|entry| models.can_return(entry)) && models.had_title(id)
            }
            Subject::Engine(id) => {
                self.engine(id).is_ok_and(engine::Entry::can_return)
                    && self.state.engine.has_lost_title(id)
            }
        }
    }

    fn rule_on_model(
        &self,
        entry: &Entry,
        matter: Option<Matter>,
        verdict: Verdict,
    ) -> Result<Vec<model::Event>, OrderError> {
        let reason = self.reason.to_owned();
        let can_return = self.state.model.can_return(entry);
        let review = match (verdict, matter) {
            (Verdict::Copy, _) => return Err(OrderError::CopyStrikeForModel),
            (Verdict::Derived, _) => {
                let events = model::copies::uphold(&self.state.model, entry);
                return events.ok_or(OrderError::NoDispute);
            }
            (Verdict::Clear, None) => return Err(OrderError::NothingAwaits),
            (Verdict::Hold, Some(_)) | (Verdict::Clear, Some(Matter::Award)) => return Ok(vec![]),
            (Verdict::Clear, Some(_)) => Review::Clear,
            (Verdict::Hold, None) if can_return => {
                return Ok(vec![model::Event::Held {
                    entry: entry.id,
                    hold: Hold::Flagged(reason),
                }]);
            }
            (Verdict::Hold, None) => Review::Hold(reason),
            (Verdict::Reject, _) if can_return || matter == Some(Matter::Award) => {
                return Ok(vec![model::Event::rejected(
                    entry.id,
                    Code::ByOwner.because(reason),
                )]);
            }
            (Verdict::Reject, _) => Review::Reject(reason),
        };
        Some(model::review(
            &self.state.model,
            entry,
            &review,
            &self.rules.for_models(),
            self.now,
        ))
        .filter(|events| !events.is_empty())
        .ok_or(OrderError::AlreadyOut)
    }

    fn rule_on_engine(
        &self,
        entry: &engine::Entry,
        matter: Option<Matter>,
        verdict: Verdict,
    ) -> Result<Vec<engine::Event>, OrderError> {
        let review = match (verdict, matter) {
            (Verdict::Reject, _) => engine::Review::Reject(self.reason.into()),
            (Verdict::Copy, _) => engine::Review::Copy(self.reason.into()),
            (Verdict::Derived, _) => return Err(OrderError::NoDispute),
            (_, None) => return Err(OrderError::NothingAwaits),
            (Verdict::Clear, Some(Matter::Award)) if !self.state.is_source_checked(entry.id) => {
                return Err(OrderError::SourceUnchecked);
            }
            (Verdict::Hold, _) | (_, Some(Matter::Award)) => return Ok(vec![]),
            (Verdict::Clear, Some(Matter::Failures)) => engine::Review::Retry,
            (Verdict::Clear, _) => engine::Review::Pass,
        };
        let competition = &self.state.engine;
        let rules = &self.rules.engine.title;
        let events = engine::review(competition, entry, &review, rules, self.now, self.block);
        if events.is_empty() {
            Err(OrderError::AlreadyOut)
        } else {
            Ok(events)
        }
    }
}
