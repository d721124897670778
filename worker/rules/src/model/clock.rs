//! Puts the model track right after a clock that was ahead.

use jiff::Timestamp;

use super::draw::DrawKind;
use super::entry::{Entry, Stage};
use super::event::Event;
use super::ids::EntryId;
use super::settings::{SlotRules, TrackRules};
use super::state::{KeptAttempt, State, Title};
use super::{challenge, slot};
use crate::common::{Code, Rewind, after};

/// The latest slot, if it was played before its time. The entries are sorted by what it cost them.
pub(crate) struct EarlySlot {
    slot: Timestamp,
    /// They play again at the true slot.
    members: Vec<EntryId>,
    /// Its crowning dropped their evidence.
    pub resumed: Vec<EntryId>,
    /// All their evidence is against those that it crowned.
    misjudged: Vec<EntryId>,
}

impl EarlySlot {
    /// A crowning stands if a true slot has passed since, because that slot would have made it.
    pub fn find(state: &State, rewind: &Rewind, rules: &SlotRules) -> Option<Self> {
        let &(slot, _) = state.latest_slot.as_ref()?;
        let title = state.title.as_ref().filter(|title| title.slot == slot);
        let beaten = state.former_titles.last();
        let beaten = beaten.filter(|title| title.lost_slot == Some(slot));
        let crowned = title.map(|title| title.crowned);
        let crowned = crowned.or(beaten.and_then(|title| title.dethroned));
        let stands = |crowned| rules.next_after(rewind.true_time(crowned)) <= rewind.to;
        if !rewind.is_ahead(slot) || crowned.is_some_and(stands) {
            return None;
        }
        let winners = title.map_or(&[][..], |title| &title.members);
        let holders = beaten.map_or(&[][..], |title| &title.holders);
        let mut early = Self {
            slot,
            members: Vec::new(),
            resumed: Vec::new(),
            misjudged: Vec::new(),
        };
        for entry in state.entries.values() {
            let has_lost = matches!(entry.stage, Stage::NotBetter { .. });
            let is_placed = matches!(entry.stage, Stage::Confirmed { .. } | Stage::Champion);
            let was_restarted = crowned.is_some() && entry.restarted == crowned;
            let mut met = entry.attempt().iter().flat_map(|result| &result.holders);
            if entry.slot == Some(slot) && (is_placed || has_lost) {
                early.members.push(entry.id);
            } else if !entry.stage.is_open() && !has_lost {
                continue;
            } else if was_restarted && entry.has_dropped_attempt_against(holders) {
                early.resumed.push(entry.id);
            } else if met.any(|holder| winners.contains(holder)) {
                early.misjudged.push(entry.id);
            }
        }
        Some(early)
    }

    /// Where each entry stands without this slot. `state` has the true times and the resumed attempts.
    pub fn standings(&self, state: &State, rules: &TrackRules, now: Timestamp) -> Vec<Event> {
        let entries = |ids: &[EntryId]| -> Vec<_> {
            ids.iter().filter_map(|id| state.entries.get(id)).collect()
        };
        let confirmed = |entry: &Entry| Event::Confirmed {
            entry: entry.id,
            slot: true_slot(entry, rules, now),
        };
        let mut events: Vec<_> = entries(&self.members).into_iter().map(confirmed).collect();
        for entry in entries(&self.resumed) {
            let mut before = entry.clone();
            let Some(last) = before.results.pop() else {
                continue;
            };
            if last.kind == DrawKind::Confirmation {
                events.push(Event::Passed {
                    entry: entry.id,
                    confirm_after: now,
                });
                events.push(confirmed(entry));
            } else {
                before.stage = Stage::Queued;
                events.extend(challenge::judge(state, &before, &last, rules, now));
            }
        }
        let misjudged = self.misjudged.iter();
        events.extend(misjudged.map(|&entry| Event::Restarted { entry }));
        events
    }
}

/// Undoes an early slot, and gives up an open draw that rests on one. A draw that was opened under
/// the wrong clock goes too, since its true time could have other rules.
pub(crate) fn undo(state: &State, early: Option<&EarlySlot>, rewind: &Rewind) -> Vec<Event> {
    let lost = state.open_draw.as_ref().filter(|draw| {
        early.is_some()
            || rewind.is_ahead(draw.opened)
            || matches!(draw.group.kind, DrawKind::SlotRound { slot } if rewind.is_ahead(slot))
    });
    let closed = lost.map(|draw| Event::DrawClosed {
        draw: draw.number,
        spent: true,
        runs: 0,
    });
    let reopened = early.map(|early| Event::SlotReopened { slot: early.slot });
    closed.into_iter().chain(reopened).collect()
}

/// Brings confirmations and slots forward to their true times. A repo that ran out of time only by the
/// wrong clock gets the rest of it.
pub(crate) fn reschedule(state: &State, rewind: &Rewind, rules: &TrackRules) -> Vec<Event> {
    let now = rewind.to;
    let mut events = Vec::new();
    for entry in state.entries.values() {
        let id = entry.id;
        match entry.stage {
            Stage::PendingConfirm { due } => {
                let confirm_after = confirmation_due(entry, rules, now);
                let is_late = entry.first_draw().is_some() && due > confirm_after;
                events.extend(is_late.then_some(Event::Passed {
                    entry: id,
                    confirm_after,
                }));
            }
            Stage::Confirmed { slot: own } => {
                let slot = true_slot(entry, rules, now);
                events.extend((own > slot).then_some(Event::Confirmed { entry: id, slot }));
            }
            Stage::Rejected { .. }
                if entry.rejected_for == Some(Code::RepoUnreachable)
                    && after(entry.first_seen, rules.faults.unreachable_s) > rewind.not_before =>
            {
                events.push(Event::Requeued { entry: id });
                events.push(Event::Restarted { entry: id });
            }
            _ => {}
        }
    }
    events
}

fn confirmation_due(entry: &Entry, rules: &TrackRules, now: Timestamp) -> Timestamp {
    let first_draw = entry.first_draw();
    first_draw.map_or(now, |first| {
        after(first.at, rules.stage.confirm_after_s).max(now)
    })
}

/// A confirmation that was drawn early counts, but gains its entry no earlier slot.
fn true_slot(entry: &Entry, rules: &TrackRules, now: Timestamp) -> Timestamp {
    slot::next(entry, rules.slot, confirmation_due(entry, rules, now))
}

impl Entry {
    /// Where the attempt that was dropped last begins in `results`.
    fn dropped_attempt(&self) -> Option<usize> {
        let dropped = self.results.get(..self.dropped_results)?;
        dropped
            .iter()
            .rposition(|result| result.kind == DrawKind::First)
    }

    fn has_dropped_attempt_against(&self, holders: &[EntryId]) -> bool {
        self.dropped_attempt()
            .is_some_and(|start| self.results[start].holders == holders)
    }

    fn set_clock_back(&mut self, rewind: &Rewind) {
        if rewind.is_ahead(self.made) {
            self.made = rewind.shifted(self.made).min(rewind.to);
            self.immune_until = self.immune_until.map(|until| rewind.shifted(until));
        }
        rewind.correct([&mut self.first_seen]);
        rewind.correct(&mut self.passed);
        rewind.correct(&mut self.restarted);
        rewind.correct(&mut self.pruned_after_pass);
        if !matches!(self.stage, Stage::Confirmed { .. }) {
            rewind.correct(&mut self.slot);
        }
        if let Some(delayed) = &mut self.delayed {
            rewind.correct([&mut delayed.first, &mut delayed.last]);
        }
        // The leap itself may have been taken for the host's fault.
        self.excused = (self.excused).min(rewind.to.duration_since(self.first_seen));
        if let Some(wait) = &mut self.wait {
            rewind.end_wait(&mut wait.until);
        }
        for result in self.results.iter_mut().chain(&mut self.voided) {
            rewind.correct([&mut result.at]);
            if let DrawKind::SlotRound { slot } = &mut result.kind {
                rewind.correct([slot]);
            }
        }
    }
}

impl Title {
    fn set_clock_back(&mut self, rewind: &Rewind) {
        rewind.correct([&mut self.slot, &mut self.crowned]);
        rewind.correct(&mut self.dethroned);
        rewind.correct(&mut self.lost_slot);
    }
}

impl State {
    /// Corrects the time of all that has happened. [`reschedule`] corrects what is still to come.
    pub(crate) fn set_clock_back(&mut self, rewind: &Rewind) {
        for entry in self.entries.values_mut() {
            entry.set_clock_back(rewind);
        }
        rewind.correct(self.sealed_draws.values_mut().map(|draw| &mut draw.opened));
        // A slot that is reopened before its time has not begun.
        let early = self.reopened.take_if(|(slot, _)| rewind.is_ahead(*slot));
        if early.is_some_and(|(_, at)| at == rewind.to) {
            self.latest_slot = self.crownings.last().map(|(slot, _)| (*slot, Vec::new()));
        }
        let lost = self.ended.values_mut().flat_map(|ended| &mut ended.title);
        for title in self
            .title
            .iter_mut()
            .chain(&mut self.former_titles)
            .chain(lost)
        {
            title.set_clock_back(rewind);
        }
        // Nor has anyone missed it.
        let is_early = |_: &EntryId, kept: &mut KeptAttempt| matches!(kept.stage, Stage::Confirmed { slot } if rewind.is_ahead(slot));
        for (id, _) in self.kept_attempts.extract_if(.., is_early) {
            if let Some(entry) = self.entries.get_mut(&id) {
                entry.is_review_overdue = false;
            }
        }
        for kept in self.kept_attempts.values_mut() {
            rewind.correct(kept.passed.iter_mut().chain(&mut kept.restarted));
        }
        rewind.correct(self.crownings.iter_mut().map(|(slot, _)| slot));
        rewind.correct(self.latest_slot.iter_mut().map(|(slot, _)| slot));
        rewind.correct(self.reopened.iter_mut().map(|(_, at)| at));
        rewind.correct(self.open_draw.iter_mut().map(|draw| &mut draw.opened));
        rewind.correct(&mut self.spent_draws);
        rewind.correct(self.recent_runs.iter_mut().map(|(at, _)| at));
        rewind.correct(self.last_cycle.values_mut());
    }

    /// For a pool version whose start was given under the wrong clock.
    pub(crate) fn advance_pool(&mut self, version: &str, starts: Timestamp, rewind: &Rewind) {
        for (own_start, own_version) in &mut self.pool_versions {
            if *own_start == starts && own_version == version {
                *own_start = rewind.shifted(starts).max(rewind.not_before);
            }
        }
    }

    /// The results since the restart are void, but no later draw repeats their items.
    pub(crate) fn resume_attempt(&mut self, id: EntryId) {
        self.kept_attempts.remove(&id);
        if let Some(entry) = self.entries.get_mut(&id)
            && let Some(start) = entry.dropped_attempt()
        {
            let since = entry.results.split_off(entry.dropped_results);
            entry.voided.extend(since);
            entry.dropped_results = start;
            entry.restarted = None;
        }
    }
}
