//! The Gated DeltaNet block: a short convolution, then a recurrence with one matrix per head.

use candle_core::DType;

use super::scope::Scope;
use super::step::{Projected, Step};
use super::weights::{Linear, RmsNorm, Vector, Weights};
use crate::error::Result;
use crate::ops::{Backend, DeltaInput, DeltaShape, Matrix};
use crate::wave::{Batch, Span, Wave};

pub struct DeltaNet {
    shape: DeltaShape,
    /// How many earlier positions the convolution reads.
    reach: usize,
    in_proj_qkv: Linear,
    in_proj_z: Linear,
    in_proj_a: Linear,
    in_proj_b: Linear,
    conv1d: Vector,
    a_log: Vector,
    dt_bias: Vector,
    norm: RmsNorm,
    out_proj: Linear,
}

/// What a layer keeps at the forks of the wave's tree, for the spans that go on from there.
pub struct Forks {
    states: Matrix,
    /// The wave's rows that are within the convolution's reach of a later span, ascending.
    tail_rows: Vec<usize>,
    /// The convolution's input at each of `tail_rows`, and then a row of zeros.
    tails: Matrix,
}

impl DeltaNet {
    pub fn new(mut scope: Scope, shape: DeltaShape, taps: usize) -> Self {
        let hidden = scope.model.hidden_size;
        let heads = shape.value_heads;
        // Unlike the model's other norms, this one is stored as it is applied.
        let scale = scope.factors("norm.weight", shape.value_dim, 0.0, 1.0);
        Self {
            shape,
            reach: taps - 1,
            // In the order in which `forward` applies them, which makes them one product.
            in_proj_z: scope.linear("in_proj_z", hidden, shape.value_width(), false),
            in_proj_qkv: scope.linear("in_proj_qkv", hidden, shape.qkv_width(), false),
            in_proj_a: scope.linear("in_proj_a", hidden, heads, false),
            in_proj_b: scope.linear("in_proj_b", hidden, heads, false),
            conv1d: scope.taps("conv1d", shape.qkv_width(), taps),
            a_log: scope.vector("A_log", heads),
            dt_bias: scope.vector("dt_bias", heads),
            norm: scope.norm_by(scale),
            out_proj: scope.linear("out_proj", shape.value_width(), hidden, false),
        }
    }

    pub fn begin(&self, wave: &Wave, backend: &Backend) -> Result<Forks> {
        let spans = wave.batches.iter().flat_map(|batch| &batch.spans);
        let tail_rows: Vec<usize> = spans.flat_map(|span| self.tail(span)).collect();
        Ok(Forks {
            states: backend.zeros(wave.places.max(1), self.shape.state_len(), DType::F32)?,
            tails: backend.zeros(tail_rows.len() + 1, self.shape.qkv_width(), backend.dtype())?,
            tail_rows,
        })
    }

    /// Takes all the batch's rows through the recurrence, and gives those that the step must
    /// produce, if it has any.
    pub fn forward(
        &self,
        weights: &Weights,
        forks: &Forks,
        step: &Step,
        input: &Matrix,
    ) -> Result<Option<Matrix>> {
        let backend = &weights.backend;
        let batch = step.batch;
        let recurrent = [self.in_proj_qkv, self.in_proj_a, self.in_proj_b];
        let Projected {
            of_produced,
            of_given,
        } = step.project(weights, input, &[self.in_proj_z], &recurrent)?;
        let history = self.history(backend, forks, batch, &of_given[0])?;
        let input = DeltaInput {
            qkv: &backend.convolve(&of_given[0], &history, self.conv1d.get(weights), batch)?,
            a: &of_given[1],
            b: &of_given[2],
            a_log: self.a_log.get(weights),
            dt_bias: self.dt_bias.get(weights),
        };
        let recalled = backend.delta_rule(&input, &forks.states, batch, &self.shape)?;
        let [gate] = &of_produced[..] else {
            return Ok(None);
        };
        let recalled = step.narrow(backend, &recalled)?;
        let gated = backend.gated_norm(&recalled, gate, self.norm.get(weights))?;
        self.out_proj.forward(weights, &gated).map(Some)
    }

    /// Keeps the batch's tails, and gives the rows that come before each of its spans.
    fn history(
        &self,
        backend: &Backend,
        forks: &Forks,
        batch: &Batch,
        projected: &Matrix,
    ) -> Result<Matrix> {
        let place = |row: usize| forks.tail_rows.partition_point(|&earlier| earlier < row);
        let mut tails = batch
            .spans
            .iter()
            .flat_map(|span| self.tail(span))
            .peekable();
        if tails.peek().is_some() {
            let tails = backend.select_rows(projected, tails.map(|row| row - batch.first_row))?;
            backend.set_rows(&forks.tails, place(batch.first_row), &tails)?;
        }
        let before = |span: &Span| {
            let earlier = span.context.iter().cloned().flatten().rev().map(place);
            let zeros = std::iter::repeat(forks.tail_rows.len());
            earlier
                .chain(zeros)
                .take(self.reach)
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
        };
        backend.select_rows(&forks.tails, batch.spans.iter().flat_map(before))
    }

    /// A fork's last rows; none of any other span.
    fn tail(&self, span: &Span) -> std::ops::Range<usize> {
        let count = if span.saves.is_some() {
            self.reach.min(span.rows.len())
        } else {
            0
        };
        span.rows.end - count..span.rows.end
    }
}
