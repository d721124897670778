//! What follows when the owner clears, holds or rejects an entry.

use super::{Case, Matter, Subject, Verdict};
use crate::engine::title;
use crate::{Code, Entry, Event, Review, review};

const NOTHING_AWAITS: &str = "nothing about it awaits review";
const IS_OUT: &str = "it is out of the competition already";

impl Case<'_> {
    pub(super) fn rule(
        &self,
        subject: Subject,
        matter: Option<Matter>,
        verdict: Verdict,
    ) -> Result<Vec<Event>, &'static str> {
        match subject {
            Subject::Model(id) => self.rule_on_model(self.model(id)?, matter, verdict),
            Subject::Engine(id) => self.rule_on_engine(self.engine(id)?, matter, verdict),
        }
    }

    fn rule_on_model(
        &self,
        entry: &Entry,
        matter: Option<Matter>,
        verdict: Verdict,
    ) -> Result<Vec<Event>, &'static str> {
        let reason = self.reason.to_owned();
        let review = match (verdict, matter) {
            (Verdict::Copy, _) => return Err("only engines get copy strikes; reject it"),
            (Verdict::Clear, None) => return Err(NOTHING_AWAITS),
            (Verdict::Hold, Some(_)) | (Verdict::Clear, Some(Matter::Award)) => return Ok(vec![]),
            (Verdict::Clear, Some(_)) => Review::Clear,
            (Verdict::Hold, None) => Review::Hold(reason),
            (Verdict::Reject, Some(Matter::Award)) => {
                return Ok(vec![Event::rejected(
                    entry.id,
                    Code::ByOwner.because(reason),
                )]);
            }
            (Verdict::Reject, _) => Review::Reject(reason),
        };
        Some(review::decide(entry, &review, self.rules, self.now))
            .filter(|events| !events.is_empty())
            .ok_or(IS_OUT)
    }

    fn rule_on_engine(
        &self,
        entry: &title::Entry,
        matter: Option<Matter>,
        verdict: Verdict,
    ) -> Result<Vec<Event>, &'static str> {
        let review = match (verdict, matter) {
            (Verdict::Reject, _) => title::Review::Reject(self.reason.into()),
            (Verdict::Copy, _) => title::Review::Copy(self.reason.into()),
            (_, None) => return Err(NOTHING_AWAITS),
            (Verdict::Clear, Some(Matter::Award))
                if !self.state.docket.is_source_checked(entry.id) =>
            {
                return Err("its award is held until its source is marked as checked");
            }
            (Verdict::Hold, _) | (_, Some(Matter::Award)) => return Ok(vec![]),
            (Verdict::Clear, Some(Matter::Failures)) => title::Review::Retry,
            (Verdict::Clear, _) => title::Review::Pass,
        };
        let (competition, rules) = (&self.state.engine, &self.rules.engine.title);
        let events = title::review(competition, entry, &review, rules, self.now, self.block);
        if events.is_empty() {
            Err(IS_OUT)
        } else {
            Ok(events.into_iter().map(Event::Engine).collect())
        }
    }
}
