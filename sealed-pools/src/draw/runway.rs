//! How many more draws a pool can supply before its items reach their use limits.

use std::collections::HashMap;
use std::fmt;

use serde::Serialize;

use super::error::DrawError;
use super::quota;
use super::v4;
use crate::pool::{Pool, PoolRow};
use crate::rules::{DrawRules, Evaluation};
use crate::taxonomy::{Category, Named};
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
        let uses_left = |row: &PoolRow| {
            let used = usage.get(&*row.id).map_or(0, |used| used.count);
            u64::from(use_limit(&row.class, rules).saturating_sub(used))
        };
        let mut types = Vec::new();
        match self.evaluation {
            Evaluation::V5 => {
                for quota in quota::v5_quotas(self, rules)? {
                    let mut sources: HashMap<usize, Vec<u64>> = HashMap::new();
                    for entry in &quota.group.rows {
                        sources
                            .entry(entry.source)
                            .or_default()
                            .push(uses_left(&entry.row));
                    }
                    let sources: Vec<_> = sources.into_values().collect();
                    let name = &quota.group.task.name;
                    types.extend(runway_of(
                        name,
                        &sources,
                        quota.items,
                        quota.per_source(rules),
                    ));
                }
                let public = [self.rows.v4_rows.iter().map(uses_left).collect()];
                types.extend(runway_of(
                    PUBLIC,
                    &public,
                    rules.public_items,
                    rules.public_items,
                ));
            }
            Evaluation::V4 => {
                let per_draw = rules.v4_items_per_category;
                for &category in Category::ALL {
                    let rows = v4::rows_of(&self.rows.v4_rows, category, rules);
                    let left = [rows.map(|(row, _)| uses_left(row)).collect()];
                    types.extend(runway_of(category.name(), &left, per_draw, per_draw));
                }
            }
        }
        Ok(types)
    }
}

/// `sources` holds the uses left of each item, by source. A type that is not drawn has no runway.
fn runway_of(
    name: &str,
    sources: &[Vec<u64>],
    per_draw: usize,
    per_source: usize,
) -> Option<TypeRunway> {
    // An item serves at most once in a draw, and a source at most `per_source` times.
    let supplies = |draws: u64| {
        let of_source = |items: &Vec<u64>| {
            let uses: u64 = items.iter().map(|left| draws.min(*left)).sum();
            uses.min(draws * per_source as u64)
        };
        sources.iter().map(of_source).sum::<u64>() >= draws * per_draw as u64
    };
    let at_most = sources
        .iter()
        .flatten()
        .sum::<u64>()
        .checked_div(per_draw as u64)?;
    let mut possible = 0;
    let mut impossible = at_most + 1;
    while impossible - possible > 1 {
        let middle = possible.midpoint(impossible);
        if supplies(middle) {
            possible = middle;
        } else {
            impossible = middle;
        }
    }
    let items = sources.iter().map(Vec::len).sum();
    Some(TypeRunway {
        name: name.into(),
        items,
        per_draw,
        draws_left: possible,
    })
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
