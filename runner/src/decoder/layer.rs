//! One decoder layer, run over one micro-batch at a time.

use std::collections::HashMap;

use candle_core::Context;

use super::attention::{Attention, KeyValues};
use super::delta_net::{DeltaNet, Forks};
use super::feed_forward::FeedForward;
use super::params::Params;
use super::per_layer::{PerLayerInput, TokenRows};
use super::scope::Scope;
use super::step::{Stage, Step};
use super::weights::{RmsNorm, Scalar, Weights};
use crate::config::{DecoderConfig, Keys, MixerConfig};
use crate::error::Result;
use crate::ops::{Backend, Matrix};
use crate::source::Source;
use crate::wave::{Batch, Wave};

pub struct Layer {
    pub(super) params: Params,
    index: usize,
    stage: Stage,
    /// Whether later layers use this one's keys and values.
    pub(super) lends_keys: bool,
    input_norm: RmsNorm,
    mixer: Mixer,
    mixer_output_norm: Option<RmsNorm>,
    feed_forward_norm: RmsNorm,
    feed_forward: FeedForward,
    feed_forward_output_norm: Option<RmsNorm>,
    per_layer_input: Option<PerLayerInput>,
    scalar: Option<Scalar>,
}

enum Mixer {
    Attention(Attention),
    DeltaNet(DeltaNet),
}

/// What a wave carries from layer to layer, besides its residuals.
pub struct Carried {
    /// By the layer that made them.
    pub(super) keys: HashMap<usize, KeyValues>,
    /// Only for a model with per-layer inputs.
    pub(super) embeddings: Option<TokenRows>,
}

/// A layer with its weights, on its way through a wave's micro-batches in order.
pub struct LayerPass<'a> {
    layer: &'a Layer,
    weights: &'a Weights,
    mixer: MixerPass<'a>,
    per_layer_input: Option<(&'a PerLayerInput, TokenRows)>,
}

enum MixerPass<'a> {
    Attention(&'a Attention, KeyValues),
    DeltaNet(&'a DeltaNet, Forks),
}

impl Layer {
    pub(super) fn new(
        tower: &str,
        index: usize,
        model: &DecoderConfig,
        has: &dyn Fn(&str) -> bool,
    ) -> Self {
        let hidden = model.hidden_size;
        let config = &model.layers[index];
        let mut params = Params::default();
        let mut tower = Scope::new(&mut params, tower, model, has);
        let per_layer_input = model
            .per_layer_input
            .map(|width| PerLayerInput::new(&mut tower, index, width));
        let mut scope = tower.child(&format!("layers.{index}"));
        let mixer = match &config.mixer {
            MixerConfig::Attention(attention) => {
                Mixer::Attention(Attention::new(scope.child("self_attn"), attention))
            }
            &MixerConfig::DeltaNet { shape, taps } => {
                Mixer::DeltaNet(DeltaNet::new(scope.child("linear_attn"), shape, taps))
            }
        };
        // One name is the mixer's output norm where there is one, and else the next input norm.
        let after_mixer = scope.rms_norm("post_attention_layernorm", hidden);
        let mut if_output_norms = |name| model.output_norms.then(|| scope.rms_norm(name, hidden));
        let feed_forward_norm = if_output_norms("pre_feedforward_layernorm").unwrap_or(after_mixer);
        let feed_forward_output_norm = if_output_norms("post_feedforward_layernorm");

        let lenders = || model.layers.iter().map(|layer| lender(&layer.mixer));
        let stage = match lenders().rposition(|lender| lender.is_none()) {
            Some(last) if index < last => Stage::AllRows,
            Some(last) if index == last => Stage::Narrowing,
            _ => Stage::LastRows,
        };
        Self {
            index,
            stage,
            lends_keys: lenders().any(|lender| lender == Some(index)),
            input_norm: scope.rms_norm("input_layernorm", hidden),
            mixer,
            mixer_output_norm: model.output_norms.then_some(after_mixer),
            feed_forward_norm,
            feed_forward: FeedForward::new(&mut scope, &config.feed_forward),
            feed_forward_output_norm,
            per_layer_input,
            scalar: model.layer_scalar.then(|| scope.scalar("layer_scalar")),
            params,
        }
    }

    /// The values that this layer stores for each row of a wave.
    pub(super) fn state_per_row(&self) -> usize {
        match &self.mixer {
            Mixer::Attention(attention) if !matches!(attention.config.keys, Keys::Shared(_)) => {
                2 * attention.kv_width()
            }
            _ => 0,
        }
    }

    /// The tensors that it reads.
    pub fn tensors(&self) -> impl Iterator<Item = &str> {
        self.params.tensors.iter().map(|param| &*param.name)
    }

    pub fn load(&self, source: &dyn Source, backend: &Backend) -> Result<Weights> {
        Weights::load(&self.params, source, backend)
    }

    /// Layers must begin in order, each after the one before has seen the whole wave.
    pub fn begin<'a>(
        &'a self,
        weights: &'a Weights,
        source: &dyn Source,
        wave: &Wave,
        carried: &mut Carried,
    ) -> Result<LayerPass<'a>> {
        let mixer = match &self.mixer {
            Mixer::DeltaNet(delta_net) => {
                MixerPass::DeltaNet(delta_net, delta_net.begin(wave, &weights.backend)?)
            }
            Mixer::Attention(attention) => {
                let state = match attention.config.keys {
                    Keys::Shared(lender) => carried.keys[&lender].clone(),
                    Keys::Own | Keys::AlsoValues => attention.begin(wave, &weights.backend)?,
                };
                carried
                    .keys
                    .extend(self.lends_keys.then(|| (self.index, state.clone())));
                MixerPass::Attention(attention, state)
            }
        };
        let per_layer_input = match self
            .per_layer_input
            .as_ref()
            .zip(carried.embeddings.as_ref())
        {
            Some((per_layer, embeddings)) => {
                Some((per_layer, per_layer.begin(weights, source, embeddings)?))
            }
            None => None,
        };
        Ok(LayerPass {
            layer: self,
            weights,
            mixer,
            per_layer_input,
        })
    }
}

/// The layer whose keys and values this one uses instead of its own.
fn lender(mixer: &MixerConfig) -> Option<usize> {
    match mixer {
        MixerConfig::Attention(attention) if let Keys::Shared(lender) = attention.keys => {
            Some(lender)
        }
        _ => None,
    }
}

impl LayerPass<'_> {
    /// `None` stands for no rows: a batch that ends no prompt has none after narrowing.
    pub fn forward(&self, batch: &Batch, hidden: &Matrix) -> Result<Option<Matrix>> {
        let layer = self.layer;
        let weights = self.weights;
        let backend = &self.weights.backend;
        let step = Step::new(batch, layer.stage);
        let Some(mixed) = self.mix(&step, hidden)? else {
            return Ok(None);
        };
        let norm = layer.feed_forward_norm.get(weights);
        let [residual, input] = backend.add_norm(&step.narrow(backend, hidden)?, &mixed, norm)?;
        let mut hidden = backend.add(&residual, &self.feed_forward(&residual, &input)?)?;
        if let Some((block, inputs)) = &self.per_layer_input {
            hidden = backend.add(&hidden, &block.forward(weights, inputs, &step, &hidden)?)?;
        }
        if let Some(scalar) = self.scalar() {
            hidden = backend.scale(&hidden, scalar)?;
        }
        Ok(Some(hidden))
    }

    /// What the mixer and the feed-forward block would each add to every row of `hidden`.
    pub fn responses(&self, batch: &Batch, hidden: &Matrix) -> Result<[Matrix; 2]> {
        let mixed = self.mix(&Step::new(batch, Stage::AllRows), hidden)?;
        let input = self.layer.feed_forward_norm.forward(self.weights, hidden)?;
        Ok([
            mixed.context("a batch has no rows")?,
            self.feed_forward(hidden, &input)?,
        ])
    }

    /// The factor on the residual with which the layer ends.
    pub fn scalar(&self) -> Option<f32> {
        self.layer.scalar.map(|scalar| scalar.get(self.weights))
    }

    /// `input` is `residual` after the block's norm.
    fn feed_forward(&self, residual: &Matrix, input: &Matrix) -> Result<Matrix> {
        let layer = self.layer;
        let weights = self.weights;
        let output = layer.feed_forward.forward(weights, residual, input)?;
        RmsNorm::optional(layer.feed_forward_output_norm, weights, output)
    }

    /// Later batches depend on this one's rows even if it has none to produce.
    fn mix(&self, step: &Step, hidden: &Matrix) -> Result<Option<Matrix>> {
        let weights = self.weights;
        let input = &self.layer.input_norm.forward(weights, hidden)?;
        let mixed = match &self.mixer {
            MixerPass::Attention(block, state) => block.forward(weights, state, step, input)?,
            MixerPass::DeltaNet(block, forks) => block.forward(weights, forks, step, input)?,
        };
        mixed
            .map(|mixed| RmsNorm::optional(self.layer.mixer_output_norm, weights, mixed))
            .transpose()
    }
}
