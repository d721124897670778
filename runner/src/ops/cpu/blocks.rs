//! Builds matrices in parallel, a block of rows at a time.

use std::mem::MaybeUninit;
use std::ops::Range;

use candle_core::{Device, Result, Tensor};
use rayon::prelude::*;

/// Builds one matrix. `fill` gets the range of a block of rows and those rows, zeroed.
pub fn by_row_blocks(
    (rows, width): (usize, usize),
    block_rows: usize,
    fill: impl Fn(Range<usize>, &mut [f32]) + Sync,
) -> Result<Tensor> {
    let mut matrices = matrices_by_row_blocks(rows, &[width], block_rows, |_, rows, block| {
        // Zeroed by the thread that fills it, so that the block is already in that core's cache.
        let block = zeroed(block);
        fill(rows, block);
        block
    })?;
    Ok(matrices.remove(0))
}

/// Builds a matrix for each of `widths`. One thread fills the same rows of all, so what they are
/// made from is fetched once.
///
/// `fill` gets a matrix's index, the range of a block of rows, and that block. It initialises the
/// block, and shows that by giving it back.
pub fn matrices_by_row_blocks(
    rows: usize,
    widths: &[usize],
    block_rows: usize,
    fill: impl Fn(usize, Range<usize>, &mut [MaybeUninit<f32>]) -> &mut [f32] + Sync,
) -> Result<Vec<Tensor>> {
    let mut matrices: Vec<Vec<f32>> =
        widths.iter().map(|width| Vec::with_capacity(rows * width)).collect();
    let mut tasks: Vec<_> =
        (0..rows).step_by(block_rows).map(|first| (first, Vec::new())).collect();
    for (values, width) in matrices.iter_mut().zip(widths) {
        let blocks = values.spare_capacity_mut()[..rows * width].chunks_mut(block_rows * width);
        tasks.iter_mut().zip(blocks).for_each(|((_, blocks), block)| blocks.push(block));
    }
    // Any task can be stolen, since a thread may lose its core to the one that loads weights.
    tasks.into_par_iter().with_max_len(1).for_each(|(first, blocks)| {
        for (index, block) in blocks.into_iter().enumerate() {
            let whole = std::ptr::from_ref(block) as *const [f32];
            assert!(std::ptr::eq(whole, fill(index, first..rows.min(first + block_rows), block)));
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
