//! How many items of a v5 draw each task type supplies.

use indexmap::IndexMap;

use super::error::DrawError;
use crate::pool::{Pool, TypeRows};
use crate::rules::DrawRules;
use crate::taxonomy::{Area, Named, Part};

pub(super) struct Quota<'a> {
    pub of_type: &'a TypeRows,
    pub items: usize,
}

impl Quota<'_> {
    /// How many of the items one source may supply: its share rounded down, but at least one.
    pub fn per_source(&self, rules: &DrawRules) -> usize {
        // Without the small addition, 0.29 of 100 would round down to 28.
        let of_share = |share: f64| ((share * self.items as f64 + 1e-9) as usize).max(1);
        rules.max_source_share.map_or(self.items, of_share)
    }
}

/// The quotas of part T, area by area, and then those of part N.
pub(super) fn v5_quotas<'a>(
    pool: &'a Pool,
    rules: &DrawRules,
) -> Result<Vec<Quota<'a>>, DrawError> {
    let scoring = &pool.scoring;
    let of_part = |part| {
        pool.rows
            .types
            .iter()
            .filter(move |of_type| of_type.task.part == part)
    };
    let mut areas: IndexMap<Area, Vec<&TypeRows>> = IndexMap::new();
    for of_type in of_part(Part::T) {
        areas.entry(of_type.task.area).or_default().push(of_type);
    }
    let lacks_types =
        |area: Area| scoring.area_weights.of(area) > 0.0 && !areas.contains_key(&area);
    if let Some(area) = Area::ALL.iter().find(|area| lacks_types(**area)) {
        return Err(DrawError::EmptyArea(area.name()));
    }

    let area_weights: Vec<_> = areas
        .keys()
        .map(|area| scoring.area_weights.of(*area))
        .collect();
    let mut quotas = Vec::new();
    for ((area, type_rows), items) in areas
        .iter()
        .zip(largest_remainder(rules.t_items, &area_weights))
    {
        let weight = |of_type: &&TypeRows| of_type.task.weight(scoring.rules.gold_weight);
        let weights: Vec<_> = type_rows.iter().map(weight).collect();
        quotas.extend(split(
            &format!("area {}", area.name()),
            type_rows,
            items,
            &weights,
            rules,
        )?);
    }

    if scoring.rules.w_n > 0.0 && rules.n_items < 2 {
        return Err(DrawError::ThinPart(Part::N.name()));
    }
    if rules.n_items > 0 {
        let mut type_rows: Vec<_> = of_part(Part::N).collect();
        type_rows.sort_by_key(|of_type| &of_type.task.name);
        quotas.extend(split(
            "part N",
            &type_rows,
            rules.n_items,
            &vec![1.0; type_rows.len()],
            rules,
        )?);
    }
    Ok(quotas)
}

fn split<'a>(
    name: &str,
    type_rows: &[&'a TypeRows],
    items: usize,
    weights: &[f64],
    rules: &DrawRules,
) -> Result<Vec<Quota<'a>>, DrawError> {
    let types = type_rows.len();
    let minimum = rules.min_per_type;
    if items < types * minimum {
        return Err(DrawError::BelowMinimum {
            group: name.into(),
            quota: items,
            types,
            minimum,
        });
    }
    let mut counts = largest_remainder(items, weights);
    let names: Vec<_> = type_rows
        .iter()
        .map(|of_type| of_type.task.name.as_str())
        .collect();
    raise_to_minimum(&mut counts, &names, minimum);
    Ok(type_rows
        .iter()
        .zip(counts)
        .map(|(of_type, items)| Quota { of_type, items })
        .collect())
}

/// Splits `total` by weight. What rounding down leaves goes to the largest remainders. The earlier
/// one wins a tie.
pub(super) fn largest_remainder(total: usize, weights: &[f64]) -> Vec<usize> {
    let sum: f64 = weights.iter().sum();
    let exact: Vec<f64> = weights
        .iter()
        .map(|weight| total as f64 * weight / sum)
        .collect();
    let mut counts: Vec<usize> = exact
        .iter()
        .map(|share| (*share as usize).min(total))
        .collect();
    let leftover = total.saturating_sub(counts.iter().sum());
    let mut by_remainder: Vec<_> = counts.iter_mut().zip(exact).collect();
    by_remainder.sort_by(|(_, a), (_, b)| b.fract().total_cmp(&a.fract()));
    for (count, _) in by_remainder.into_iter().take(leftover) {
        *count += 1;
    }
    counts
}

/// Moves items one at a time from the largest count. Among equal counts, the last name gives.
fn raise_to_minimum(counts: &mut [usize], names: &[&str], minimum: usize) {
    let mut by_name: Vec<usize> = (0..counts.len()).collect();
    by_name.sort_by_key(|&index| names[index]);
    for &taker in &by_name {
        while counts[taker] < minimum
            && let Some(&giver) = by_name.iter().max_by_key(|&&index| counts[index])
            && counts[giver] > minimum
        {
            counts[giver] -= 1;
            counts[taker] += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::taxonomy::AreaWeights;

    #[test]
    fn the_published_area_weights_give_the_published_quotas() {
        assert_eq!(
            largest_remainder(540, &AreaWeights::PUBLISHED.0),
            [140, 139, 108, 99, 54]
        );
        assert_eq!(
            largest_remainder(540, &[0.2585, 0.2002, 0.1828]),
            [218, 168, 154]
        );
    }

    #[test]
    fn the_minimum_takes_from_the_largest_quota_and_the_last_name() {
        let mut counts = [14, 9, 14];
        raise_to_minimum(&mut counts, &["c", "b", "a"], 12);
        assert_eq!(counts, [12, 12, 13]);
    }
}
