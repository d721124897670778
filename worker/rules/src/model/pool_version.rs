//! Which version of the pool a draw takes. Scores of two versions are never pooled.

use jiff::Timestamp;
use sealed_pools::Evaluation;

use super::draw::DrawKind;
use super::settings::TrackRules;
use super::state::State;
use crate::common::before;

impl State {
    /// `None` stands for the config's pool: before any activation, and under v4, which has no versions.
    pub fn pool_at(&self, rules: &TrackRules, time: Timestamp) -> Option<&str> {
        let (_, version) = self
            .pool_versions
            .iter()
            .rfind(|(starts, _)| *starts <= time)?;
        (rules.evaluation == Evaluation::V5).then_some(version)
    }

    /// All rounds of a slot take the version that was in force when it began.
    pub fn pool_for(&self, rules: &TrackRules, kind: DrawKind, opened: Timestamp) -> Option<&str> {
        match kind {
            DrawKind::SlotRound { slot } => self.pool_at(rules, before(self.begun(slot), 1)),
            _ => self.pool_at(rules, opened),
        }
    }
}
