//! Which rows a draw may hold now, and which it prefers.

use std::collections::HashSet;

use crate::pool::{ItemGroup, Pool, PoolRow};
use crate::rules::DrawRules;
use crate::usage::{Usage, use_limit};

pub struct Eligibility<'a> {
    pub rules: &'a DrawRules,
    usage: &'a Usage,
    exclude: &'a HashSet<String>,
    now_unix_s: i64,
    has_groups: bool,
    /// Those of the excluded items.
    met_groups: HashSet<ItemGroup>,
    taken_groups: HashSet<ItemGroup>,
}

/// A draw prefers the lowest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// An entry's draws are pooled as independent, so a group that it has met comes last.
    is_of_met_group: bool,
    uses: u32,
}

impl<'a> Eligibility<'a> {
    pub fn new(
        pool: &Pool,
        rules: &'a DrawRules,
        usage: &'a Usage,
        exclude: &'a HashSet<String>,
        now_unix_s: i64,
    ) -> Self {
        let met = exclude.iter().filter(|_| pool.has_groups);
        Self {
            rules,
            usage,
            exclude,
            now_unix_s,
            has_groups: pool.has_groups,
            met_groups: met
                .filter_map(|id| Some(pool.rows.find(id)?.group))
                .collect(),
            taken_groups: HashSet::new(),
        }
    }

    /// `None` if the row may not be drawn now, whatever else the draw holds.
    pub fn rank(&self, row: &PoolRow) -> Option<Rank> {
        let used = self.usage.get(&*row.id).copied().unwrap_or_default();
        let resting = self.rules.reuse_cooldown_s.is_some_and(|cooldown_s| {
            used.count > 0 && self.now_unix_s < used.last_unix_s.saturating_add_unsigned(cooldown_s)
        });
        let eligible = used.count < use_limit(&row.class, self.rules)
            && !resting
            && !self.exclude.contains(&*row.id);
        eligible.then(|| Rank {
            is_of_met_group: self.met_groups.contains(&row.group),
            uses: used.count,
        })
    }

    /// Whether the draw already holds an item of the row's group.
    pub fn has_group_of(&self, row: &PoolRow) -> bool {
        self.has_groups && self.taken_groups.contains(&row.group)
    }

    pub fn take(&mut self, row: &PoolRow) {
        self.taken_groups.insert(row.group);
    }
}
