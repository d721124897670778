//! Ops in which each row stands alone, each as one pass over memory.

use std::convert::identity;
use std::ops::Range;

use candle_core::{Result, Tensor};

use super::blocks::{by_row_blocks, matrices_by_row_blocks};
use super::floats::Floats;
use super::simd::{Isa, Math, reduce};
use crate::ops::shapes::Activation;

const ROWS_PER_TASK: usize = 16;

/// A copy of `input` in which `change` has changed each block of rows, while it was in the cache.
fn changed_copy(
    input: &Tensor,
    change: impl Fn(Range<usize>, &mut [f32]) + Sync,
) -> Result<Tensor> {
    let (rows, width) = input.dims2()?;
    let input = &*Floats::of(input)?;
    let mut copies = matrices_by_row_blocks(
        rows,
        &[width],
        |_| ROWS_PER_TASK,
        identity,
        |_, rows, block| {
            let block = block.write_copy_of_slice(&input[rows.start * width..rows.end * width]);
            change(rows.clone(), block);
            block
        },
    )?;
    Ok(copies.remove(0))
}

pub fn rms_norm(isa: Isa, input: &Tensor, scale: &Tensor, eps: f32) -> Result<Tensor> {
    let scale = &*Floats::of(scale)?;
    changed_copy(input, |_, block| norm_in_place(isa, block, scale, eps))
}

/// `left + right`, and the norm of that.
pub fn add_norm(
    isa: Isa,
    left: &Tensor,
    right: &Tensor,
    scale: &Tensor,
    eps: f32,
) -> Result<[Tensor; 2]> {
    let (rows, width) = left.dims2()?;
    let left = &*Floats::of(left)?;
    let right = &*Floats::of(right)?;
    let scale = &*Floats::of(scale)?;
    let mut both = matrices_by_row_blocks(
        rows,
        &[width; 2],
        |_| ROWS_PER_TASK,
        identity,
        |index, rows, block| {
            let range = rows.start * width..rows.end * width;
            let block = block.write_copy_of_slice(&left[range.clone()]);
            add_in_place(block, &right[range]);
            if index == 1 {
                norm_in_place(isa, block, scale, eps);
            }
            block
        },
    )?;
    Ok([both.remove(0), both.remove(0)])
}

/// `silu(gate) * norm(input)`.
pub fn gated_norm(
    isa: Isa,
    input: &Tensor,
    gate: &Tensor,
    scale: &Tensor,
    eps: f32,
) -> Result<Tensor> {
    let width = gate.dim(1)?;
    let input = &*Floats::of(input)?;
    let scale = &*Floats::of(scale)?;
    changed_copy(gate, |rows, block| {
        let mut normed = input[rows.start * width..rows.end * width].to_vec();
        norm_in_place(isa, &mut normed, scale, eps);
        gate_in_place(isa, Activation::Silu, block, &normed);
    })
}

/// Normalises each group of as many values as `scale` has.
fn norm_in_place(isa: Isa, values: &mut [f32], scale: &[f32], eps: f32) {
    isa.vectorised(
        #[inline(always)]
        |_| {
            for group in values.chunks_exact_mut(scale.len()) {
                let squares = reduce(group, 0.0, |x| x * x, |a, b| a + b);
                let factor = (squares / scale.len() as f32 + eps).sqrt().recip();
                for (value, scale) in group.iter_mut().zip(scale) {
                    *value = *value * factor * scale;
                }
            }
        },
    );
}

/// candle's own sum would start a second pool of threads, whatever `--threads` says.
pub fn add(left: &Tensor, right: &Tensor) -> Result<Tensor> {
    let width = left.dim(1)?;
    let right = &*Floats::of(right)?;
    changed_copy(left, |rows, block| {
        add_in_place(block, &right[rows.start * width..rows.end * width])
    })
}

pub(super) fn add_in_place(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut()
        .zip(values)
        .for_each(|(sum, value)| *sum += value);
}

pub fn scale(input: &Tensor, factor: f32) -> Result<Tensor> {
    changed_copy(input, |_, block| {
        block.iter_mut().for_each(|value| *value *= factor)
    })
}

pub fn gate(isa: Isa, activation: Activation, gate: &Tensor, values: &Tensor) -> Result<Tensor> {
    let (rows, width) = values.dims2()?;
    let values = &*Floats::of(values)?;
    let apply = |rows: Range<usize>, block: &mut [f32]| {
        gate_in_place(isa, activation, block, &values[rows.start * width..]);
    };
    if gate.dim(1)? == width {
        return changed_copy(gate, apply);
    }
    let gate = &*Floats::of(gate)?;
    by_row_blocks((rows, width), ROWS_PER_TASK, |rows, block| {
        for (row, &gate) in block.chunks_exact_mut(width).zip(&gate[rows.clone()]) {
            row.fill(gate);
        }
        apply(rows, block);
    })
}

/// `gate = activation(gate) * values`.
pub(super) fn gate_in_place(isa: Isa, activation: Activation, gate: &mut [f32], values: &[f32]) {
    #[inline(always)]
    fn apply(gate: &mut [f32], values: &[f32], math: Math, function: impl Fn(Math, f32) -> f32) {
        for (gate, value) in gate.iter_mut().zip(values) {
            *gate = function(math, *gate) * value;
        }
    }
    isa.vectorised(
        #[inline(always)]
        |math| match activation {
            Activation::Silu => apply(gate, values, math, Math::silu),
            Activation::Gelu => apply(gate, values, math, Math::gelu),
            Activation::Sigmoid => apply(gate, values, math, Math::sigmoid),
        },
    );
}

pub fn rope(isa: Isa, input: &Tensor, angles: &Tensor, head_dim: usize) -> Result<Tensor> {
    let width = input.dim(1)?;
    let channels = angles.dim(1)?;
    let angles = &*Floats::of(angles)?;
    changed_copy(input, |rows, block| {
        let angles = angles[rows.start * channels..].chunks_exact(channels);
        isa.vectorised(
            #[inline(always)]
            |_| {
                for (row, angles) in block.chunks_exact_mut(width).zip(angles) {
                    let (cos, sin) = angles.split_at(channels / 2);
                    for head in row.chunks_exact_mut(head_dim) {
                        let (x, y) = head.split_at_mut(channels / 2);
                        for (((x, y), cos), sin) in x.iter_mut().zip(y).zip(cos).zip(sin) {
                            let rotated_x = *x * cos - *y * sin;
                            *y = *y * cos + *x * sin;
                            *x = rotated_x;
                        }
                    }
                }
            },
        );
    })
}
