//! Finds items that say nearly the same, but are not in one group.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::add::content;
use super::contents::Pool;
use super::groups::{FEW_ROWS, hash_of};
use super::rows::PoolRow;
use super::sets::Sets;
use crate::item::Item;

/// A phrase is a run of this many words.
const PHRASE_WORDS: usize = 3;
/// The share of their phrases that near-duplicates have in common.
const MIN_LIKENESS: f64 = 0.7;
/// An item with fewer phrases of its own is only like one that asks exactly the same.
const MIN_PHRASES: usize = 8;
/// The phrases with the lowest hashes stand for a longer item.
const MAX_PHRASES: usize = 64;
/// A type's template is learnt from this many of its rows: it is the phrases that one in 50 has.
const SAMPLE_ROWS: usize = 1000;
const TEMPLATE_ONE_IN: usize = 50;
/// MinHash: items meet if all the hashes of one band are equal. At a likeness of 0.7, 99 % of pairs do.
const BANDS: u64 = 12;
const BAND_HASHES: u64 = 3;
/// An item is compared with this many of those that it meets in a band.
const NEIGHBOURS: usize = 3;

/// Sorted hashes of an item's own phrases.
type Phrases = Box<[u32]>;

impl Pool {
    /// Private. Each list has the ids of items that are alike, and are in at least two groups.
    /// `None` if a row cannot be read again.
    pub fn near_duplicates(&self, left_out: &HashSet<String>) -> Option<Vec<Vec<&str>>> {
        let rows = self.rows.all().filter(|row| !left_out.contains(&*row.id));
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| row.class.name());
        let mut phrases = Vec::new();
        for of_type in rows.chunk_by(|one, other| one.class.name() == other.class.name()) {
            phrases.extend(self.own_phrases(of_type)?);
        }
        let mut sets = alike(&phrases);
        let mut by_first = BTreeMap::<u32, Vec<&PoolRow>>::new();
        for (place, row) in (0..).zip(&rows) {
            let first = sets.first_of(place);
            if first != place {
                let start = || vec![rows[first as usize]];
                by_first.entry(first).or_insert_with(start).push(row);
            }
        }
        Some(
            by_first
                .into_values()
                .filter(|rows| rows.iter().any(|row| row.group != rows[0].group))
                .map(|rows| rows.iter().map(|row| &*row.id).collect())
                .collect(),
        )
    }

    /// `rows` are all those of one type.
    fn own_phrases(&self, rows: &[&PoolRow]) -> Option<Vec<Phrases>> {
        let sample = rows.iter().step_by(rows.len().div_ceil(SAMPLE_ROWS));
        let most = FEW_ROWS.max(sample.len() / TEMPLATE_ONE_IN);
        let mut counts = HashMap::<u32, usize>::new();
        for row in sample {
            for phrase in self.rows.with_item(row, phrases_of)? {
                *counts.entry(phrase).or_default() += 1;
            }
        }
        counts.retain(|_, count| *count > most);
        let template: HashSet<_> = counts.into_keys().collect();
        let of_item = |item: &Item| {
            let all = phrases_of(item).into_iter();
            let own = all.filter(|phrase| !template.contains(phrase));
            let mut own: Vec<_> = own.take(MAX_PHRASES).collect();
            if own.len() < MIN_PHRASES {
                // One hash would be equal by chance in a large pool.
                let whole = content(item);
                own = Vec::from_iter((0..2).map(|half| hash_of((half, whole)) as u32));
                own.sort_unstable();
            }
            own.into()
        };
        rows.iter()
            .map(|row| self.rows.with_item(row, of_item))
            .collect()
    }
}

fn phrases_of(item: &Item) -> Vec<u32> {
    let texts = item.questions.iter().flat_map(|question| {
        let options = question.options.iter().map(|(_, text)| text);
        options.chain([&*question.instructions])
    });
    let mut phrases = Vec::new();
    for text in texts.chain([&*item.state]) {
        let text = text.to_lowercase();
        let words = text.split(|letter: char| !letter.is_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let runs = words.windows(PHRASE_WORDS.min(words.len()).max(1));
        phrases.extend(runs.map(|run| hash_of(run) as u32));
    }
    phrases.sort_unstable();
    phrases.dedup();
    phrases
}

fn alike(items: &[Phrases]) -> Sets {
    let mut sets = Sets::new(items.len());
    for band in 0..BANDS {
        let keys = items.iter().map(|phrases| band_key(phrases, band));
        let mut keyed: Vec<_> = keys.zip(0_u32..).collect();
        keyed.sort_unstable();
        for met in keyed.chunk_by(|one, other| one.0 == other.0) {
            for (place, &(_, one)) in met.iter().enumerate() {
                for &(_, other) in met[..place].iter().rev().take(NEIGHBOURS) {
                    if likeness(&items[one as usize], &items[other as usize]) >= MIN_LIKENESS {
                        sets.join(one, other);
                    }
                }
            }
        }
    }
    sets
}

fn band_key(phrases: &[u32], band: u64) -> u64 {
    let least = |number: u64| {
        let odd = hash_of(band * BAND_HASHES + number) | 1;
        let mixed = (phrases.iter()).map(|&phrase| u64::from(phrase).wrapping_mul(odd));
        mixed.min().unwrap_or(0)
    };
    (0..BAND_HASHES).map(least).fold(0, u64::wrapping_add)
}

/// Jaccard's index, over the range of hashes that both lists cover.
fn likeness(one: &[u32], other: &[u32]) -> f64 {
    let cut = [one, other].map(|phrases| phrases.get(MAX_PHRASES - 1).unwrap_or(&u32::MAX));
    let last = cut[0].min(cut[1]);
    let [one, other] = [one, other].map(|all| &all[..all.partition_point(|hash| hash <= last)]);
    let shared = one.iter().filter(|hash| other.binary_search(hash).is_ok());
    let shared = shared.count();
    shared as f64 / (one.len() + other.len() - shared) as f64
}
