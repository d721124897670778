//! Picks the rows of a v4 draw: equal categories, with tiers and question types kept in balance.

use std::cmp::Reverse;

use rand::seq::SliceRandom;

use super::eligibility::{Eligibility, Rank};
use super::error::DrawError;
use super::quota::largest_remainder;
use crate::pool::PoolRow;
use crate::rules::DrawRules;
use crate::seed::Stream;
use crate::taxonomy::{Category, Kind, Named, Tier, V4Class};

pub(super) fn select<'a>(
    rows: &'a [PoolRow],
    eligibility: &mut Eligibility<'_>,
    stream: &mut Stream,
) -> Result<Vec<&'a PoolRow>, DrawError> {
    let rules = eligibility.rules;
    let needed = rules.v4_items_per_category;
    let mut drawn = Vec::new();
    for (&category, tiers) in Category::ALL
        .iter()
        .zip(tier_sequence(rules).chunks(needed))
    {
        let candidates: Vec<_> = rows_of(rows, category, rules)
            .filter_map(|(row, class)| {
                Some(Candidate {
                    row,
                    class,
                    rank: eligibility.rank(row)?,
                })
            })
            .collect();
        let mut picker = Picker::new(candidates, needed);
        for &tier in Tier::ALL {
            let quota = tiers.iter().filter(|place| **place == tier).count();
            picker.take(|other| other == tier, quota, eligibility, stream);
        }
        let authored = |tier| !matches!(tier, Tier::ProcSealed | Tier::CrossAuthor);
        picker.take(authored, needed - picker.picked.len(), eligibility, stream);
        picker.take(|_| true, needed - picker.picked.len(), eligibility, stream);
        if picker.picked.len() < needed {
            return Err(DrawError::ShortCategory {
                category: category.name(),
                needed,
                available: picker.picked.len(),
            });
        }
        drawn.append(&mut picker.picked);
    }
    Ok(drawn)
}

/// The rows of a category whose tier the rules admit.
pub(super) fn rows_of<'a>(
    rows: &'a [PoolRow],
    category: Category,
    rules: &DrawRules,
) -> impl Iterator<Item = (&'a PoolRow, V4Class)> {
    rows.iter()
        .filter_map(|row| Some((row, row.class.v4()?)))
        .filter(move |(_, class)| {
            class.category == category && (rules.v4_cross_author || class.tier != Tier::CrossAuthor)
        })
}

/// The tier of each place in the draw, spread so that every category gets nearly the same mix.
fn tier_sequence(rules: &DrawRules) -> Vec<Tier> {
    let weights = if rules.v4_cross_author {
        let scaled = |weight: f64| weight * 0.65 / 0.85;
        [0.15, scaled(0.425), scaled(0.2125), scaled(0.2125), 0.20]
    } else {
        [0.15, 0.425, 0.2125, 0.2125, 0.0]
    };
    let places = Category::ALL.len() * rules.v4_items_per_category;
    let totals = largest_remainder(places, &weights);
    let mut given = [0; 5];
    let fill = |place: usize| {
        let lead = |tier: usize| given[tier] as f64 - place as f64 * weights[tier];
        let unfilled = (0..weights.len()).filter(|&tier| given[tier] < totals[tier]);
        let furthest_behind = unfilled.min_by(|&a, &b| lead(a).total_cmp(&lead(b)))?;
        given[furthest_behind] += 1;
        Some(Tier::ALL[furthest_behind])
    };
    (1..=places).map_while(fill).collect()
}

struct Candidate<'a> {
    row: &'a PoolRow,
    class: V4Class,
    rank: Rank,
}

/// The unpicked rows of one question type, and how many more of that type the category wants.
struct Lane<'a> {
    rows: Vec<Candidate<'a>>,
    target: usize,
    picked: usize,
}

struct Picker<'a> {
    lanes: Vec<Lane<'a>>,
    picked: Vec<&'a PoolRow>,
}

impl<'a> Picker<'a> {
    fn new(mut candidates: Vec<Candidate<'a>>, needed: usize) -> Self {
        let by_kind: Vec<Vec<_>> = (Kind::ALL.iter())
            .map(|kind| {
                candidates
                    .extract_if(.., |row| row.class.kind == *kind)
                    .collect()
            })
            .collect();
        let sizes: Vec<_> = by_kind.iter().map(|rows| rows.len() as f64).collect();
        let lanes =
            (by_kind.into_iter().zip(largest_remainder(needed, &sizes))).map(|(rows, target)| {
                Lane {
                    rows,
                    target,
                    picked: 0,
                }
            });
        Self {
            lanes: lanes.collect(),
            picked: Vec::new(),
        }
    }

    /// Picks up to `count` rows of the admitted tiers, each from the type furthest below its target.
    fn take(
        &mut self,
        admits: impl Fn(Tier) -> bool,
        count: usize,
        eligibility: &mut Eligibility<'_>,
        stream: &mut Stream,
    ) {
        for lane in &mut self.lanes {
            lane.rows.shuffle(stream);
            lane.rows
                .sort_by_key(|row| (admits(row.class.tier), Reverse(row.rank)));
        }
        for _ in 0..count {
            let offers = self.lanes.iter_mut().filter_map(|lane| {
                while lane
                    .rows
                    .pop_if(|next| eligibility.has_group_of(next.row))
                    .is_some()
                {}
                let next = lane.rows.last().filter(|row| admits(row.class.tier))?;
                Some((
                    (
                        lane.picked.cast_signed() - lane.target.cast_signed(),
                        next.rank,
                    ),
                    lane,
                ))
            });
            let Some((_, lane)) = offers.min_by_key(|(rank, _)| *rank) else {
                break;
            };
            lane.picked += 1;
            if let Some(Candidate { row, .. }) = lane.rows.pop() {
                eligibility.take(row);
                self.picked.push(row);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(places: &[Tier]) -> Vec<usize> {
        Tier::ALL
            .iter()
            .map(|tier| places.iter().filter(|place| *place == tier).count())
            .collect()
    }

    #[test]
    fn tiers_reach_the_published_totals_and_spread_over_the_categories() {
        let places = tier_sequence(&DrawRules::default());
        let totals = [135, 293, 146, 146, 180];
        assert_eq!(counts(&places), totals);
        for category in places.chunks(90) {
            let near = |(count, total): (usize, usize)| (10 * count).abs_diff(total) <= 15;
            assert!(counts(category).into_iter().zip(totals).all(near));
        }
    }

    #[test]
    fn without_cross_author_rows_the_other_tiers_keep_their_unscaled_weights() {
        let rules = DrawRules {
            v4_cross_author: false,
            ..DrawRules::default()
        };
        assert_eq!(counts(&tier_sequence(&rules)), [135, 383, 191, 191, 0]);
    }
}
