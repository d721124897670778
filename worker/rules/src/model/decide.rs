//! From an outcome to the events that follow from it.

use jiff::Timestamp;

use super::draw::{DrawKind, DrawResult, Measured, OpenDraw, Round};
use super::entry::{Entry, Lineage, WaitReason};
use super::event::Event;
use super::outcome::{DrawOutcome, Outcome, Serving};
use super::settings::TrackRules;
use super::state::State;
use super::{challenge, faults, intake, review, slot};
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
            entry(id).map(|entry| review::decide(entry, review, rules, now))
        }
        Outcome::SlotEnded => Some(slot::crown(state, rules.slot, now)),
        Outcome::Draw(outcome) => open_draw.map(|draw| {
            let played = Played {
                state,
                draw,
                outcome,
                rules,
                now,
            };
            played.events()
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
    events.unwrap_or_default()
}

/// A twin that a draw has shown stays a parent.
fn twins(entry: &Entry, serving: &Serving) -> Option<Event> {
    let Serving::Answered(measured) = serving else {
        return None;
    };
    let parents = measured
        .over_parents
        .iter()
        .map(|over| over.parent)
        .collect();
    let lineage = entry.lineage.with(&Lineage {
        parents,
        ..Lineage::default()
    });
    (lineage != entry.lineage).then_some(Event::Traced {
        entry: entry.id,
        lineage,
    })
}

struct Played<'a> {
    state: &'a State,
    draw: &'a OpenDraw,
    outcome: &'a DrawOutcome,
    rules: &'a TrackRules<'a>,
    now: Timestamp,
}

impl Played<'_> {
    fn events(&self) -> Vec<Event> {
        let (spent, runs) = (self.is_spent(), self.outcome.shown_to.len());
        let mut events = vec![Event::DrawClosed {
            draw: self.draw.number,
            spent,
            runs,
        }];
        events.extend(
            self.members()
                .filter_map(|(entry, serving)| twins(entry, serving?)),
        );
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
        for holder in self.state.in_play(&self.draw.group.holders) {
            match self.outcome.servings.get(&holder.id) {
                Some(Serving::Answered(measured)) => events.push(self.scored(holder, measured)),
                Some(Serving::Failed(fault)) => events.extend(self.charge(holder, *fault)),
                Some(Serving::BaseFailed(_)) | None => {}
            }
        }
        for (entry, serving) in self.members() {
            match serving {
                Some(Serving::Answered(measured)) => {
                    let result = self.result(measured);
                    let verdict =
                        challenge::judge(self.state, entry, &result, self.rules, self.now);
                    events.push(Event::Scored {
                        entry: entry.id,
                        result,
                    });
                    events.extend(verdict);
                }
                Some(Serving::Failed(fault)) => events.extend(self.charge(entry, *fault)),
                Some(Serving::BaseFailed(fault)) => {
                    events.extend(faults::charge_base(
                        entry,
                        *fault,
                        self.rules.faults,
                        self.now,
                    ));
                }
                None => events.push(self.delay(entry, WaitReason::TitleHolder)),
            }
        }
    }

    /// Only a miner's own fault puts an entry out of the slot. Any other failure voids the round,
    /// and so does a round that no entry answered.
    fn slot_round(&self, slot: Timestamp, events: &mut Vec<Event>) {
        let mut answered = Vec::new();
        let mut failed = Vec::new();
        for (entry, serving) in self.members() {
            match serving {
                Some(Serving::Answered(measured)) => answered.push((entry, measured)),
                Some(Serving::Failed(fault)) => failed.push((entry, *fault)),
                Some(Serving::BaseFailed(_)) | None => {}
            }
        }
        if answered.is_empty() || failed.iter().any(|(_, fault)| *fault != Fault::Miner) {
            events.extend(
                failed
                    .into_iter()
                    .flat_map(|(entry, fault)| self.charge(entry, fault)),
            );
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
                .map(|(entry, it)| (entry.id, it.score.total))
                .collect(),
            pair_se: self.outcome.pair_se.clone(),
        };
        let rounds = [self.state.rounds(slot), std::slice::from_ref(&round)].concat();
        let played: Vec<_> = self.members().map(|(entry, _)| entry).collect();
        events.push(Event::RoundPlayed { slot, round });
        events.extend(slot::after_round(&played, answered, &rounds, self.rules));
    }

    /// The group's members, less any that left it while the draw was open.
    fn members(&self) -> impl Iterator<Item = (&Entry, Option<&Serving>)> {
        let is_round = matches!(self.draw.group.kind, DrawKind::SlotRound { .. });
        let members = self.state.in_play(&self.draw.group.members);
        members
            .filter(move |entry| !is_round || entry.hold.is_none())
            .map(|entry| (entry, self.outcome.servings.get(&entry.id)))
    }

    fn result(&self, measured: &Measured) -> DrawResult {
        DrawResult {
            draw: self.draw.number,
            at: self.now,
            kind: self.draw.group.kind,
            evaluation: self.rules.evaluation,
            pool_version: self.outcome.pool_version.clone(),
            holders: self.draw.group.holders.clone(),
            measured: measured.clone(),
        }
    }

    fn scored(&self, entry: &Entry, measured: &Measured) -> Event {
        Event::Scored {
            entry: entry.id,
            result: self.result(measured),
        }
    }

    fn charge(&self, entry: &Entry, fault: Fault) -> Vec<Event> {
        faults::charge(entry, fault, self.rules.faults, self.now)
    }

    fn delay(&self, entry: &Entry, reason: WaitReason) -> Event {
        faults::delay(entry, reason, self.rules.faults.retry_s, self.now)
    }
}
