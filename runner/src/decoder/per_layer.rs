//! Per-layer inputs: each layer ends by gating a small vector that depends on the token alone.

use std::f32::consts::FRAC_1_SQRT_2;
use std::sync::Arc;

use super::scope::Scope;
use super::step::Step;
use super::weights::{Linear, RmsNorm, Weights};
use crate::error::Result;
use crate::ops::{Activation, Matrix};
use crate::source::{Source, Stored};

pub struct PerLayerInput {
    /// Seen as rows of `width`, it has one for each token and layer.
    table: Arc<str>,
    width: usize,
    layer: usize,
    layers: usize,
    model_projection: Linear,
    projection_norm: RmsNorm,
    input_gate: Linear,
    activation: Activation,
    projection: Linear,
    output_norm: RmsNorm,
}

/// A wave's distinct tokens, ascending, and a row for each.
pub struct TokenRows {
    pub tokens: Arc<[u32]>,
    pub rows: Matrix,
}

impl PerLayerInput {
    pub fn new(tower: &mut Scope, layer: usize, width: usize) -> Self {
        let model = tower.model;
        let hidden = model.hidden_size;
        let layers = model.layers.len();
        let table = [model.vocab_size, layers * width];
        let table = tower.tensor("embed_tokens_per_layer.weight", &table, None);
        let own_rows = std::iter::once(layer * width..(layer + 1) * width);
        let model_projection = tower.linear_part(
            "per_layer_model_projection",
            [layers * width, hidden],
            false,
            own_rows,
        );
        // The projection is divided by the root of `hidden` before its norm, which only moves eps.
        let scale = tower.factors(
            "per_layer_projection_norm.weight",
            width,
            0.0,
            FRAC_1_SQRT_2,
        );
        let projection_norm = RmsNorm {
            scale,
            eps: model.norm_eps * hidden as f32,
        };
        let mut scope = tower.child(&format!("layers.{layer}"));
        Self {
            table,
            width,
            layer,
            layers,
            model_projection,
            projection_norm,
            input_gate: scope.linear("per_layer_input_gate", hidden, width, false),
            activation: model.activation,
            projection: scope.linear("per_layer_projection", width, hidden, false),
            output_norm: scope.rms_norm("post_per_layer_input_norm", hidden),
        }
    }

    /// This layer's input for each distinct token, from the tokens' embeddings.
    pub fn begin(
        &self,
        weights: &Weights,
        source: &dyn Source,
        embeddings: &TokenRows,
    ) -> Result<TokenRows> {
        let backend = &weights.backend;
        let rows = embeddings
            .tokens
            .iter()
            .map(|&token| token as usize * self.layers + self.layer);
        let stored = backend.upload(&Stored::gather(source, &self.table, rows, self.width))?;
        let projected = self.model_projection.forward(weights, &embeddings.rows)?;
        let rows = backend.add(
            &self.projection_norm.forward(weights, &projected)?,
            &backend.scale(&stored, (self.width as f32).sqrt() * FRAC_1_SQRT_2)?,
        )?;
        Ok(TokenRows {
            tokens: embeddings.tokens.clone(),
            rows,
        })
    }

    pub fn forward(
        &self,
        weights: &Weights,
        inputs: &TokenRows,
        step: &Step,
        hidden: &Matrix,
    ) -> Result<Matrix> {
        let place = |row: usize| {
            inputs
                .tokens
                .partition_point(|&token| token < step.batch.tokens[row])
        };
        let inputs = weights
            .backend
            .select_rows(&inputs.rows, step.rows().map(place))?;
        let gate = self.input_gate.forward(weights, hidden)?;
        let gated = weights.backend.gate(self.activation, &gate, &inputs)?;
        self.output_norm
            .forward(weights, &self.projection.forward(weights, &gated)?)
    }
}
