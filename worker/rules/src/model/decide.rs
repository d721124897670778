//! From an outcome to the events that follow from it.

use jiff::Timestamp;

use super::draw::{DrawKind, DrawResult, Measured, OpenDraw, Round, SealedDraw};
use super::entry::{Entry, Hold, Stage};
use super::event::Event;
use super::outcome::{DrawOutcome, Outcome, RunResult};
use super::settings::TrackRules;
use super::state::State;
use super::{challenge, faults, holders, intake, parents, plan, recheck, review, slot, unready};
use crate::common::{Code, Fault};

/// An outcome that nothing waits for any more gives no event.
pub(crate) fn decide(
    state: &State,
    outcome: &Outcome,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let entry = |id| state.entries.get(id);
    let open_draw = state.open_draw.as_ref();
    let events = match outcome {
        Outcome::Admission(id, admission) => {
            entry(id).map(|entry| intake::admit(state, entry, admission, rules, now))
        }
        Outcome::Review(id, review) => {
            entry(id).map(|entry| review::decide(state, entry, review, rules, now))
        }
        Outcome::Recheck(id, found) => {
            entry(id).map(|entry| recheck::decide(state, entry, found, rules, now))
        }
        Outcome::Unready(unready) => Some(unready::decide(state, unready, rules, now)),
        Outcome::SlotEnded => {
            plan::may_end_slot(state, rules.slot, now).then(|| slot::crown(state, rules.slot, now))
        }
        Outcome::Draw(outcome) => open_draw.map(|draw| {
            let finished = FinishedDraw {
                state,
                draw,
                outcome,
                rules,
                now,
            };
            finished.events()
        }),
        // Challengers may have seen the items, so they count as used.
        Outcome::DrawLost => open_draw.map(|draw| {
            vec![Event::DrawClosed {
                draw: draw.number,
                spent: true,
                runs: 0,
            }]
        }),
    };
    holders::with_bars_followed(state, events.unwrap_or_default(), now)
}

struct FinishedDraw<'a> {
    state: &'a State,
    draw: &'a OpenDraw,
    outcome: &'a DrawOutcome,
    rules: &'a TrackRules<'a>,
    now: Timestamp,
}

impl FinishedDraw<'_> {
    fn events(&self) -> Vec<Event> {
        let spent = self.is_spent();
        let runs = self.outcome.shown_to.len();
        let mut events = vec![Event::DrawClosed {
            draw: self.draw.number,
            spent,
            runs,
        }];
        events.extend(self.outcome.seal.clone().map(|seal| Event::AnswersSealed {
            draw: self.draw.number,
            sealed: SealedDraw {
                opened: self.draw.opened,
                seal,
            },
        }));
        for (entry, run_result) in self.members() {
            if let Some(RunResult::Answered(measured)) = run_result {
                events.extend(parents::add_twins(entry, measured));
            }
        }
        match self.draw.group.kind {
            DrawKind::SlotRound { slot } => self.slot_round(slot, &mut events),
            DrawKind::Screening
            | DrawKind::First
            | DrawKind::CloseCall
            | DrawKind::Confirmation => {
                self.challenge(&mut events);
            }
        }
        events
    }

    /// Items count as used once any model but a holder's has seen them. Miners choose bases too.
    fn is_spent(&self) -> bool {
        let holders = self
            .draw
            .group
            .holders
            .iter()
            .filter_map(|id| self.state.entries.get(id));
        let models: Vec<_> = holders.map(|holder| &holder.commitment.model).collect();
        self.outcome
            .shown_to
            .iter()
            .any(|model| !models.contains(&model))
    }

    fn challenge(&self, events: &mut Vec<Event>) {
        for holder in self.state.active(&self.draw.group.holders) {
            match self.outcome.run_results.get(&holder.id) {
                Some(RunResult::Answered(measured)) => events.push(self.scored(holder, measured)),
                Some(RunResult::Failed(fault)) => {
                    events.extend(faults::charge_holder(holder, *fault, self.rules, self.now))
                }
                Some(RunResult::BaseFailed(_)) | None => {}
            }
        }
        for (entry, run_result) in self.members() {
            match run_result {
                Some(RunResult::Answered(measured)) => {
                    let result = self.result(measured);
                    let verdict =
                        challenge::judge(self.state, entry, &result, self.rules, self.now);
                    events.push(Event::Scored {
                        entry: entry.id,
                        result,
                    });
                    if !matches!(verdict, Some(Event::NotBetter { .. })) {
                        events.extend(parents::flag_missing(self.state, entry, measured));
                    }
                    events.extend(verdict);
                }
                failure => events.extend(unready::charge_challenger(
                    entry, failure, self.rules, self.now,
                )),
            }
        }
    }

    /// Only a miner's own fault puts an entry out of the slot. Any other failure voids the round,
    /// and so does a round that no entry answered.
    fn slot_round(&self, slot: Timestamp, events: &mut Vec<Event>) {
        let mut answered = Vec::new();
        let mut failed = Vec::new();
        for (entry, run_result) in self.members() {
            match run_result {
                Some(RunResult::Answered(measured)) => answered.push((entry, measured)),
                Some(RunResult::Failed(fault)) => failed.push((entry, *fault)),
                Some(RunResult::BaseFailed(_)) | None => {}
            }
        }
        let played: Vec<_> = self.members().map(|(entry, _)| entry).collect();
        if answered.is_empty() || failed.iter().any(|(_, fault)| *fault != Fault::Miner) {
            let results = &self.outcome.run_results;
            events.extend(unready::charge_slot(
                self.state, slot, &played, results, self.rules, self.now,
            ));
            return;
        }
        events.extend(failed.iter().map(|(entry, _)| {
            let text = "it failed twice on a slot round's items";
            Event::not_better(entry.id, Code::FailedSlotRound.because(text))
        }));
        events.extend(
            answered
                .iter()
                .map(|(entry, measured)| self.scored(entry, measured)),
        );
        let round = Round {
            draw: self.draw.number,
            scores: answered
                .iter()
                .map(|(entry, measured)| (entry.id, measured.score.total))
                .collect(),
            pair_se: self.outcome.pair_se.clone(),
        };
        let rounds = [self.state.rounds(slot), std::slice::from_ref(&round)].concat();
        events.push(Event::RoundPlayed { slot, round });
        events.extend(slot::after_round(&played, answered, &rounds, self.rules));
    }

    /// The group's members, less any for which the draw stopped being the right one while it was open.
    fn members(&self) -> impl Iterator<Item = (&Entry, Option<&RunResult>)> {
        let group = &self.draw.group;
        let has_every_holder = self
            .state
            .bars()
            .iter()
            .all(|holder| group.holders.contains(holder));
        let counts = move |entry: &&Entry| match (group.kind, &entry.stage) {
            (DrawKind::SlotRound { .. }, Stage::Confirmed { .. }) => {
                entry.hold != Some(Hold::Failures)
            }
            (DrawKind::Screening | DrawKind::First, Stage::Queued)
            | (DrawKind::CloseCall, Stage::CloseCall)
            | (DrawKind::Confirmation, Stage::PendingConfirm { .. }) => has_every_holder,
            _ => false,
        };
        let members = self.state.active(&group.members).filter(counts);
        members.map(|entry| (entry, self.outcome.run_results.get(&entry.id)))
    }

    fn result(&self, measured: &Measured) -> DrawResult {
        let is_bar = |holder: &&Entry| {
            let run_result = self.outcome.run_results.get(&holder.id);
            !holder.is_set_aside || matches!(run_result, Some(RunResult::Answered(_)))
        };
        DrawResult {
            draw: self.draw.number,
            at: self.now,
            kind: self.draw.group.kind,
            evaluation: self.rules.evaluation,
            pool_version: self.outcome.pool_version.clone(),
            holders: self
                .state
                .active(&self.draw.group.holders)
                .filter(is_bar)
                .map(|holder| holder.id)
                .collect(),
            measured: measured.clone(),
        }
    }

    fn scored(&self, entry: &Entry, measured: &Measured) -> Event {
        Event::Scored {
            entry: entry.id,
            result: self.result(measured),
        }
    }
}
