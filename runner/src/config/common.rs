//! The settings that several families spell alike.

use super::blocks::{AttentionConfig, DecoderConfig, ExpertsConfig, Keys, LayerConfig, MlpConfig};
use super::error::ConfigError;
use super::fields::{
    Fields, MAX_ALL_EXPERTS, MAX_EXPERTS, MAX_HEAD_DIM, MAX_HEADS, MAX_HIDDEN, MAX_LAYERS,
    MAX_TOP_K, MAX_VOCABULARY, MAX_WIDTH,
};
use super::rope::RopeConfig;
use crate::ops::{Activation, AttentionShape, Mask};

pub const FULL: &str = "full_attention";
pub const SLIDING: &str = "sliding_attention";

/// A Llama's decoder around these layers, for other families to amend.
pub fn decoder(config: &Fields, layers: Vec<LayerConfig>) -> Result<DecoderConfig, ConfigError> {
    Ok(DecoderConfig {
        vocab_size: config.size("vocab_size", MAX_VOCABULARY)?,
        hidden_size: config.size("hidden_size", MAX_HIDDEN)?,
        norm_eps: config.positive("rms_norm_eps")?.unwrap_or(1e-6),
        norm_offset: 0.0,
        activation: Activation::Silu,
        scaled_embedding: false,
        output_norms: false,
        layer_scalar: false,
        per_layer_input: None,
        logit_cap: None,
        layers,
    })
}

pub fn layer_count(config: &Fields) -> Result<usize, ConfigError> {
    config.size("num_hidden_layers", MAX_LAYERS)
}

/// For each layer, whether it has full attention or is of the `other` type. Without `layer_types`,
/// `is_full` says so by the layer's index.
pub fn full_layers(
    config: &Fields,
    other: &str,
    is_full: impl Fn(usize) -> bool,
) -> Result<Vec<bool>, ConfigError> {
    let layers = layer_count(config)?;
    let Some(kinds) = config.optional::<Vec<String>>("layer_types")? else {
        return Ok((0..layers).map(is_full).collect());
    };
    if kinds.len() != layers {
        return Err(ConfigError::UnsupportedModel(format!(
            "layer_types has {} entries for {layers} layers",
            kinds.len()
        )));
    }
    match kinds.iter().find(|&kind| kind != FULL && kind != other) {
        Some(kind) => Err(ConfigError::UnsupportedModel(format!(
            "layer type {kind:?} is not supported"
        ))),
        None => Ok(kinds.iter().map(|kind| kind == FULL).collect()),
    }
}

/// Causal attention, scaled by the head size.
pub fn attention_shape(config: &Fields) -> Result<AttentionShape, ConfigError> {
    let heads = config.size("num_attention_heads", MAX_HEADS)?;
    let kv_heads = config.size_or("num_key_value_heads", heads, MAX_HEADS)?;
    if !heads.is_multiple_of(kv_heads) {
        return Err(ConfigError::UnsupportedModel(format!(
            "num_key_value_heads ({kv_heads}) must divide the {heads} heads"
        )));
    }
    let split = config.size("hidden_size", MAX_HIDDEN)? / heads;
    let head_dim = config.size_or("head_dim", split, MAX_HEAD_DIM)?;
    if !head_dim.is_multiple_of(2) {
        return Err(ConfigError::UnsupportedModel(format!(
            "head_dim must be even, not {head_dim}"
        )));
    }
    if heads * head_dim > MAX_WIDTH {
        return Err(ConfigError::UnsupportedModel(format!(
            "num_attention_heads times head_dim is over {MAX_WIDTH}"
        )));
    }
    let scale = (head_dim as f32).sqrt().recip();
    Ok(AttentionShape {
        heads,
        kv_heads,
        head_dim,
        mask: Mask::Causal,
        scale,
    })
}

/// Attention with normalised queries and keys, as every family but Llama has.
pub fn attention(
    config: &Fields,
    shape: AttentionShape,
    rope: RopeConfig,
) -> Result<AttentionConfig, ConfigError> {
    Ok(AttentionConfig {
        shape,
        rope,
        bias: config.flag("attention_bias")?,
        qk_norm: true,
        value_norm: false,
        gated: false,
        keys: Keys::Own,
    })
}

pub fn mlp(config: &Fields, width_key: &str) -> Result<MlpConfig, ConfigError> {
    Ok(MlpConfig {
        width: config.size(width_key, MAX_WIDTH)?,
        bias: false,
    })
}

pub fn experts(
    config: &Fields,
    count_key: &str,
    top_k_key: &str,
) -> Result<ExpertsConfig, ConfigError> {
    let count = config.size(count_key, MAX_EXPERTS)?;
    if count * layer_count(config)? > MAX_ALL_EXPERTS {
        return Err(ConfigError::UnsupportedModel(format!(
            "{count_key} times num_hidden_layers is over {MAX_ALL_EXPERTS}"
        )));
    }
    Ok(ExpertsConfig {
        count,
        top_k: config.size(top_k_key, count.min(MAX_TOP_K))?,
        width: config.size("moe_intermediate_size", MAX_WIDTH)?,
        normalise: true,
    })
}
