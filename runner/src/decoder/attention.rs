//! The self-attention block: grouped queries, rotary positions, and optional norms, window and gate.

use super::rope;
use super::scope::{Scope, halves};
use super::step::{Projected, Step};
use super::weights::{Linear, RmsNorm, Weights};
use crate::config::{AttentionConfig, Keys};
use crate::error::Result;
use crate::ops::{Activation, AttentionShape, Backend, Matrix, Queries};
use crate::wave::{Batch, Wave};

pub struct Attention {
    pub config: AttentionConfig,
    q_proj: Linear,
    gate_proj: Option<Linear>,
    q_norm: Option<RmsNorm>,
    /// `None` in a layer that shares an earlier one's keys and values.
    own: Option<KeyValueProjections>,
    o_proj: Linear,
}

struct KeyValueProjections {
    k_proj: Linear,
    v_proj: Option<Linear>,
    k_norm: Option<RmsNorm>,
    v_norm: Option<RmsNorm>,
}

/// What a layer keeps of each row for the wave's later micro-batches. Clones share the memory.
#[derive(Clone)]
pub struct KeyValues {
    keys: Matrix,
    values: Matrix,
    rope: Matrix,
}

impl Attention {
    pub fn new(mut scope: Scope, config: &AttentionConfig) -> Self {
        let AttentionConfig {
            shape,
            bias,
            qk_norm,
            ..
        } = *config;
        let AttentionShape {
            heads,
            kv_heads,
            head_dim,
            ..
        } = shape;
        let hidden = scope.model.hidden_size;
        let width = heads * head_dim;
        let (q_proj, gate_proj) = if config.gated {
            // Each head's queries are followed by its gate.
            let mut half = |half| {
                scope.linear_part(
                    "q_proj",
                    [2 * width, hidden],
                    bias,
                    halves(heads, head_dim, half),
                )
            };
            (half(0), Some(half(1)))
        } else {
            (scope.linear("q_proj", hidden, width, bias), None)
        };
        let own = if let Keys::Shared(_) = config.keys {
            ["k_proj", "v_proj", "k_norm"]
                .into_iter()
                .for_each(|name| scope.unused(name));
            None
        } else {
            let width = kv_heads * head_dim;
            Some(KeyValueProjections {
                k_proj: scope.linear("k_proj", hidden, width, bias),
                v_proj: (config.keys == Keys::Own)
                    .then(|| scope.linear("v_proj", hidden, width, bias)),
                k_norm: qk_norm.then(|| scope.rms_norm("k_norm", head_dim)),
                v_norm: config
                    .value_norm
                    .then(|| scope.norm_without_weights(head_dim)),
            })
        };
        let q_norm = qk_norm.then(|| scope.rms_norm("q_norm", head_dim));
        let o_proj = scope.linear("o_proj", width, hidden, bias);
        Self {
            config: config.clone(),
            q_proj,
            gate_proj,
            q_norm,
            own,
            o_proj,
        }
    }

    pub fn kv_width(&self) -> usize {
        self.config.shape.kv_heads * self.config.shape.head_dim
    }

    pub fn begin(&self, wave: &Wave, backend: &Backend) -> Result<KeyValues> {
        let rope = &self.config.rope;
        Ok(KeyValues {
            keys: backend.zeros(wave.rows, self.kv_width(), backend.dtype())?,
            values: backend.zeros(wave.rows, self.kv_width(), backend.dtype())?,
            rope: backend.floats(rope::table(rope, wave.longest), rope.channels)?,
        })
    }

    /// Stores the keys and values of all the batch's rows, unless they are another layer's, and
    /// gives the rows that the step must produce, if it has any.
    pub fn forward(
        &self,
        weights: &Weights,
        state: &KeyValues,
        step: &Step,
        input: &Matrix,
    ) -> Result<Option<Matrix>> {
        let asking: Vec<_> = [self.q_proj].into_iter().chain(self.gate_proj).collect();
        let own = self
            .own
            .iter()
            .flat_map(|own| [own.k_proj].into_iter().chain(own.v_proj));
        let Projected {
            of_produced,
            of_given,
        } = step.project(weights, input, &asking, &own.collect::<Vec<_>>())?;
        self.remember(weights, state, step.batch, &of_given)?;
        let [q, gate @ ..] = &of_produced[..] else {
            return Ok(None);
        };

        let backend = &weights.backend;
        let KeyValues { keys, values, .. } = state;
        let positions = step.queries.iter().flat_map(Queries::positions);
        let q = self.rotate(weights, state, self.q_norm, q.clone(), positions)?;
        let mut mixed = backend.attention(&q, keys, values, &step.queries, &self.config.shape)?;
        if let [gate] = gate {
            mixed = backend.gate(Activation::Sigmoid, gate, &mixed)?;
        }
        self.o_proj.forward(weights, &mixed).map(Some)
    }

    /// `projected` has the keys and then the values, or one matrix that serves as both.
    fn remember(
        &self,
        weights: &Weights,
        state: &KeyValues,
        batch: &Batch,
        projected: &[Matrix],
    ) -> Result<()> {
        let (Some(own), [keys, values] | [keys @ values]) = (&self.own, projected) else {
            return Ok(());
        };
        let positions = batch.spans.iter().flat_map(|span| span.positions());
        let keys = self.rotate(weights, state, own.k_norm, keys.clone(), positions)?;
        let values = RmsNorm::optional(own.v_norm, weights, values.clone())?;
        weights
            .backend
            .set_rows(&state.keys, batch.first_row, &keys)?;
        weights
            .backend
            .set_rows(&state.values, batch.first_row, &values)
    }

    fn rotate(
        &self,
        weights: &Weights,
        state: &KeyValues,
        norm: Option<RmsNorm>,
        heads: Matrix,
        positions: impl Iterator<Item = usize>,
    ) -> Result<Matrix> {
        let heads = RmsNorm::optional(norm, weights, heads)?;
        let angles = weights.backend.select_rows(&state.rope, positions)?;
        weights
            .backend
            .rope(&heads, &angles, self.config.shape.head_dim)
    }
}
