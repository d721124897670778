//! Lays a wave of prompts out as a tree of shared prefixes, cut into packed micro-batches.
//!
//! Each distinct prefix has one *row*. Rows are numbered depth first, so whatever a row attends to
//! is in its own micro-batch or an earlier one.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

/// A run of rows between two forks of the tree. All its rows belong to the same prompts, so a
/// non-finite value in one prompt cannot reach another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The rows of every earlier position, in order.
    pub context: Vec<Range<usize>>,
    pub rows: Range<usize>,
    /// The prompts whose last token is the last of `rows`.
    pub ends: Vec<usize>,
    /// The place where the parent span left its recurrent state, unless this span starts a prompt.
    pub resumes: Option<usize>,
    /// The place where this span leaves its recurrent state, if it has children. No other span of
    /// the batch uses that place for another state.
    pub saves: Option<usize>,
    /// How many of its ancestors are in the same batch. Spans of one generation are independent.
    pub generation: usize,
}

impl Span {
    /// The rows of all positions from 0 to the span's last.
    pub fn path(&self) -> impl Iterator<Item = usize> {
        self.context
            .iter()
            .cloned()
            .flatten()
            .chain(self.rows.clone())
    }

    pub fn positions(&self) -> Range<usize> {
        let first = self.context.iter().map(Range::len).sum();
        first..first + self.rows.len()
    }
}

/// Whole spans with consecutive rows, computed together without padding.
#[derive(Debug, Default)]
pub struct Batch {
    pub first_row: usize,
    pub tokens: Vec<u32>,
    pub spans: Vec<Span>,
}

#[derive(Debug, Default)]
pub struct Wave {
    pub batches: Vec<Batch>,
    pub rows: usize,
    /// Tokens of the longest prompt.
    pub longest: usize,
    /// How many places for recurrent states the spans use.
    pub places: usize,
}

/// Whether a position's values follow from the tokens up to it, so that prompts can share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    Prefixes,
    Nothing,
}

/// Prompts that agree on their first `depth` tokens and on the next one.
struct Branch<'a> {
    prompts: &'a [(&'a [u32], usize)],
    depth: usize,
    context: Vec<Range<usize>>,
}

impl Batch {
    /// The spans of generation 0, then those of generation 1, and so on.
    pub fn generations(&self) -> impl Iterator<Item = Vec<&Span>> {
        let of = |generation| {
            self.spans
                .iter()
                .filter(move |span| span.generation == generation)
        };
        (0..)
            .map(move |generation| of(generation).collect::<Vec<_>>())
            .take_while(|spans| !spans.is_empty())
    }

    /// A span's rows, counted from the batch's first.
    pub fn local(&self, span: &Span) -> Range<usize> {
        span.rows.start - self.first_row..span.rows.end - self.first_row
    }
}

impl Wave {
    /// A batch holds at most `batch_rows` rows, unless it is one longer span. Empty prompts are
    /// left out.
    pub fn plan(prompts: &[&[u32]], batch_rows: usize, sharing: Sharing) -> Self {
        let numbered = prompts.iter().copied().zip(0..);
        let mut sorted: Vec<_> = numbered.filter(|(tokens, _)| !tokens.is_empty()).collect();
        sorted.sort_unstable();
        let mut wave = Self::default();
        let mut stack: Vec<Branch> = match sharing {
            Sharing::Prefixes => branches(&sorted, 0, Vec::new()).collect(),
            Sharing::Nothing => (sorted.chunk_by(|a, b| a.0 == b.0).rev())
                .map(|prompts| Branch {
                    prompts,
                    depth: 0,
                    context: Vec::new(),
                })
                .collect(),
        };
        while let Some(Branch {
            prompts,
            depth,
            context,
        }) = stack.pop()
        {
            // What the first and last of a sorted group share, all of it shares.
            let first = prompts[0].0;
            let last = prompts[prompts.len() - 1].0;
            let shared = first[depth..]
                .iter()
                .zip(&last[depth..])
                .take_while(|(a, b)| a == b);
            let fork = depth + shared.count();
            let (ended, longer) = prompts.split_at(prompts.partition_point(|p| p.0.len() == fork));

            let rows = wave.rows..wave.rows + fork - depth;
            stack.extend(branches(longer, fork, extended(&context, rows.clone())));
            let ends = ended.iter().map(|&(_, prompt)| prompt).collect();
            let span = Span {
                context,
                rows,
                ends,
                ..Span::default()
            };
            wave.push(span, &first[depth..fork], batch_rows);
            wave.longest = wave.longest.max(fork);
        }
        wave.place_states();
        wave
    }

    /// Gives each fork a place for its state, which is free again after its last child's batch.
    fn place_states(&mut self) {
        // A parent is known by the end of its rows.
        let parent = |span: &Span| span.context.last().map(|rows| rows.end);
        let mut last_needed = HashMap::new();
        for (index, batch) in self.batches.iter().enumerate() {
            last_needed.extend(
                batch
                    .spans
                    .iter()
                    .filter_map(parent)
                    .map(|fork| (fork, index)),
            );
        }
        let mut held = BTreeMap::new();
        let mut free = Vec::new();
        for (index, batch) in self.batches.iter_mut().enumerate() {
            for span in &mut batch.spans {
                if let Some(fork) = parent(span) {
                    let (place, generation) = held[&fork];
                    span.resumes = Some(place);
                    span.generation = if fork > batch.first_row {
                        generation + 1
                    } else {
                        0
                    };
                }
                if last_needed.contains_key(&span.rows.end) {
                    let place = free.pop().unwrap_or(self.places);
                    self.places = self.places.max(place + 1);
                    span.saves = Some(place);
                    held.insert(span.rows.end, (place, span.generation));
                }
            }
            let done = held.extract_if(.., |fork, _| last_needed[fork] == index);
            free.extend(done.map(|(_, (place, _))| place));
        }
    }

    fn push(&mut self, span: Span, tokens: &[u32], batch_rows: usize) {
        match self.batches.last_mut() {
            Some(batch) if batch.tokens.len() + tokens.len() <= batch_rows => {
                batch.tokens.extend(tokens);
                batch.spans.push(span);
            }
            _ => {
                let first_row = self.rows;
                let tokens = tokens.to_vec();
                self.batches.push(Batch {
                    first_row,
                    tokens,
                    spans: vec![span],
                });
            }
        }
        self.rows += tokens.len();
    }
}

/// Groups sorted prompts, all longer than `depth`, by their token there; last group first.
fn branches<'a>(
    prompts: &'a [(&'a [u32], usize)],
    depth: usize,
    context: Vec<Range<usize>>,
) -> impl Iterator<Item = Branch<'a>> {
    let groups = prompts.chunk_by(move |a, b| a.0[depth] == b.0[depth]);
    groups.rev().map(move |prompts| Branch {
        prompts,
        depth,
        context: context.clone(),
    })
}

fn extended(context: &[Range<usize>], rows: Range<usize>) -> Vec<Range<usize>> {
    let mut context = context.to_vec();
    match context.last_mut() {
        Some(last) if last.end == rows.start => last.end = rows.end,
        _ => context.push(rows),
    }
    context
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROMPTS: [&[u32]; 6] = [
        &[1, 2, 5, 6],
        &[1, 2, 3, 4],
        &[9],
        &[1, 2],
        &[1, 2, 3, 4],
        &[1, 2, 5, 7, 8],
    ];

    #[test]
    fn each_distinct_prefix_gets_one_row() {
        let wave = Wave::plan(&PROMPTS, 3, Sharing::Prefixes);
        let tokens: Vec<_> = wave
            .batches
            .iter()
            .map(|batch| batch.tokens.as_slice())
            .collect();
        assert_eq!(tokens, [&[1, 2][..], &[3, 4, 5], &[6, 7, 8], &[9]]);
        assert_eq!((wave.rows, wave.longest), (9, 5));
    }

    #[test]
    fn the_path_of_a_prompts_last_span_spells_the_prompt() {
        let wave = Wave::plan(&PROMPTS, 1, Sharing::Prefixes);
        let tokens: Vec<u32> = wave.batches.iter().flat_map(|b| b.tokens.clone()).collect();
        let mut spelled = vec![Vec::new(); PROMPTS.len()];
        for span in wave.batches.iter().flat_map(|batch| &batch.spans) {
            for &prompt in &span.ends {
                spelled[prompt].extend(span.path().map(|row| tokens[row]));
            }
        }
        assert_eq!(spelled, PROMPTS);
    }

    #[test]
    fn without_sharing_only_equal_prompts_have_rows_in_common() {
        let wave = Wave::plan(&PROMPTS, 100, Sharing::Nothing);
        assert_eq!((wave.rows, wave.places), (16, 0));
        assert!(
            wave.batches[0]
                .spans
                .iter()
                .all(|span| span.context.is_empty())
        );
    }

    #[test]
    fn places_for_states_are_used_again() {
        let prompts: Vec<[u32; 3]> = (0..200).map(|index| [0, index / 2, index % 2]).collect();
        let prompts: Vec<&[u32]> = prompts.iter().map(|prompt| &prompt[..]).collect();
        assert_eq!(Wave::plan(&prompts, 1, Sharing::Prefixes).places, 2);
    }
}
