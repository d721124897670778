//! When a holder that cannot be run loses its pay, and is no bar any more.

use jiff::Timestamp;

use super::draw::DrawResult;
use super::entry::{Entry, Stage};
use crate::common::after;

#[derive(Clone, Copy)]
pub struct SuspensionRules {
    pub failures: usize,
    pub after_s: u32,
}

impl Entry {
    /// How many runs have failed since it last answered.
    pub(crate) fn latest_failures(&self) -> usize {
        self.runs
            .iter()
            .rev()
            .take_while(|run| run.is_some())
            .count()
    }

    /// Whether it holds the title, has failed its latest runs, and has had no result for long.
    pub(crate) fn is_suspended(&self, rules: &SuspensionRules, now: Timestamp) -> bool {
        let is_stale = |last: &DrawResult| after(last.at, rules.after_s) <= now;
        self.stage == Stage::Champion
            && self.latest_failures() >= rules.failures.max(1)
            && self.results.last().is_none_or(is_stale)
    }
}
