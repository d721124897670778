//! Puts the engine track right after a clock that was ahead.

use jiff::Timestamp;

use super::entry::Entry;
use super::event::Event;
use super::settings::TitleRules;
use super::state::State;
use crate::common::{Hotkey, Rewind, before};

/// The champion waits for the true slot. It stays if one has passed since its crowning.
pub(crate) fn undo_early_crowning(
    state: &State,
    rewind: &Rewind,
    rules: &TitleRules,
) -> Vec<Event> {
    let early = state.champion().filter(|(reign, _)| {
        state.reopened.is_none()
            && rewind.is_ahead(reign.slot)
            && rewind.is_ahead(rules.slot_from(rewind.true_time(reign.crowned)))
    });
    early.map_or_else(Vec::new, |(_, entry)| {
        let confirmed = Event::Confirmed {
            entry: entry.id,
            slot: rules.slot_from(rewind.to),
        };
        vec![Event::SlotReopened, confirmed]
    })
}

/// The hotkeys whose pause began under the wrong clock.
pub(crate) fn paused_ahead(state: &State, rewind: &Rewind, rules: &TitleRules) -> Vec<Hotkey> {
    let pauses = state.pauses.iter();
    pauses
        .filter(|(_, pause)| rewind.is_ahead(before(pause.until, rules.pause_s)))
        .map(|(hotkey, _)| hotkey.clone())
        .collect()
}

/// Brings the pending challenger's slot forward to the true one.
pub(crate) fn reschedule(state: &State, now: Timestamp, rules: &TitleRules) -> Option<Event> {
    let (entry, own) = state.confirmed()?;
    let slot = rules.slot_from(now);
    (own > slot).then_some(Event::Confirmed {
        entry: entry.id,
        slot,
    })
}

impl Entry {
    fn set_clock_back(&mut self, rewind: &Rewind) {
        if rewind.is_ahead(self.made) {
            self.made = rewind.shifted(self.made).min(rewind.to);
        }
        rewind.correct([&mut self.cleared]);
        rewind.correct(&mut self.passed);
        rewind.correct(&mut self.last_missed);
        rewind.correct(self.outage.iter_mut().map(|outage| &mut outage.since));
        let measurements = self.measurements.iter_mut();
        rewind.correct(measurements.map(|measurement| &mut measurement.at));
        if let Some(retry_at) = &mut self.retry_at {
            rewind.end_wait(retry_at);
        }
    }
}

impl State {
    /// Corrects the time of all that has happened, and the end of each pause of `paused`.
    pub(crate) fn set_clock_back(&mut self, rewind: &Rewind, paused: &[Hotkey]) {
        for entry in self.entries.values_mut() {
            entry.set_clock_back(rewind);
        }
        let dropped = self.dropped_title.iter_mut().map(|title| &mut title.reign);
        for reign in self.reigns.iter_mut().chain(dropped) {
            rewind.correct([&mut reign.slot, &mut reign.crowned]);
            rewind.correct(reign.end.iter_mut().map(|end| &mut end.at));
        }
        for batch in self.batch.iter_mut().chain(&mut self.receipts) {
            rewind.correct([&mut batch.opened]);
            rewind.correct(&mut batch.closed);
        }
        for (hotkey, pause) in &mut self.pauses {
            if paused.contains(hotkey) {
                pause.until = rewind.shifted(pause.until);
            }
        }
        // A slot that is reopened before its time has not begun.
        self.reopened.take_if(|slot| rewind.is_ahead(*slot));
        rewind.correct(self.setup.iter_mut().map(|setup| &mut setup.since));
        rewind.correct(self.session.iter_mut().map(|session| &mut session.last_run));
        rewind.correct(&mut self.last_daily);
    }
}
