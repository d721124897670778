//! A change of the track that would end the title waits for the owner's confirmation.

use jiff::Timestamp;

use super::entry::Entry;
use super::measurement::track::Track;
use super::state::State;
use crate::common::after;

/// For how long a champion that is missing or rejected still makes a change wait: 7 days.
const ABSENT_CHAMPION_S: u32 = 7 * 86_400;

impl Track {
    /// Names what the owner confirms, so that a confirmation covers no later change.
    pub fn confirmation(&self) -> String {
        format!("{}:{}", self.setup_hash(), self.min_score())
    }
}

impl State {
    /// The champion, or the one that has just lost its title in a way that can be undone.
    pub fn title_at_stake(&self, now: Timestamp) -> Option<&Entry> {
        let (reign, entry) = self.resumable_reign()?;
        let is_recent = reign
            .end
            .is_none_or(|end| now < after(end.at, ABSENT_CHAMPION_S));
        is_recent.then_some(entry)
    }

    /// Whether this track would drop the champion's results, or asks for more than its score, and the
    /// owner has not confirmed that. Until then nothing is measured, and the title stays.
    pub fn awaits_confirmation_of(&self, track: &Track, now: Timestamp) -> bool {
        let Some((champion, setup)) = self.title_at_stake(now).zip(self.setup.as_ref()) else {
            return false;
        };
        let is_too_slow = champion
            .lowest_valid_score()
            .is_some_and(|score| score < track.min_score());
        (is_too_slow || !track.has_setup(&setup.hash))
            && self.confirmed_change != Some(track.confirmation())
    }
}
