//! Picks the rows of a v5 draw: each type's quota and the public items, least used first.

use std::collections::HashMap;

use rand::seq::SliceRandom;

use super::eligibility::Eligibility;
use super::error::DrawError;
use super::quota::{self, Quota};
use crate::pool::{Pool, PoolRow};
use crate::seed::Stream;

pub(super) fn select<'a>(
    pool: &'a Pool,
    eligibility: &Eligibility<'_>,
    stream: &mut Stream,
) -> Result<Vec<&'a PoolRow>, DrawError> {
    let mut rows = Vec::new();
    for quota in quota::v5_quotas(pool, eligibility.rules)? {
        rows.extend(fill(&quota, eligibility, stream)?);
    }
    let needed = eligibility.rules.public_items;
    let public = least_used_first(&pool.rows.v4_rows, |row| eligibility.uses(row), stream);
    if public.len() < needed {
        return Err(DrawError::ShortPublic {
            needed,
            available: public.len(),
        });
    }
    rows.extend(public.take(needed));
    Ok(rows)
}

fn fill<'a>(
    quota: &Quota<'a>,
    eligibility: &Eligibility<'_>,
    stream: &mut Stream,
) -> Result<Vec<&'a PoolRow>, DrawError> {
    let task_type = quota.group.task.name.clone();
    let needed = quota.items;
    let ranked = least_used_first(
        &quota.group.rows,
        |entry| eligibility.uses(&entry.row),
        stream,
    );
    if ranked.len() < needed {
        return Err(DrawError::ShortType {
            task_type,
            needed,
            available: ranked.len(),
        });
    }
    let per_source = quota.per_source(eligibility.rules);
    let mut offered: HashMap<usize, usize> = HashMap::new();
    let within_share = ranked.filter(|entry| {
        let count = offered.entry(entry.source).or_default();
        *count += 1;
        *count <= per_source
    });
    let rows: Vec<_> = within_share.take(needed).map(|entry| &entry.row).collect();
    if rows.len() < needed {
        return Err(DrawError::FewSources {
            task_type,
            needed,
            available: rows.len(),
        });
    }
    Ok(rows)
}

/// The rows for which `uses` gives a count; equally used ones are in random order.
fn least_used_first<'a, T>(
    rows: &'a [T],
    uses: impl Fn(&T) -> Option<u32>,
    stream: &mut Stream,
) -> impl ExactSizeIterator<Item = &'a T> {
    let mut eligible: Vec<_> = rows
        .iter()
        .filter_map(|row| Some((uses(row)?, row)))
        .collect();
    eligible.shuffle(stream);
    eligible.sort_by_key(|(uses, _)| *uses);
    eligible.into_iter().map(|(_, row)| row)
}
