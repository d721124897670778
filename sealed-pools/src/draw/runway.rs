//! How many more draws a pool can supply before its items reach their use limits.

use std::fmt;

use serde::Serialize;

use super::error::DrawError;
use super::quota;
use super::v4;
use crate::pool::{ItemGroup, Pool, PoolRow};
use crate::rules::{DrawRules, Evaluation};
use crate::taxonomy::{Category, Named, Part};
use crate::usage::{Usage, use_limit};

/// The name under which v5's public items are listed among the task types.
const PUBLIC: &str = "(public)";

/// Exclusions and the cooldown are not counted: they bar an item from a draw but do not use it up.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Runway {
    pub draws_left: u64,
    /// The task type, or v4 category, that runs out first.
    pub first_out: Option<String>,
    /// Why the rules allow no draw from this pool, whatever has been used.
    pub blocked: Option<String>,
    /// Those that run out soonest come first.
    pub types: Vec<TypeRunway>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TypeRunway {
    pub name: String,
    /// `None` for v4 rows.
    #[serde(skip)]
    pub(super) part: Option<Part>,
    pub items: usize,
    pub per_draw: usize,
    pub draws_left: u64,
}

impl Pool {
    pub fn runway(&self, rules: &DrawRules, usage: &Usage) -> Runway {
        let (mut types, blocked) = match self.type_runways(rules, usage) {
            Ok(types) => (types, None),
            Err(error) => (Vec::new(), Some(error.to_string())),
        };
        types.sort_by(|a, b| (a.draws_left, &a.name).cmp(&(b.draws_left, &b.name)));
        Runway {
            draws_left: types.first().map_or(0, |first| first.draws_left),
            first_out: types.first().map(|first| first.name.clone()),
            blocked,
            types,
        }
    }

    fn type_runways(&self, rules: &DrawRules, usage: &Usage) -> Result<Vec<TypeRunway>, DrawError> {
        rules.validate().map_err(DrawError::Rules)?;
        let mut types = Vec::new();
        match self.evaluation {
            Evaluation::V5 => {
                for quota in quota::v5_quotas(self, rules)? {
                    let rows = quota.of_type.rows.iter();
                    let has_sources = rules.max_source_share.is_some();
                    let rows = rows.map(|entry| (&entry.row, has_sources.then_some(entry.source)));
                    let task = &quota.of_type.task;
                    let left = Stock::of(rows, rules, usage);
                    let runway = left.runway(&task.name, quota.items, quota.per_source(rules));
                    types.extend(runway.map(|runway| TypeRunway {
                        part: Some(task.part),
                        ..runway
                    }));
                }
                let public = self.rows.v4_rows.iter().map(|row| (row, None));
                let per_draw = rules.public_items;
                types.extend(Stock::of(public, rules, usage).runway(PUBLIC, per_draw, per_draw));
            }
            Evaluation::V4 => {
                let per_draw = rules.v4_items_per_category;
                for &category in Category::ALL {
                    let rows = v4::rows_of(&self.rows.v4_rows, category, rules);
                    let left = Stock::of(rows.map(|(row, _)| (row, None)), rules, usage);
                    types.extend(left.runway(category.name(), per_draw, per_draw));
                }
            }
        }
        Ok(types)
    }
}

/// What is left of one task type.
struct Stock {
    items: usize,
    /// The uses left of each group, by source.
    sources: Vec<Vec<u64>>,
}

impl Stock {
    /// Each row comes with its source, if sources count.
    fn of<'a>(
        rows: impl Iterator<Item = (&'a PoolRow, Option<usize>)>,
        rules: &DrawRules,
        usage: &Usage,
    ) -> Self {
        let uses_left = |(row, source): (&PoolRow, _)| {
            let used = usage.get(&*row.id).map_or(0, |used| used.count);
            let left = use_limit(&row.class, rules).saturating_sub(used);
            (source, row.group, u64::from(left))
        };
        let mut rows: Vec<_> = rows.map(uses_left).collect();
        rows.sort_unstable();
        let of_source = |rows: &[(_, ItemGroup, u64)]| {
            let groups = rows.chunk_by(|one, other| one.1 == other.1);
            groups
                .map(|group| group.iter().map(|(.., left)| left).sum())
                .collect()
        };
        let sources = rows.chunk_by(|one, other| one.0 == other.0);
        Self {
            items: rows.len(),
            sources: sources.map(of_source).collect(),
        }
    }

    /// A type that is not drawn has no runway.
    fn runway(&self, name: &str, per_draw: usize, per_source: usize) -> Option<TypeRunway> {
        // A group serves at most once in a draw, and a source at most `per_source` times.
        let supplies = |draws: u64| {
            let of_source = |groups: &Vec<u64>| {
                let uses: u64 = groups.iter().map(|left| draws.min(*left)).sum();
                uses.min(draws * per_source as u64)
            };
            self.sources.iter().map(of_source).sum::<u64>() >= draws * per_draw as u64
        };
        let uses: u64 = self.sources.iter().flatten().sum();
        let mut possible = 0;
        let mut impossible = uses.checked_div(per_draw as u64)? + 1;
        while impossible - possible > 1 {
            let middle = possible.midpoint(impossible);
            if supplies(middle) {
                possible = middle;
            } else {
                impossible = middle;
            }
        }
        Some(TypeRunway {
            name: name.into(),
            part: None,
            items: self.items,
            per_draw,
            draws_left: possible,
        })
    }
}

impl fmt::Display for Runway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(reason) = &self.blocked {
            return write!(f, "no draw is possible: {reason}");
        }
        write!(f, "draws left: {}", self.draws_left)?;
        self.first_out
            .iter()
            .try_for_each(|name| write!(f, "; {name} runs out first"))
    }
}
