//! Which version of the pool a draw takes. Scores of two versions are never pooled.

use jiff::Timestamp;
use sealed_pools::Evaluation;

use crate::{DrawKind, Entry, Rules, State, before};

impl State {
    /// `None` stands for the config's pool: before any activation, and under v4, which has no versions.
    pub fn pool_at(&self, rules: &Rules, time: Timestamp) -> Option<&str> {
        let (_, version) = self
            .docket
            .pool_versions
            .iter()
            .rfind(|(starts, _)| *starts <= time)?;
        (rules.evaluation == Evaluation::V5).then_some(version)
    }

    /// All rounds of a slot take the version that was in force when it began.
    pub fn pool_for(&self, rules: &Rules, kind: DrawKind, opened: Timestamp) -> Option<&str> {
        match kind {
            DrawKind::SlotRound { slot } => self.pool_at(rules, before(self.begun(slot), 1)),
            _ => self.pool_at(rules, opened),
        }
    }
}

impl Entry {
    /// A version that is not on record is the config's.
    pub(crate) fn fits_pool(&self, version: &str, is_activated: bool) -> bool {
        let fits = |own: &str| own == version || (own.is_empty() && !is_activated);
        self.evidence().all(|result| fits(&result.pool_version))
    }
}
