//! Attention over packed spans, with a running softmax so that the scores stay in cache.
//!
//! Everything is transposed: a panel has one column for each query of each head that shares the
//! keys. So keys and values need no packing, and the softmax works down the columns, in vectors.

use std::mem::MaybeUninit;
use std::ops::Range;

use candle_core::{Device, Result, Tensor, bail};
use rayon::prelude::*;

use super::blocks::zeroed;
use super::floats::Floats;
use super::simd::Isa;
use super::softmax::RunningSoftmax;
use super::tile::{self, Out, PanelProduct};
use super::transpose::{fill_panel, read_panel};
use super::vector::{CACHE_LINE_FLOATS, floats_to_cache_line};
use crate::ops::shapes::{AttentionShape, Queries};

/// Keys that are scored in one go. Blocks start at its multiples, so that a query's sums are the
/// same whatever span and panel hold it.
const KEY_BLOCK: usize = 10 * tile::ROW_MULTIPLE;
/// Panels that a thread takes at a time.
const PANELS_PER_TASK: usize = 4;

/// One key-value head along a span's path, with a row for each position.
struct Head<'a> {
    isa: Isa,
    shape: &'a AttentionShape,
    length: usize,
    /// A cache line over the head's size, so that the rows spread over the cache's sets.
    stride: usize,
    keys: Vec<f32>,
    values: Vec<f32>,
}

/// One query of one head.
struct Column<'a> {
    position: usize,
    query: &'a [f32],
    out: &'a mut [MaybeUninit<f32>],
}

pub fn attention(
    isa: Isa,
    q: &Tensor,
    keys: &Tensor,
    values: &Tensor,
    queries: &[Queries],
    shape: &AttentionShape,
) -> Result<Tensor> {
    let (rows, width) = q.dims2()?;
    let q = &*Floats::of(q)?;
    let keys = &*Floats::of(keys)?;
    let values = &*Floats::of(values)?;
    let count: usize = queries.iter().map(|group| group.count).sum();
    if (rows, width) != (count, shape.heads * shape.head_dim)
        || !shape.heads.is_multiple_of(shape.kv_heads)
    {
        bail!("the queries do not have the attention's shape");
    }
    let mut output = Vec::with_capacity(rows * width);
    let slots = &mut output.spare_capacity_mut()[..rows * width];
    // The heads that share one key-value head lie side by side.
    let shared_width = width / shape.kv_heads;
    let mut parts = q
        .chunks_exact(shared_width)
        .zip(slots.chunks_exact_mut(shared_width));
    let mut tasks = Vec::new();
    for group in queries {
        let first = tasks.len();
        tasks.extend((0..shape.kv_heads).map(|head| (group, head, Vec::new())));
        for (index, part) in parts
            .by_ref()
            .take(group.count * shape.kv_heads)
            .enumerate()
        {
            tasks[first + index % shape.kv_heads].2.push(part);
        }
    }
    tasks
        .into_par_iter()
        .with_max_len(1)
        .for_each(|(group, head, parts)| {
            let head = Head::gather(isa, keys, values, group, head, shape);
            let mut columns = Vec::with_capacity(group.count * shape.heads / shape.kv_heads);
            for (position, (q, out)) in group.positions().zip(parts) {
                let heads = q
                    .chunks_exact(shape.head_dim)
                    .zip(out.chunks_exact_mut(shape.head_dim));
                columns.extend(heads.map(|(query, out)| Column {
                    position,
                    query,
                    out,
                }));
            }
            columns
                .par_chunks_mut(tile::width(isa))
                .with_max_len(PANELS_PER_TASK)
                .for_each_init(
                    || {
                        vec![
                            0.0;
                            (2 * shape.head_dim + KEY_BLOCK) * tile::width(isa) + CACHE_LINE_FLOATS
                        ]
                    },
                    |scratch, columns| head.attend(columns, scratch),
                );
        });
    // SAFETY: by the check of the shape, the columns cover these elements. `attend` writes them all.
    unsafe { output.set_len(rows * width) };
    Tensor::from_vec(output, (rows, width), &Device::Cpu)
}

impl<'a> Head<'a> {
    fn gather(
        isa: Isa,
        keys: &[f32],
        values: &[f32],
        group: &Queries,
        head: usize,
        shape: &'a AttentionShape,
    ) -> Self {
        let length = group.span.positions().end;
        let stride = shape.head_dim + CACHE_LINE_FLOATS;
        let gather = |all: &[f32]| {
            let mut rows = Vec::with_capacity(length * stride);
            for row in group.span.path() {
                let start = (row * shape.kv_heads + head) * shape.head_dim;
                rows.extend_from_slice(&all[start..][..shape.head_dim]);
                rows.extend_from_slice(&[0.0; CACHE_LINE_FLOATS]);
            }
            rows
        };
        Self {
            isa,
            shape,
            length,
            stride,
            keys: gather(keys),
            values: gather(values),
        }
    }

    fn visible(&self, column: &Column) -> Range<usize> {
        self.shape.mask.visible(column.position, self.length)
    }

    /// Answers one panel of columns, whose positions ascend.
    fn attend(&self, columns: &mut [Column], scratch: &mut [f32]) {
        let width = tile::width(self.isa);
        let panel_length = self.shape.head_dim * width;
        let aligned = floats_to_cache_line(scratch);
        let (queries, scratch) = scratch[aligned..].split_at_mut(panel_length);
        let (sums, scores) = scratch.split_at_mut(panel_length);
        let query_columns: Vec<_> = columns.iter().map(|column| column.query).collect();
        fill_panel(queries, width, &query_columns);
        sums.fill(0.0);

        // Whole vectors are cheaper than a ragged edge, and the extra columns are never read out.
        let computed = tile::padded_columns(self.isa, columns.len());
        let mut softmax = RunningSoftmax::new(self.isa, self.shape.scale);
        let mut start = self.visible(&columns[0]).start;
        let end = self.visible(&columns[columns.len() - 1]).end;
        while start < end {
            let keys = start..end.min((start + 1).next_multiple_of(KEY_BLOCK));
            let scores = &mut scores[..keys.len() * width];
            self.score(&keys, queries, computed, scores);
            self.mask(&keys, columns, scores);
            softmax.absorb(scores, sums);
            self.add_values(&keys, scores, computed, sums);
            start = keys.end;
        }
        softmax.normalise(sums);
        let mut outputs: Vec<_> = columns
            .iter_mut()
            .map(|column| zeroed(column.out))
            .collect();
        read_panel(sums, width, &mut outputs);
    }

    /// `scores = keys * queries`, with a row for each key.
    fn score(&self, keys: &Range<usize>, queries: &[f32], columns: usize, scores: &mut [f32]) {
        let product = PanelProduct {
            left: &self.keys[keys.start * self.stride..],
            left_stride: self.stride,
            left_step: 1,
            right: queries,
            out: Out::replace(scores),
            out_stride: tile::width(self.isa),
            rows: keys.len(),
            columns,
            depth: self.shape.head_dim,
            prefetch: self.values[keys.start * self.stride..].as_ptr(),
            prefetch_pace: tile::rows(self.isa),
        };
        product.run(self.isa);
    }

    /// Gives the keys that a column may not see a score of minus infinity.
    fn mask(&self, keys: &Range<usize>, columns: &[Column], scores: &mut [f32]) {
        let width = tile::width(self.isa);
        for (index, column) in columns.iter().enumerate() {
            let visible = self.visible(column);
            let before = keys.start..visible.start.min(keys.end);
            let after = visible.end.max(keys.start)..keys.end;
            let mut hide =
                |key: usize| scores[(key - keys.start) * width + index] = f32::NEG_INFINITY;
            before.for_each(&mut hide);
            after.for_each(&mut hide);
        }
    }

    /// `sums += transposed values * weights`, with a row for each channel.
    fn add_values(&self, keys: &Range<usize>, weights: &[f32], columns: usize, sums: &mut [f32]) {
        let product = PanelProduct {
            left: &self.values[keys.start * self.stride..],
            left_stride: 1,
            left_step: self.stride,
            right: weights,
            out: Out::add_to(sums),
            out_stride: tile::width(self.isa),
            rows: self.shape.head_dim,
            columns,
            depth: keys.len(),
            prefetch: self.keys[keys.end * self.stride..].as_ptr(),
            prefetch_pace: tile::rows(self.isa),
        };
        product.run(self.isa);
    }
}
