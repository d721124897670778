//! A change of the track that would end the title waits for the owner's confirmation.

use super::measurement::track::Track;
use super::state::State;

impl Track {
    /// Names what the owner confirms, so that a confirmation covers no later change.
    pub fn confirmation(&self) -> String {
        format!("{}:{}", self.setup_hash(), self.min_score())
    }
}

impl State {
    /// Whether this track would drop the champion's results, or asks for more than its score, and the
    /// owner has not confirmed that. Until then nothing is measured, and the title stays.
    pub fn awaits_confirmation_of(&self, track: &Track) -> bool {
        let Some(((_, champion), setup)) = self.champion().zip(self.setup.as_ref()) else {
            return false;
        };
        let is_too_slow = champion
            .held_score()
            .is_some_and(|score| score < track.min_score());
        (is_too_slow || setup.hash != track.setup_hash())
            && self.confirmed_change != Some(track.confirmation())
    }
}
