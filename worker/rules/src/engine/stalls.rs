//! Entries that the rules cannot move on, and that the owner is told of.

use jiff::Timestamp;

use super::entry::{Entry, Stage};
use super::event::Event;
use super::settings::{EngineRules, TitleRules};
use super::state::State;
use crate::common::after;

/// Nobody waits for an entry once the host has failed it for this long.
const LONGEST_OUTAGE_S: u32 = 86_400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    /// Its tries keep failing by the host's fault.
    HostFaults,
    /// It is the champion, and is not paid until it has had a valid session.
    Suspended,
    /// The rulebook's track would end its title, and nothing is measured until the owner confirms that.
    UnconfirmedChange,
}

impl Entry {
    pub(super) fn host_failures(&self) -> usize {
        self.outage.map_or(0, |outage| outage.failures)
    }

    /// Whether host faults have used up a session's worth of tries. It then goes after all others.
    pub fn is_stalled(&self, rules: &TitleRules) -> bool {
        self.host_failures() >= rules.void_limit
    }

    /// Whether it has failed or missed too many sessions in a row to be paid for a title or a place.
    pub fn is_unproven(&self, rules: &TitleRules) -> bool {
        let in_a_row = self.missed_sessions + self.not_valid_in_a_row();
        self.stage.is_active()
            && self.missed_sessions > 0
            && (in_a_row >= rules.vacate_after || self.is_held)
    }

    /// A missed session is not known to be the champion's fault, so it keeps the title.
    pub fn is_suspended(&self, rules: &TitleRules) -> bool {
        self.stage == Stage::Champion && self.is_unproven(rules)
    }

    /// Whether it has used up its tries, or has failed for so long that others go on without it.
    pub(super) fn is_given_up(&self, now: Timestamp) -> bool {
        let outage_end = self
            .outage
            .map(|outage| after(outage.since, LONGEST_OUTAGE_S));
        self.is_held || outage_end.is_some_and(|end| end <= now)
    }
}

/// The owner has `after_s` to give a champion its tries back. Challengers then need not beat it.
pub(super) fn set_aside(state: &State, after_s: u32, now: Timestamp) -> Option<Event> {
    let (_, champion) = state.champion()?;
    let is_due = champion.is_held
        && champion.missed_sessions > 0
        && after(champion.last_missed?, after_s) <= now;
    (is_due && !champion.is_set_aside).then_some(Event::SetAside { entry: champion.id })
}

impl State {
    /// Each with its start. `starts` is when these rules came into force.
    pub fn stalls<'a>(
        &'a self,
        rules: &'a EngineRules,
        starts: Timestamp,
        now: Timestamp,
    ) -> impl Iterator<Item = (&'a Entry, Stall, Timestamp)> {
        let at_stake = self.title_at_stake(now).zip(rules.live_track());
        let unconfirmed = at_stake
            .filter(|(_, track)| self.awaits_confirmation_of(track, now))
            .map(|(entry, _)| (entry, Stall::UnconfirmedChange, starts));
        let stall = |entry: &'a Entry| {
            if entry.is_held || !(entry.stage.is_open() || entry.stage == Stage::Champion) {
                None
            } else if entry.is_suspended(&rules.title) {
                Some((entry, Stall::Suspended, entry.last_missed?))
            } else {
                let outage = entry.outage.filter(|_| entry.is_stalled(&rules.title))?;
                Some((entry, Stall::HostFaults, outage.since))
            }
        };
        self.committed_entries()
            .filter_map(stall)
            .chain(unconfirmed)
    }
}
