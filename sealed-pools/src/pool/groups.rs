//! Finds the items that are not independent: those with the same passage, or the same `group`.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::{IndexMap, IndexSet};

use super::sets::Sets;
use crate::item::Item;
use crate::row::Class;

/// As they are encoded for a prompt.
const EMPTY_STATES: [&str; 4] = ["null", "\"\"", "{}", "[]"];
/// Shorter sentences are often equal by chance.
const MIN_SENTENCE_BYTES: usize = 30;
/// Only a row's longest sentences are compared. That bounds the memory.
const MAX_SENTENCES: usize = 8;
/// A text that no more rows of a type share is never taken for its template.
pub(super) const FEW_ROWS: usize = 5;

/// Rows of one group have the same number. Most groups have one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemGroup(pub(super) u32);

#[derive(Clone, Copy, PartialEq, Hash)]
enum Origin {
    GroupField,
    State,
    Sentence,
}

/// A text that a row may share with others.
struct Clue {
    hash: u64,
    row: u32,
    origin: Origin,
    /// Of a row's shared texts, the one with the lowest rank is its passage.
    rank: u8,
}

#[derive(Default)]
pub(super) struct GroupFinder {
    clues: Vec<Clue>,
    /// For each row, a place in `rows_by_type`.
    types: Vec<u32>,
    rows_by_type: IndexMap<String, usize>,
}

impl GroupFinder {
    /// Gives the row a group of its own, which [`Self::finish`] may join to others.
    pub fn add(&mut self, item: &Item, class: &Class, group_field: &str) -> ItemGroup {
        let row = self.types.len() as u32;
        let task_type = self.rows_by_type.entry(class.name().into());
        self.types.push(task_type.index() as u32);
        *task_type.or_default() += 1;

        let mut add = |origin: Origin, rank: usize, text: &[u8]| {
            self.clues.push(Clue {
                hash: hash_of((origin, text)),
                row,
                origin,
                rank: rank as u8,
            });
        };
        if !group_field.is_empty() {
            add(Origin::GroupField, 0, group_field.as_bytes());
        }
        if EMPTY_STATES.contains(&&*item.state) {
            for (rank, sentence) in longest_sentences(item).enumerate() {
                add(Origin::Sentence, rank, &sentence);
            }
        } else {
            add(Origin::State, 0, &squeezed(&item.state));
        }
        ItemGroup(row)
    }

    /// Returns what turns a row's own group into the one that it shares.
    pub fn finish(mut self) -> impl FnMut(ItemGroup) -> ItemGroup {
        self.clues.sort_unstable_by_key(|clue| clue.hash);
        let mut sets = Sets::new(self.types.len());
        // A row has one passage at most, so that chance cannot chain many rows together.
        let mut passages = HashMap::<u32, &Clue>::new();
        let equal_texts = self.clues.chunk_by(|one, other| one.hash == other.hash);
        for shared in equal_texts.filter(|clues| clues.len() > 1 && !self.is_template(clues)) {
            for clue in shared {
                if clue.origin == Origin::GroupField {
                    sets.join(shared[0].row, clue.row);
                } else if (passages.get(&clue.row)).is_none_or(|best| clue.rank < best.rank) {
                    passages.insert(clue.row, clue);
                }
            }
        }
        let mut rows_by_passage = HashMap::new();
        for (row, passage) in passages {
            sets.join(*rows_by_passage.entry(passage.hash).or_insert(row), row);
        }
        move |ItemGroup(row)| ItemGroup(sets.first_of(row))
    }

    /// Whether so many rows of one type have the text that it is part of how that type is asked.
    fn is_template(&self, shared: &[Clue]) -> bool {
        let one_in = match shared[0].origin {
            Origin::GroupField => return false,
            Origin::State => 2,
            Origin::Sentence => 100,
        };
        let mut counts = HashMap::<u32, usize>::new();
        for clue in shared {
            *counts.entry(self.types[clue.row as usize]).or_default() += 1;
        }
        counts.into_iter().any(|(task_type, count)| {
            count > FEW_ROWS.max(self.rows_by_type[task_type as usize] / one_in)
        })
    }
}

fn longest_sentences(item: &Item) -> impl Iterator<Item = Vec<u8>> {
    let mut sentences: IndexSet<_> = (item.questions.iter())
        .flat_map(|question| question.instructions.split(['\n', '.', '?', '!']))
        .filter(|sentence| sentence.trim().len() >= MIN_SENTENCE_BYTES)
        .map(squeezed)
        .collect();
    sentences.sort_by_cached_key(|sentence| Reverse(sentence.len()));
    sentences.into_iter().take(MAX_SENTENCES)
}

/// The same whatever the spacing, and the case of the letters A to Z.
fn squeezed(text: &str) -> Vec<u8> {
    let printed = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    printed.map(|byte| byte.to_ascii_lowercase()).collect()
}

/// It may differ between builds, so use it only to compare.
pub(super) fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
