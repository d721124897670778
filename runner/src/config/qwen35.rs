//! Qwen3.5: Gated DeltaNet layers among gated attention. Defaults are those of transformers.

use serde_json::json;

use super::blocks::{AttentionConfig, DecoderConfig, FeedForwardConfig, LayerConfig, MixerConfig};
use super::common;
use super::error::ConfigError;
use super::fields::{
    Fields, MAX_DELTA_DIM, MAX_DELTA_STATE, MAX_HEADS, MAX_LAYERS, MAX_TAPS, MAX_WIDTH,
};
use super::llama;
use super::rope::{QWEN_POSITIONS, RopeConfig};
use crate::ops::{AttentionShape, DeltaShape, Mask};

pub fn dense(config: &Fields) -> Result<DecoderConfig, ConfigError> {
    decoder(config, Mask::Causal, mlp(config)?)
}

/// The backbone of a readout-head package.
pub fn unmasked(config: &Fields) -> Result<DecoderConfig, ConfigError> {
    decoder(config, Mask::Open, mlp(config)?)
}

pub fn moe(config: &Fields) -> Result<DecoderConfig, ConfigError> {
    config.expect("norm_topk_prob", &[json!(true)])?;
    let feed_forward = FeedForwardConfig::Sparse {
        experts: common::experts(config, "num_experts", "num_experts_per_tok")?,
        shared: Some(common::mlp(config, "shared_expert_intermediate_size")?),
    };
    decoder(config, Mask::Causal, feed_forward)
}

fn mlp(config: &Fields) -> Result<FeedForwardConfig, ConfigError> {
    common::mlp(config, "intermediate_size").map(FeedForwardConfig::Dense)
}

fn decoder(
    config: &Fields,
    mask: Mask,
    feed_forward: FeedForwardConfig,
) -> Result<DecoderConfig, ConfigError> {
    let config = config.or(json!({"head_dim": 256, "partial_rotary_factor": 0.25}));
    let config = &Fields(&config);
    let shape = AttentionShape {
        mask,
        ..common::attention_shape(config)?
    };
    // The three axes of its multimodal rope hold the same position for text.
    let rope = RopeConfig::parse(config, shape.head_dim, QWEN_POSITIONS)?;
    let attention = AttentionConfig {
        gated: true,
        ..common::attention(config, shape, rope)?
    };
    let attention = MixerConfig::Attention(attention);
    let delta_net = delta_net(config)?;

    let interval = config.size_or("full_attention_interval", 4, MAX_LAYERS)?;
    let is_full = |layer: usize| (layer + 1).is_multiple_of(interval);
    let layers =
        (common::full_layers(config, "linear_attention", is_full)?.into_iter()).map(|full| {
            LayerConfig {
                mixer: if full { &attention } else { &delta_net }.clone(),
                feed_forward,
            }
        });
    Ok(DecoderConfig {
        norm_offset: 1.0,
        ..llama::decoder(config, layers.collect())?
    })
}

fn delta_net(config: &Fields) -> Result<MixerConfig, ConfigError> {
    // transformers always gates with SiLU, whatever this says.
    config.expect("output_gate_type", &[json!("silu"), json!("swish")])?;
    let shape = DeltaShape {
        key_heads: config.size_or("linear_num_key_heads", 16, MAX_HEADS)?,
        value_heads: config.size_or("linear_num_value_heads", 32, MAX_HEADS)?,
        key_dim: config.size_or("linear_key_head_dim", 128, MAX_DELTA_DIM)?,
        value_dim: config.size_or("linear_value_head_dim", 128, MAX_DELTA_DIM)?,
    };
    if !shape.value_heads.is_multiple_of(shape.key_heads) {
        return Err(ConfigError::UnsupportedModel(
            "linear_num_key_heads must divide linear_num_value_heads".into(),
        ));
    }
    if shape.qkv_width() > MAX_WIDTH {
        return Err(ConfigError::UnsupportedModel(format!(
            "the linear heads' channels together are over {MAX_WIDTH}"
        )));
    }
    if shape.state_len() > MAX_DELTA_STATE {
        return Err(ConfigError::UnsupportedModel(format!(
            "linear_num_value_heads times both linear head sizes is over {MAX_DELTA_STATE}"
        )));
    }
    let taps = config.size_or("linear_conv_kernel_dim", 4, MAX_TAPS)?;
    if taps == 1 {
        return Err(ConfigError::UnsupportedModel(
            "a linear_conv_kernel_dim of 1 is not supported".into(),
        ));
    }
    Ok(MixerConfig::DeltaNet { shape, taps })
}
