//! Matrix products against a right-hand side that is packed once and used many times.
//!
//! candle's product packs its operands on every call and does not use AVX-512. A layer's weights
//! meet every row of a wave, so here they are packed as they are loaded.

use std::mem::MaybeUninit;

use super::simd::Isa;
use super::tile::{self, Out, PanelProduct};
use super::transpose::fill_panel;
use super::vector::{CACHE_LINE_FLOATS, floats_to_cache_line};
use crate::error::ModelError;
use crate::source::Stored;

/// The rows of a panel that are used in one go. They and a block of the input fit in L2.
const BLOCK_DEPTH: usize = 1024;

/// A `depth` by `columns` matrix, stored as panels of consecutive columns, each row by row.
pub struct Panels {
    isa: Isa,
    depth: usize,
    columns: usize,
    values: Vec<f32>,
    /// Where the first panel starts: on a cache line.
    start: usize,
}

impl Panels {
    /// Has no columns yet, and room for `columns`.
    fn with_capacity(isa: Isa, depth: usize, columns: usize) -> Self {
        let length = depth * columns.next_multiple_of(tile::width(isa));
        let mut values = Vec::with_capacity(length + CACHE_LINE_FLOATS);
        let start = floats_to_cache_line(&values);
        values.resize(start, 0.0);
        Self {
            isa,
            depth,
            columns: 0,
            values,
            start,
        }
    }

    /// Packs a linear layer's weight, reading one panel at a time so that no second copy is made.
    pub fn pack(isa: Isa, weight: &Stored) -> Result<Self, ModelError> {
        let mut panels = Self::with_capacity(isa, weight.width, weight.rows());
        for rows in weight.split(tile::width(isa)) {
            panels.push_panel(&rows.floats()?);
        }
        Ok(panels)
    }

    /// From one column after the other, of `depth` values each.
    pub fn from_columns(isa: Isa, depth: usize, columns: &[f32]) -> Self {
        let mut panels = Self::with_capacity(isa, depth, columns.len() / depth);
        for columns in columns.chunks(depth * tile::width(isa)) {
            panels.push_panel(columns);
        }
        panels
    }

    /// Only the last panel may have fewer columns than a tile's width.
    fn push_panel(&mut self, columns: &[f32]) {
        let start = self.values.len();
        self.values
            .resize(start + self.depth * tile::width(self.isa), 0.0);
        let columns: Vec<_> = columns.chunks_exact(self.depth).collect();
        fill_panel(&mut self.values[start..], tile::width(self.isa), &columns);
        self.columns += columns.len();
    }

    /// Fills all of `out`, which is not empty, with the first rows of `rows * self`, and gives it back.
    pub fn write_product<'a>(
        &self,
        rows: &[f32],
        out: &'a mut [MaybeUninit<f32>],
    ) -> &'a mut [f32] {
        let count = out.len() / self.columns;
        assert_eq!(count * self.columns, out.len());
        self.multiply_block(rows, count, 0, Out::initialise(out));
        // SAFETY: the tiles cover `count` whole rows, and each has stored all its sums.
        let out = unsafe { out.assume_init_mut() };
        for first_step in (BLOCK_DEPTH..self.depth).step_by(BLOCK_DEPTH) {
            self.multiply_block(rows, count, first_step, Out::add_to(out));
        }
        out
    }

    /// The part of the product that one block of the depth gives.
    fn multiply_block(&self, left: &[f32], rows: usize, first_step: usize, mut out: Out) {
        let width = tile::width(self.isa);
        // The tiles of one panel fetch the next between them, slowly enough for memory to keep up.
        let tiles = rows.div_ceil(tile::rows(self.isa));
        let pace = width.div_ceil(tiles).min(CACHE_LINE_FLOATS);
        for column in (0..self.columns).step_by(width) {
            let right = &self.values[self.start + column * self.depth + first_step * width..];
            let product = PanelProduct {
                left: &left[first_step..],
                left_stride: self.depth,
                left_step: 1,
                right,
                out: out.skip(column),
                out_stride: self.columns,
                rows,
                columns: width.min(self.columns - column),
                depth: BLOCK_DEPTH.min(self.depth - first_step),
                prefetch: right.as_ptr().wrapping_add(self.depth * width),
                prefetch_pace: pace,
            };
            product.run(self.isa);
        }
    }
}
