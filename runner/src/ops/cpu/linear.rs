//! Linear layers and the gated MLP, with blocks of rows shared out among the threads.

use std::mem::MaybeUninit;
use std::ops::Range;

use candle_core::{Result, Tensor, bail};

use super::blocks::{BLOCK_ROWS, matrices_by_row_blocks};
use super::floats::Floats;
use super::packed::{Packed, Rows};
use super::rowwise::{add_in_place, gate_in_place};
use crate::ops::shapes::{Activation, Gated};

/// Fewer rows would not repay fetching the weights.
const MIN_BLOCK_ROWS: usize = BLOCK_ROWS / 4;

/// A result for each weight and its bias, all of the same input.
pub fn linears(
    input: &Tensor,
    weights: &[&Packed],
    biases: &[Option<&Tensor>],
) -> Result<Vec<Tensor>> {
    let locks = biases.iter().map(|bias| bias.map(Floats::of).transpose());
    let locks = locks.collect::<Result<Vec<_>>>()?;
    let biases: Vec<_> = locks.iter().map(Option::as_deref).collect();
    let widths: Vec<_> = weights.iter().map(|weight| weight.columns).collect();
    map_blocks(input, weights, &widths, |index, rows, out| {
        let out = weights[index].write_product(rows, out);
        add_bias(out, biases[index]);
        out
    })
}

/// `down(activation(gate(input)) * up(input))`. A thread takes its block through all three
/// matrices, so the wide values in between stay in its cache.
pub fn mlp(
    input: &Tensor,
    weights: &Gated<&Packed>,
    biases: &Gated<Option<&Tensor>>,
    activation: Activation,
) -> Result<Tensor> {
    let Gated { gate, up, down } = *weights;
    if [gate.columns, up.columns] != [down.depth; 2] {
        bail!("the matrices of an MLP do not fit together");
    }
    let biases = biases.try_map(|bias| bias.map(Floats::of).transpose())?;
    let gate_bias = biases.gate.as_deref();
    let up_bias = biases.up.as_deref();
    let down_bias = biases.down.as_deref();
    let mut outputs = map_blocks(input, &[gate, up], &[down.columns], |_, rows, out| {
        let mut inner = gate.product(rows);
        add_bias(&mut inner, gate_bias);
        let mut values = up.product(rows);
        add_bias(&mut values, up_bias);
        gate_in_place(gate.isa, activation, &mut inner, &values);
        let out = down.write_product(&Rows::new(&inner), out);
        add_bias(out, down_bias);
        out
    })?;
    Ok(outputs.remove(0))
}

/// Has `map` turn each block of the input into as many rows of each output, which it knows by its
/// index in `widths`. `readers` are the weights that multiply the input.
fn map_blocks(
    input: &Tensor,
    readers: &[&Packed],
    widths: &[usize],
    map: impl for<'a> Fn(usize, &Rows, &'a mut [MaybeUninit<f32>]) -> &'a mut [f32] + Sync,
) -> Result<Vec<Tensor>> {
    let (rows, depth) = input.dims2()?;
    if let Some(weight) = readers.iter().find(|weight| weight.depth != depth) {
        bail!("a matrix of {} inputs was given {depth}", weight.depth);
    }
    let input = &*Floats::of(input)?;
    let tile_rows = readers.first().map_or(1, |weight| weight.tile_rows());
    // The last blocks are smaller, so that the threads finish together.
    let block_rows = |left: usize| {
        let share = left / rayon::current_num_threads();
        share
            .clamp(MIN_BLOCK_ROWS, BLOCK_ROWS)
            .next_multiple_of(tile_rows)
    };
    let read = |rows: Range<usize>| Rows::new(&input[rows.start * depth..rows.end * depth]);
    matrices_by_row_blocks(rows, widths, block_rows, read, map)
}

fn add_bias(rows: &mut [f32], bias: Option<&[f32]>) {
    let Some(bias) = bias else { return };
    rows.chunks_exact_mut(bias.len())
        .for_each(|row| add_in_place(row, bias));
}
