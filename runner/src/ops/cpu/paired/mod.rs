//! A matrix product with a quarter fewer multiplications, for cores that add beside multiplying.
//!
//! This is Winograd's inner product of 1968. Take two neighbouring values of a row, `a0` and `a1`,
//! and the two weights that they meet, `b0` and `b1`:
//!
//! ```text
//! a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
//! ```
//!
//! The sum of the `a0 * a1` is the row's *surplus*, and that of the `b0 * b1` is the column's. Each
//! is computed once, and taken off at the end. What is left costs one multiplication and two more
//! additions. Every second pair of a sum is computed this way, which keeps the multipliers and the
//! adders busy together. No row meets another.
//!
//! An input is added to a weight, and the smaller of the two loses digits. So every row and every
//! column is first divided by its root mean square, and an uneven matrix is not paired at all.

mod measure;
mod tile;

use std::arch::x86_64::{__m256, _mm256_add_ps, _mm256_mul_ps, _mm256_set1_ps, _mm256_sub_ps};
use std::mem::MaybeUninit;
use std::ops::Range;

use super::simd::Isa;
use super::tile::Out;
use super::transpose::fill_panel;
use super::vector::{CACHE_LINE_FLOATS, Vector};
use crate::error::ModelError;
use crate::source::Stored;
use measure::Measure;
pub use tile::ROWS as TILE_ROWS;
use tile::{Inputs, Quad, STEP_DEPTH, Sums, WIDTH, Weights};

/// The steps of a panel that are used in one go. They stay in L2 while the tiles pass through it.
const BLOCK_STEPS: usize = 384;
const CACHE_LINE_BYTES: usize = CACHE_LINE_FLOATS * size_of::<f32>();
/// A scaled weight below this counts as small. An input whose weights are nearly all small may be
/// huge without mattering, and would take the other inputs' digits. Likewise, a column that is
/// nearly all small owes its scale to a few huge weights.
const SMALL_WEIGHT: f32 = 0.1;
/// In an even matrix, one in so many of each input's and each column's weights is not small.
const ONE_LARGE_IN: usize = 4;

/// A `depth` by `columns` matrix. It is only made on a CPU that has AVX2 and FMA.
pub struct PairedPanels {
    depth: usize,
    columns: usize,
    panels: Vec<Panel>,
}

/// Consecutive columns, each divided by its scale. The last panel is padded with zeros.
struct Panel {
    steps: Vec<Weights>,
    /// Of the left columns and of the right ones, as in [`Sums`].
    scales: [__m256; 2],
    surpluses: [__m256; 2],
}

/// Rows in the form that a paired product reads.
pub struct Tiles(Vec<Tile>);

/// Consecutive rows, each divided by its scale. A short tile repeats its last row.
struct Tile {
    steps: Vec<Inputs>,
    measures: [Measure; TILE_ROWS],
}

impl PairedPanels {
    /// `None` if `isa` does not pair products, or if pairs would cost this weight its precision.
    /// That shows only as the weight is read, so the caller may have to read it again.
    pub fn pack(isa: Isa, weight: &Stored) -> Result<Option<Self>, ModelError> {
        let depth = weight.width;
        if !isa.pairs_products() || !depth.is_multiple_of(STEP_DEPTH) {
            return Ok(None);
        }
        let mut large_by_input = vec![0; depth];
        let mut panels = Vec::new();
        for columns in weight.split(WIDTH) {
            let columns = columns.floats()?;
            // SAFETY: an `Isa` pairs products only if the CPU has AVX2 and FMA.
            let Some(panel) = (unsafe { Panel::new(columns, &mut large_by_input) }) else {
                return Ok(None);
            };
            panels.push(panel);
        }
        let columns = weight.rows();
        let is_even = large_by_input
            .iter()
            .all(|&large| is_enough(large, columns));
        Ok(is_even.then_some(Self {
            depth,
            columns,
            panels,
        }))
    }

    /// For this matrix, and any other of its depth.
    pub fn tiles(&self, rows: &[f32]) -> Tiles {
        // SAFETY: `pack` has seen that the CPU has AVX2 and FMA.
        let tile = |rows| unsafe { Tile::new(rows, self.depth) };
        Tiles(rows.chunks(TILE_ROWS * self.depth).map(tile).collect())
    }

    /// Fills all of `out`, which is not empty, with `rows * self`, and gives it back.
    pub fn write_product<'a>(
        &self,
        Tiles(tiles): &Tiles,
        out: &'a mut [MaybeUninit<f32>],
    ) -> &'a mut [f32] {
        let count = out.len() / self.columns;
        assert_eq!(count * self.columns, out.len());
        assert_eq!(count.div_ceil(TILE_ROWS), tiles.len());
        let steps = self.depth / STEP_DEPTH;
        let block = |first: usize| first..steps.min(first + BLOCK_STEPS);
        // SAFETY: `pack` has seen that the CPU has AVX2 and FMA. The first block's tiles cover
        // `count` whole rows, and each stores all its sums.
        unsafe {
            self.multiply_block(tiles, count, block(0), Out::initialise(out));
            let out = out.assume_init_mut();
            for first in (BLOCK_STEPS..steps).step_by(BLOCK_STEPS) {
                self.multiply_block(tiles, count, block(first), Out::add_to(out));
            }
            out
        }
    }

    /// The part of the product that one block of steps gives. The first takes off all surpluses.
    #[target_feature(enable = "avx2,fma")]
    fn multiply_block(&self, tiles: &[Tile], rows: usize, steps: Range<usize>, mut out: Out) {
        // The tiles of one panel fetch the next between them, at most a cache line in each step.
        let pace = size_of::<Weights>()
            .div_ceil(tiles.len())
            .min(CACHE_LINE_BYTES);
        for (index, panel) in self.panels.iter().enumerate() {
            let weights = &panel.steps[steps.clone()];
            let next = self.panels.get(index + 1).unwrap_or(panel);
            let mut soon = next.steps[steps.clone()].as_ptr();
            let first_column = index * WIDTH;
            let width = WIDTH.min(self.columns - first_column);
            for (first_row, tile) in (0..).step_by(TILE_ROWS).zip(tiles) {
                let start = |row: usize| (first_row + row) * self.columns + first_column;
                (0..TILE_ROWS).for_each(|row| out.prefetch(start(row), WIDTH));
                let mut sums = tile::sums(&tile.steps[steps.clone()], weights, &mut soon, pace);
                if steps.start == 0 {
                    panel.take_off_surpluses(tile, &mut sums);
                }
                panel.scale_up(tile, &mut sums);
                let size = (TILE_ROWS.min(rows - first_row), width);
                // SAFETY: this function has the vector's features.
                unsafe { out.skip(start(0)).put(sums, size, self.columns) };
            }
        }
    }
}

fn is_enough(large: u32, all: usize) -> bool {
    large as usize * ONE_LARGE_IN >= all
}

impl Panel {
    /// From one column after the other. Counts each input's weights that are not small. `None` if a
    /// column is uneven or not finite.
    #[target_feature(enable = "avx2,fma")]
    fn new(mut columns: Vec<f32>, large_by_input: &mut [u32]) -> Option<Self> {
        let depth = large_by_input.len();
        let mut measures = [Measure::default(); WIDTH];
        for (column, measure) in columns.chunks_exact_mut(depth).zip(&mut measures) {
            *measure = Measure::of(column.as_chunks().0);
            let mut large = 0;
            for (weight, of_input) in column.iter_mut().zip(&mut *large_by_input) {
                *weight *= measure.factor;
                let is_large = u32::from(weight.abs() >= SMALL_WEIGHT);
                *of_input += is_large;
                large += is_large;
            }
            if measure.scale != 0.0 && !is_enough(large, depth) {
                return None;
            }
        }
        let mut steps = vec![Weights::default(); depth / STEP_DEPTH];
        let columns: Vec<_> = columns.chunks_exact(depth).collect();
        fill_panel(Weights::as_floats(&mut steps), WIDTH, &columns);
        // SAFETY: this function has the vector's features.
        let vectors = |values: [f32; WIDTH]| unsafe { __m256::load_padded::<2>(&values) };
        let [left, _] = vectors(measures.map(|column| column.surpluses[0]));
        let [_, right] = vectors(measures.map(|column| column.surpluses[1]));
        Some(Self {
            steps,
            scales: vectors(measures.map(|column| column.scale)),
            surpluses: [left, right],
        })
    }

    #[target_feature(enable = "avx2,fma")]
    #[inline]
    fn take_off_surpluses(&self, tile: &Tile, sums: &mut Sums) {
        for (sums, row) in sums.iter_mut().zip(&tile.measures) {
            for (side, sum) in sums.iter_mut().enumerate() {
                let of_row = _mm256_set1_ps(row.surpluses[side]);
                *sum = _mm256_sub_ps(*sum, _mm256_add_ps(self.surpluses[side], of_row));
            }
        }
    }

    #[target_feature(enable = "avx2,fma")]
    #[inline]
    fn scale_up(&self, tile: &Tile, sums: &mut Sums) {
        for (sums, row) in sums.iter_mut().zip(&tile.measures) {
            for (sum, &scales) in sums.iter_mut().zip(&self.scales) {
                // The scales first: one may be huge and the other tiny.
                *sum = _mm256_mul_ps(*sum, _mm256_mul_ps(scales, _mm256_set1_ps(row.scale)));
            }
        }
    }
}

impl Tile {
    #[target_feature(enable = "avx2,fma")]
    fn new(rows: &[f32], depth: usize) -> Self {
        let last = rows.len() / depth - 1;
        let rows: [&[Quad]; TILE_ROWS] =
            std::array::from_fn(|row| rows[row.min(last) * depth..][..depth].as_chunks().0);
        let measures = rows.map(|row| Measure::of(row));
        let inputs_of = |step: usize| -> Inputs {
            std::array::from_fn(|row| rows[row][step].map(|value| value * measures[row].factor))
        };
        let steps = (0..depth / STEP_DEPTH).map(inputs_of).collect();
        Self { steps, measures }
    }
}
