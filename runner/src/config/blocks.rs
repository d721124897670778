//! A model as a list of blocks. Nothing here names an architecture.

use super::rope::RopeConfig;
use crate::ops::{Activation, AttentionShape, DeltaShape};

pub struct DecoderConfig {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub norm_eps: f32,
    /// Added to a norm's stored weights: 1 where they are stored as differences from 1.
    pub norm_offset: f32,
    pub activation: Activation,
    /// Whether embeddings are multiplied by the root of their width.
    pub scaled_embedding: bool,
    /// Whether the output of each half of a layer is normalised too, not only its input.
    pub output_norms: bool,
    /// Whether each layer ends by multiplying the residual by a stored number.
    pub layer_scalar: bool,
    /// The width of the input that each layer takes from the token itself.
    pub per_layer_input: Option<usize>,
    /// Logits approach this bound along a tanh.
    pub logit_cap: Option<f32>,
    /// Never empty.
    pub layers: Vec<LayerConfig>,
}

impl DecoderConfig {
    pub fn attentions(&self) -> impl Iterator<Item = &AttentionConfig> {
        self.layers.iter().filter_map(|layer| match &layer.mixer {
            MixerConfig::Attention(attention) => Some(attention),
            MixerConfig::DeltaNet { .. } => None,
        })
    }

    /// Prompts whose lengths have the same regime rotate alike in every layer, so they can share a
    /// wave. No layer's regime falls as a prompt grows, so equal sums mean equal regimes.
    pub fn rope_regime(&self, prompt_tokens: usize) -> usize {
        self.attentions()
            .map(|attention| attention.rope.regime(prompt_tokens))
            .sum()
    }
}

#[derive(Clone)]
pub struct LayerConfig {
    pub mixer: MixerConfig,
    pub feed_forward: FeedForwardConfig,
}

/// How a layer passes information between positions.
#[derive(Clone)]
pub enum MixerConfig {
    Attention(AttentionConfig),
    DeltaNet { shape: DeltaShape, taps: usize },
}

#[derive(Clone)]
pub struct AttentionConfig {
    pub shape: AttentionShape,
    pub rope: RopeConfig,
    pub bias: bool,
    /// Whether each head's queries and keys are normalised before they are rotated.
    pub qk_norm: bool,
    /// Whether each head's values are normalised, with no weights.
    pub value_norm: bool,
    /// Whether the query projection also gives a gate for the output.
    pub gated: bool,
    pub keys: Keys,
}

/// Where a layer's keys and values come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    Own,
    /// One projection gives both.
    AlsoValues,
    /// From this earlier layer, which has its own.
    Shared(usize),
}

#[derive(Clone, Copy)]
pub enum FeedForwardConfig {
    Dense(MlpConfig),
    /// Routed experts, and perhaps a gated one that every token goes through.
    Sparse {
        experts: ExpertsConfig,
        shared: Option<MlpConfig>,
    },
    /// Both side by side, each between norms of its own.
    Both {
        dense: MlpConfig,
        experts: ExpertsConfig,
    },
}

#[derive(Clone, Copy)]
pub struct MlpConfig {
    pub width: usize,
    pub bias: bool,
}

#[derive(Clone, Copy)]
pub struct ExpertsConfig {
    pub count: usize,
    /// At most `count`.
    pub top_k: usize,
    pub width: usize,
    pub normalise: bool,
}
