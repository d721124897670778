//! Which rows a draw may hold now.

use std::collections::HashSet;

use crate::pool::PoolRow;
use crate::rules::DrawRules;
use crate::usage::{Usage, use_limit};

pub struct Eligibility<'a> {
    pub rules: &'a DrawRules,
    pub usage: &'a Usage,
    pub exclude: &'a HashSet<String>,
    pub now_unix_s: i64,
}

impl Eligibility<'_> {
    /// How often the row was used, if it may be drawn now.
    pub fn uses(&self, row: &PoolRow) -> Option<u32> {
        let used = self.usage.get(&*row.id).copied().unwrap_or_default();
        let resting = self.rules.reuse_cooldown_s.is_some_and(|cooldown_s| {
            used.count > 0 && self.now_unix_s < used.last_unix_s.saturating_add_unsigned(cooldown_s)
        });
        let eligible = used.count < use_limit(&row.class, self.rules)
            && !resting
            && !self.exclude.contains(&*row.id);
        eligible.then_some(used.count)
    }
}
