//! Linear layers and the gated MLP, with blocks of rows shared out among the threads.

use std::mem::MaybeUninit;

use candle_core::{Result, Tensor, bail};

use super::matmul::Panels;
use super::rowwise::gate_in_place;
use super::{BLOCK_ROWS, Floats, by_uninit_row_blocks, tile};
use crate::ops::{Activation, Gated};

pub fn linear(weight: &Panels, input: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
    let bias = bias.map(Floats::of).transpose()?;
    let bias = bias.as_deref();
    map_blocks(input, weight, weight.columns(), |rows, out| {
        let out = weight.write_product(rows, out);
        add_bias(out, bias);
        out
    })
}

/// `down(activation(gate(input)) * up(input))`. A thread takes its block through all three
/// matrices, so the wide values in between stay in its cache.
pub fn mlp(
    input: &Tensor,
    weights: &Gated<&Panels>,
    biases: &Gated<Option<&Tensor>>,
    activation: Activation,
) -> Result<Tensor> {
    let Gated { gate, up, down } = *weights;
    if up.depth() != gate.depth() || [gate.columns(), up.columns()] != [down.depth(); 2] {
        bail!("the matrices of an MLP do not fit together");
    }
    let biases = biases.try_map(|bias| bias.map(Floats::of).transpose())?;
    let gate_bias = biases.gate.as_deref();
    let up_bias = biases.up.as_deref();
    let down_bias = biases.down.as_deref();
    map_blocks(input, gate, down.columns(), |rows, out| {
        let mut inner = gate.product(rows);
        add_bias(&mut inner, gate_bias);
        let mut values = up.product(rows);
        add_bias(&mut values, up_bias);
        gate_in_place(gate.isa(), activation, &mut inner, &values);
        let out = down.write_product(&inner, out);
        add_bias(out, down_bias);
        out
    })
}

/// Has `map` turn each block of the input, which `first` is the first to multiply, into as many
/// rows of `width` values.
fn map_blocks(
    input: &Tensor,
    first: &Panels,
    width: usize,
    map: impl for<'a> Fn(&[f32], &'a mut [MaybeUninit<f32>]) -> &'a mut [f32] + Sync,
) -> Result<Tensor> {
    let (rows, depth) = input.dims2()?;
    if depth != first.depth() {
        bail!("a matrix of {} inputs was given {depth}", first.depth());
    }
    let input = &*Floats::of(input)?;
    // Every thread gets the same number of blocks.
    let blocks = rows.div_ceil(BLOCK_ROWS).max(1).next_multiple_of(rayon::current_num_threads());
    let block_rows = rows.div_ceil(blocks).max(1).next_multiple_of(tile::rows(first.isa()));
    by_uninit_row_blocks((rows, width), block_rows, |rows, out| {
        map(&input[rows.start * depth..rows.end * depth], out)
    })
}

fn add_bias(rows: &mut [f32], bias: Option<&[f32]>) {
    let Some(bias) = bias else { return };
    for row in rows.chunks_exact_mut(bias.len()) {
        row.iter_mut().zip(bias).for_each(|(value, bias)| *value += bias);
    }
}
