//! The check that a state file follows from the log.

use jiff::Timestamp;
use serde_json::Value;

use super::auditor::Auditor;
use crate::upstream::{Depth, Difference, compare_file};

impl Auditor {
    /// How far a state file can be checked. `None` if a record could not be read.
    pub fn depth(&self) -> Option<Depth> {
        let depth = match self.is_own_logic() {
            true => Depth::EveryField,
            false => Depth::Standings,
        };
        (!self.has_gap()).then_some(depth)
    }

    /// The auditor must have read the log just up to the head that the file is signed with.
    pub fn check_file(&self, name: &str, file: &Value, saved: Timestamp) -> Result<(), Difference> {
        let Some(depth) = self.depth() else {
            return Ok(());
        };
        let compare = |rules| compare_file(name, file, &self.state, rules, depth);
        // The worker has drafted the file at some time between its last record and the saving.
        let last_record = self.latest_time();
        let between = last_record.min(saved)..=last_record.max(saved);
        let versions = self.rulebook().versions().iter();
        let mut later = versions.filter(|rules| between.contains(&rules.starts));
        compare(self.rulebook().at(*between.start())).or_else(|difference| {
            (later.any(|rules| compare(rules).is_ok()).then_some(())).ok_or(difference)
        })
    }
}
