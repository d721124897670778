//! The ops of a fingerprint, which takes a few dozen rows through weights of any size.

use std::fmt;
use std::sync::Arc;

use candle_core::{Device, Error, Result, Tensor};
use rayon::prelude::*;

use super::floats::Floats;
use super::packed::{Packed, Rows};
use super::rowwise::gate_in_place;
use super::simd::Isa;
use super::tile;
use crate::ops::shapes::{Activation, Gated, Routing, route};
use crate::source::{Piece, Source, Stored};

/// Weights that are read in one go. They stay in a core's L2 cache.
const BLOCK_VALUES: usize = 96 << 10;

/// A backend that differs from the usual one in three ways.
///
/// - A matrix is read while it is multiplied, a few rows at a time, and never held.
/// - Attention is always causal, so that a readout-head model can be compared with a causal base.
/// - An expert's weight fades to zero where it would lose its place, so that a tiny change of the
///   router makes a tiny change of the output.
#[derive(Clone)]
pub struct Probing {
    pub isa: Isa,
    pub source: Arc<dyn Source>,
}

/// A linear layer's weight, left in its file.
pub struct Unread {
    probing: Probing,
    pieces: Vec<Piece>,
    width: usize,
}

impl fmt::Debug for Probing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Probing")
    }
}

impl Probing {
    pub fn unread(&self, stored: &Stored) -> Unread {
        Unread {
            probing: self.clone(),
            pieces: stored.pieces.clone(),
            width: stored.width,
        }
    }
}

impl Unread {
    pub fn linear(&self, input: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        let output = self.apply(&Floats::of(input)?)?;
        let output = Tensor::from_vec(output, (input.dim(0)?, ()), &Device::Cpu)?;
        bias.map_or(Ok(output.clone()), |bias| output.broadcast_add(bias))
    }

    /// Here the input is the packed side, since the weights are used only once.
    fn apply(&self, input: &[f32]) -> Result<Vec<f32>> {
        let packed = Packed::from_columns(self.probing.isa, self.width, input);
        let rows = packed.columns;
        let source = &*self.probing.source;
        let pieces = self.pieces.clone();
        let weight = Stored {
            source,
            pieces,
            width: self.width,
        };
        let block_rows = (BLOCK_VALUES / self.width)
            .max(1)
            .next_multiple_of(2 * tile::ROW_MULTIPLE);
        let mut transposed = vec![0.0; weight.rows() * rows];
        let blocks = transposed.par_chunks_mut(block_rows * rows);
        blocks
            .zip(weight.split(block_rows))
            .try_for_each(|(out, block)| {
                let weights = block.floats().map_err(Error::wrap)?;
                out.copy_from_slice(&packed.product(&Rows::new(&weights)));
                Ok::<_, Error>(())
            })?;
        let row = |row| transposed.iter().skip(row).step_by(rows).copied();
        Ok((0..rows).flat_map(row).collect())
    }
}

/// An expert that no row chooses is not read.
pub fn fading_mixture(
    input: &Tensor,
    experts: &Gated<Vec<Unread>>,
    routing: &Routing,
    activation: Activation,
) -> Result<Tensor> {
    let (rows, width) = input.dims2()?;
    let count = experts.gate.len();
    let input = Floats::of(input)?;
    let scales = routing.scales.map(Floats::of).transpose()?;
    let mut seats = vec![Vec::new(); count];
    for (row, logits) in Floats::of(routing.logits)?.chunks_exact(count).enumerate() {
        let mut chosen = route(logits, count.min(routing.top_k + 1), true, None);
        let runner_up = chosen
            .split_off(routing.top_k)
            .pop()
            .map_or(0.0, |(_, weight)| weight);
        for (expert, weight) in chosen {
            let scale = scales.as_ref().map_or(1.0, |scales| scales[expert]);
            seats[expert].push((row, (weight - runner_up) * scale));
        }
    }
    let mut sum = vec![0.0; rows * width];
    for (expert, seats) in seats
        .iter()
        .enumerate()
        .filter(|(_, seats)| !seats.is_empty())
    {
        let taken: Vec<_> = seats
            .iter()
            .map(|(row, _)| &input[row * width..][..width])
            .collect();
        let taken = taken.concat();
        let gate = &experts.gate[expert];
        let mut inner = gate.apply(&taken)?;
        gate_in_place(
            gate.probing.isa,
            activation,
            &mut inner,
            &experts.up[expert].apply(&taken)?,
        );
        let outputs = experts.down[expert].apply(&inner)?;
        for ((row, weight), output) in seats.iter().zip(outputs.chunks_exact(width)) {
            sum[row * width..]
                .iter_mut()
                .zip(output)
                .for_each(|(sum, term)| *sum += weight * term);
        }
    }
    Tensor::from_vec(sum, (rows, width), &Device::Cpu)
}
