//! Picks the rows of a v5 draw: each type's quota and the public items, least used first.

use std::collections::HashMap;

use rand::seq::SliceRandom;

use super::eligibility::{Eligibility, Rank};
use super::error::DrawError;
use super::quota::{self, Quota};
use crate::pool::{Pool, PoolRow};
use crate::seed::Stream;

pub(super) fn select<'a>(
    pool: &'a Pool,
    eligibility: &mut Eligibility<'_>,
    stream: &mut Stream,
) -> Result<Vec<&'a PoolRow>, DrawError> {
    let mut rows = Vec::new();
    for quota in quota::v5_quotas(pool, eligibility.rules)? {
        rows.extend(fill(&quota, eligibility, stream)?);
    }
    let needed = eligibility.rules.public_items;
    let mut public = Vec::new();
    for row in best_first(&pool.rows.v4_rows, |row| eligibility.rank(row), stream) {
        if public.len() < needed && !eligibility.has_group_of(row) {
            eligibility.take(row);
            public.push(row);
        }
    }
    if public.len() < needed {
        return Err(DrawError::ShortPublic {
            needed,
            available: public.len(),
        });
    }
    rows.extend(public);
    Ok(rows)
}

fn fill<'a>(
    quota: &Quota<'a>,
    eligibility: &mut Eligibility<'_>,
    stream: &mut Stream,
) -> Result<Vec<&'a PoolRow>, DrawError> {
    let task_type = quota.of_type.task.name.clone();
    let needed = quota.items;
    let all = &quota.of_type.rows;
    let ranked = best_first(all, |entry| eligibility.rank(&entry.row), stream);
    if ranked.len() < needed {
        return Err(DrawError::ShortType {
            task_type,
            needed,
            available: ranked.len(),
        });
    }
    let per_source = quota.per_source(eligibility.rules);
    let mut offered: HashMap<usize, usize> = HashMap::new();
    let mut rows = Vec::new();
    for entry in ranked {
        if rows.len() == needed || eligibility.has_group_of(&entry.row) {
            continue;
        }
        let count = offered.entry(entry.source).or_default();
        *count += 1;
        if *count <= per_source {
            eligibility.take(&entry.row);
            rows.push(&entry.row);
        }
    }
    let available = rows.len();
    if available == needed {
        Ok(rows)
    } else if offered.values().any(|count| *count > per_source) {
        Err(DrawError::FewSources {
            task_type,
            needed,
            available,
        })
    } else {
        Err(DrawError::FewGroups {
            task_type,
            needed,
            available,
        })
    }
}

/// The rows that have a rank; equal ones are in random order.
fn best_first<'a, T>(
    rows: &'a [T],
    rank: impl Fn(&T) -> Option<Rank>,
    stream: &mut Stream,
) -> Vec<&'a T> {
    let mut eligible: Vec<_> = rows
        .iter()
        .filter_map(|row| Some((rank(row)?, row)))
        .collect();
    eligible.shuffle(stream);
    eligible.sort_by_key(|(rank, _)| *rank);
    eligible.into_iter().map(|(_, row)| row).collect()
}
