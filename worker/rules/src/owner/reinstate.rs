//! Which entries the owner may reinstate.

use super::case::Case;
use super::error::OrderError;
use crate::{engine, model};

impl Case<'_> {
    pub(super) fn has_lost_title_to_strikes(&self, id: model::EntryId) -> bool {
        self.state.model.had_title(id) && self.model(id).is_ok_and(model::Entry::is_struck_out)
    }

    pub(super) fn reinstate_model(
        &self,
        entry: &model::Entry,
    ) -> Result<Vec<model::Event>, OrderError> {
        let state = &self.state.model;
        // An exact copy has had no other copy check, so it must be admitted again.
        let is_unchecked = entry.copy_of.is_some() && !state.had_title(entry.id);
        if entry.stage == model::Stage::Withdrawn {
            return Err(OrderError::NotCommitted);
        } else if is_unchecked || !state.ended.contains_key(&entry.id) {
            return Err(OrderError::NothingToUndo);
        } else if !state.rejected_on_chain.contains(&entry.id) {
            return Err(OrderError::NotCommitted);
        }
        let lifted = model::Event::StrikeLifted { entry: entry.id };
        let mut events = Vec::from_iter(entry.is_struck_out().then_some(lifted));
        let rules = &self.rules.slot;
        events.extend(model::reinstate(
            state,
            &events,
            &[entry.id],
            rules,
            self.now,
        ));
        Ok(events)
    }

    pub(super) fn reinstate_engine(
        &self,
        entry: &engine::Entry,
    ) -> Result<Vec<engine::Event>, OrderError> {
        let state = &self.state.engine;
        let has_lost_title = state.has_lost_title(entry.id);
        let is_rejected =
            entry.is_struck() || matches!(entry.stage, engine::Stage::Rejected { .. });
        let can_be_taken_back = is_rejected && entry.stage_before_end.is_some();
        if !state.committed.contains(&entry.id) {
            return Err(OrderError::NotCommitted);
        } else if !has_lost_title && !can_be_taken_back {
            return Err(OrderError::NothingToUndo);
        } else if has_lost_title
            && entry.not_valid_in_a_row() >= self.rules.engine.title.vacate_after
        {
            return Err(OrderError::StillNotValid);
        }
        let mut events = self.lift_copy_strike(entry).unwrap_or_default();
        events.extend(engine::reinstate(state, entry, &self.rules.engine));
        Ok(events)
    }
}
