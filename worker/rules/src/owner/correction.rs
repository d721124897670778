//! Fixing a wrong result. Nothing is rewritten: each correction is a further event.

use jiff::Timestamp;

use super::case::Case;
use super::error::OrderError;
use crate::common::{Competition, Fault, after};
use crate::engine;
use crate::event::Event;
use crate::model::{self, DrawKind, DrawNumber, DrawResult, Entry, EntryId, Stage};
use crate::order::{Correction, Subject};
use crate::state::State;

impl State {
    /// The one that can be decided again.
    pub fn last_slot(&self, track: Competition) -> Option<Timestamp> {
        match track {
            Competition::Generalist => self.model.latest_slot.as_ref().map(|(slot, _)| *slot),
            Competition::Engine => {
                self.engine
                    .reopened
                    .or(self.engine.reigns.last().map(|reign| reign.slot))
            }
        }
    }
}

impl Case<'_> {
    pub(super) fn correct(&self, correction: Correction) -> Result<Vec<Event>, OrderError> {
        use Subject::{Engine, Model};

        match correction {
            Correction::Void {
                subject: Model(id),
                result,
            } => self
                .void_result(self.model(id)?, DrawNumber(result))
                .map(Event::of_models),
            Correction::Void {
                subject: Engine(id),
                result,
            } => void_session(self.engine(id)?, result).map(Event::of_engines),
            Correction::Requeue(Model(id)) => requeue_model(self.model(id)?).map(Event::of_models),
            Correction::Requeue(Engine(id)) => {
                self.requeue_engine(self.engine(id)?).map(Event::of_engines)
            }
            Correction::Reinstate(Model(id)) => {
                self.reinstate_model(self.model(id)?).map(Event::of_models)
            }
            Correction::Reinstate(Engine(id)) => self
                .reinstate_engine(self.engine(id)?)
                .map(Event::of_engines),
            Correction::LiftStrike(Model(id)) if self.has_lost_title_to_strikes(id) => {
                self.reinstate_model(self.model(id)?).map(Event::of_models)
            }
            Correction::LiftStrike(Model(id)) => {
                lift_run_strike(self.model(id)?).map(Event::of_models)
            }
            Correction::LiftStrike(Engine(id)) => self
                .lift_copy_strike(self.engine(id)?)
                .map(Event::of_engines),
            Correction::Redecide { track, slot, with } => {
                if self.state.last_slot(track).ok_or(OrderError::NoSlot)? != slot {
                    return Err(OrderError::NotLatestSlot);
                }
                match (track, with) {
                    (Competition::Generalist, None) => {
                        self.reopen_model_slot(slot, None).map(Event::of_models)
                    }
                    (Competition::Generalist, Some(Model(id))) => {
                        self.reopen_model_slot(slot, Some(id)).map(Event::of_models)
                    }
                    (Competition::Engine, None) => {
                        self.reopen_engine_slot(slot, None).map(Event::of_engines)
                    }
                    (Competition::Engine, Some(Engine(id))) => self
                        .reopen_engine_slot(slot, Some(id))
                        .map(Event::of_engines),
                    _ => Err(OrderError::CannotJoin),
                }
            }
        }
    }

    /// A challenger gets the lost draw again. A title stands until its slot is decided again.
    fn void_result(
        &self,
        entry: &Entry,
        draw: DrawNumber,
    ) -> Result<Vec<model::Event>, OrderError> {
        let result = entry.results.iter().find(|result| result.draw == draw);
        let &DrawResult {
            kind, ref holders, ..
        } = result.ok_or(OrderError::NoSuchResult)?;
        let is_titled = matches!(entry.stage, Stage::Champion | Stage::FormerChampion);
        if let DrawKind::SlotRound { .. } = kind {
            return Err(OrderError::SharedRound);
        } else if is_titled && entry.attempt().iter().all(|result| result.draw == draw) {
            return Err(OrderError::OnlyResult);
        }
        let can_go_on = entry.stage.is_open() || matches!(entry.stage, Stage::NotBetter { .. });
        let counts = entry.evidence().any(|result| result.draw == draw)
            || entry
                .attempt()
                .last()
                .is_some_and(|result| result.draw == draw);
        // Its first stage stands only against the holders that it was drawn against.
        let lost = if holders == self.state.model.holders() {
            kind
        } else {
            DrawKind::First
        };
        let again = (can_go_on && counts).then(|| model::draw_again(entry.id, lost, self.now));
        Ok([model::Event::Voided {
            entry: entry.id,
            draw,
        }]
        .into_iter()
        .chain(again)
        .collect())
    }

    fn reopen_model_slot(
        &self,
        slot: Timestamp,
        with: Option<EntryId>,
    ) -> Result<Vec<model::Event>, OrderError> {
        let state = &self.state.model;
        match with.map(|id| self.model(id)).transpose()? {
            Some(late) if state.has_missed(late, slot) => {}
            Some(late) if !matches!(late.stage, Stage::Confirmed { slot: own } if own > slot) => {
                return Err(OrderError::CannotJoin);
            }
            Some(late) if after(late.made, self.rules.slot.cutoff_s) > slot => {
                return Err(OrderError::CommittedAfterCutoff);
            }
            None if state.entries.values().all(|entry| entry.slot != Some(slot)) => {
                return Err(OrderError::NoSlotEntries);
            }
            _ => {}
        }
        Ok(model::reopen_slot(state, slot, with, self.now))
    }

    fn requeue_engine(&self, entry: &engine::Entry) -> Result<Vec<engine::Event>, OrderError> {
        match entry.stage {
            engine::Stage::Champion => Err(OrderError::HasTitle),
            engine::Stage::Copy { .. } => Err(OrderError::HasCopyStrike),
            _ if !self.state.engine.committed.contains(&entry.id) => Err(OrderError::NotCommitted),
            _ => Ok(vec![engine::Event::Requeued { entry: entry.id }]),
        }
    }

    pub(super) fn lift_copy_strike(
        &self,
        entry: &engine::Entry,
    ) -> Result<Vec<engine::Event>, OrderError> {
        let strikes = self.state.engine.strikes(&entry.commitment.hotkey).len();
        let ends_pause = strikes <= self.rules.engine.title.pause_from_strike;
        let lifted = engine::Event::StrikeLifted {
            entry: entry.id,
            ends_pause,
        };
        entry
            .is_struck()
            .then(|| vec![lifted])
            .ok_or(OrderError::NoStrike)
    }

    /// The crowning is undone, and its winner or `with` is judged at that slot by what is on record now.
    fn reopen_engine_slot(
        &self,
        slot: Timestamp,
        with: Option<engine::EntryId>,
    ) -> Result<Vec<engine::Event>, OrderError> {
        let competition = &self.state.engine;
        let winner = competition
            .reigns
            .last()
            .filter(|_| competition.reopened.is_none());
        if with.is_some() && competition.confirmed().map(|(entry, _)| entry.id) != with {
            return Err(OrderError::CannotJoin);
        }
        let entry = with.or(winner.map(|reign| reign.entry));
        let entry = self.engine(entry.ok_or(OrderError::AlreadyUndone)?)?;
        if with.is_some() && entry.made > slot {
            return Err(OrderError::CommittedAfterSlot);
        }
        let valid = entry
            .measurements
            .iter()
            .filter(|measurement| measurement.is_valid())
            .count();
        let is_confirmed = entry.stage.is_active()
            && competition.committed.contains(&entry.id)
            && valid >= self.rules.engine.title.sessions;
        let confirmed = engine::Event::Confirmed {
            entry: entry.id,
            slot,
        };
        Ok([engine::Event::SlotReopened]
            .into_iter()
            .chain(is_confirmed.then_some(confirmed))
            .collect())
    }
}

fn requeue_model(entry: &Entry) -> Result<Vec<model::Event>, OrderError> {
    match entry.stage {
        Stage::Champion | Stage::FormerChampion => Err(OrderError::HasTitle),
        Stage::Withdrawn => Err(OrderError::NotCommitted),
        _ => Ok(vec![
            model::Event::Requeued { entry: entry.id },
            model::Event::Restarted { entry: entry.id },
        ]),
    }
}

/// Lifts the latest. If that one had ended the entry, the entry queues again.
fn lift_run_strike(entry: &Entry) -> Result<Vec<model::Event>, OrderError> {
    if !entry.runs.contains(&Some(Fault::Miner)) {
        return Err(OrderError::NoStrike);
    }

    let again = entry
        .is_struck_out()
        .then_some(model::Event::Restarted { entry: entry.id });
    Ok([model::Event::StrikeLifted { entry: entry.id }]
        .into_iter()
        .chain(again)
        .collect())
}

fn void_session(entry: &engine::Entry, session: u32) -> Result<Vec<engine::Event>, OrderError> {
    let mut others = entry
        .measurements
        .iter()
        .filter(|measurement| measurement.session != session);
    if entry
        .measurements
        .iter()
        .all(|measurement| measurement.session != session)
    {
        Err(OrderError::NoSuchSession)
    } else if entry.stage == engine::Stage::Champion
        && !others.any(|measurement| measurement.is_valid())
    {
        Err(OrderError::OnlyResult)
    } else {
        Ok(vec![engine::Event::SessionVoided {
            entry: entry.id,
            session,
        }])
    }
}
