//! Builds matrices in parallel, a block of rows at a time.

use std::convert::identity;
use std::mem::MaybeUninit;
use std::ops::Range;

use candle_core::{Device, Result, Tensor};
use rayon::prelude::*;

use super::tile;

/// The rows in one thread's share of a matrix product, before rounding up to whole tiles. They stay
/// in its L2 cache.
pub const BLOCK_ROWS: usize = 8 * tile::ROW_MULTIPLE;

pub fn batch_rows() -> usize {
    (2 * BLOCK_ROWS * rayon::current_num_threads()).clamp(1536, 8192)
}

/// Builds one matrix. `fill` gets the range of a block of rows and those rows, zeroed.
pub fn by_row_blocks(
    (rows, width): (usize, usize),
    block_rows: usize,
    fill: impl Fn(Range<usize>, &mut [f32]) + Sync,
) -> Result<Tensor> {
    let mut matrices = matrices_by_row_blocks(
        rows,
        &[width],
        |_| block_rows,
        identity,
        |_, rows, block| {
            // Zeroed by the thread that fills it, so that the block is already in that core's cache.
            let block = zeroed(block);
            fill(rows.clone(), block);
            block
        },
    )?;
    Ok(matrices.remove(0))
}

/// Builds a matrix for each of `widths`. One thread fills the same rows of all, so what they are
/// made from is fetched once.
///
/// Threads take the blocks in order. `block_rows` gives the next one's size from the rows left.
/// `read` turns the range of a block of rows into what they are made from. `fill` gets a matrix's
/// index, that source, and the block. It initialises the block, and shows that by giving it back.
pub fn matrices_by_row_blocks<Source>(
    rows: usize,
    widths: &[usize],
    block_rows: impl Fn(usize) -> usize,
    read: impl Fn(Range<usize>) -> Source + Sync,
    fill: impl for<'a> Fn(usize, &Source, &'a mut [MaybeUninit<f32>]) -> &'a mut [f32] + Sync,
) -> Result<Vec<Tensor>> {
    let mut matrices: Vec<Vec<f32>> = widths
        .iter()
        .map(|width| Vec::with_capacity(rows * width))
        .collect();
    let mut left: Vec<_> = matrices.iter_mut().map(Vec::spare_capacity_mut).collect();
    let mut tasks = Vec::new();
    let mut first = 0;
    while first < rows {
        let count = block_rows(rows - first).min(rows - first);
        let mut blocks = Vec::new();
        for (left, width) in left.iter_mut().zip(widths) {
            let block;
            (block, *left) = std::mem::take(left).split_at_mut(count * width);
            blocks.push(block);
        }
        tasks.push((first..first + count, blocks));
        first += count;
    }
    // From one queue, since a thread may lose its core to the one that loads weights.
    tasks.into_iter().par_bridge().for_each(|(rows, blocks)| {
        let source = read(rows);
        for (index, block) in blocks.into_iter().enumerate() {
            let whole = std::ptr::from_ref(block) as *const [f32];
            assert!(std::ptr::eq(whole, fill(index, &source, block)));
        }
    });
    let finish = |(mut values, &width): (Vec<f32>, &usize)| {
        // SAFETY: the blocks cover these elements, and each came back as initialised floats.
        unsafe { values.set_len(rows * width) };
        Tensor::from_vec(values, (rows, width), &Device::Cpu)
    };
    matrices.into_iter().zip(widths).map(finish).collect()
}

pub fn zeroed(values: &mut [MaybeUninit<f32>]) -> &mut [f32] {
    values.fill(MaybeUninit::new(0.0));
    // SAFETY: every element has just been written.
    unsafe { values.assume_init_mut() }
}
