//! Llama, Qwen3 and Qwen3-MoE. Defaults are those of transformers.

use serde_json::json;

use super::blocks::{
    AttentionConfig, DecoderConfig, ExpertsConfig, FeedForwardConfig, LayerConfig, MixerConfig,
    MlpConfig,
};
use super::common::{self, SLIDING};
use super::error::ConfigError;
use super::fields::{Fields, MAX_LAYERS, MAX_POSITIONS};
use super::rope::{LLAMA_POSITIONS, QWEN_POSITIONS, RopeConfig};
use crate::ops::{AttentionShape, Mask};

pub fn llama(config: &Fields) -> Result<DecoderConfig, ConfigError> {
    let attention = AttentionConfig {
        qk_norm: false,
        ..attention(config, Mask::Causal, LLAMA_POSITIONS)?
    };
    let mlp = MlpConfig {
        bias: config.flag("mlp_bias")?,
        ..dense(config)?
    };
    let layer = LayerConfig {
        mixer: MixerConfig::Attention(attention),
        feed_forward: FeedForwardConfig::Dense(mlp),
    };
    decoder(config, vec![layer; common::layer_count(config)?])
}

pub fn qwen3(config: &Fields) -> Result<DecoderConfig, ConfigError> {
    let config = config.or(json!({"head_dim": 128, "sliding_window": 4096}));
    let config = &Fields(&config);
    let window = window(config)?;
    let mlp = dense(config)?;
    let first_sliding: usize = config.optional("max_window_layers")?.unwrap_or(28);
    let is_full = |layer| window.is_none() || layer < first_sliding;
    let layer = |full| {
        let mask = if full { Some(Mask::Causal) } else { window };
        let mask = mask.ok_or_else(|| {
            ConfigError::UnsupportedModel("layer_types needs a sliding window; none is on".into())
        })?;
        let mixer = MixerConfig::Attention(attention(config, mask, QWEN_POSITIONS)?);
        Ok(LayerConfig {
            mixer,
            feed_forward: FeedForwardConfig::Dense(mlp),
        })
    };
    let layers = common::full_layers(config, SLIDING, is_full)?
        .into_iter()
        .map(layer);
    decoder(config, layers.collect::<Result<_, ConfigError>>()?)
}

pub fn qwen3_moe(config: &Fields) -> Result<DecoderConfig, ConfigError> {
    let config = config.or(json!({"sliding_window": 4096}));
    let config = &Fields(&config);
    let mask = window(config)?.unwrap_or(Mask::Causal);
    let mixer = MixerConfig::Attention(attention(config, mask, QWEN_POSITIONS)?);
    // transformers writes the first name and the Hub's models have the second.
    let count_key = match (config.get("num_local_experts"), config.get("num_experts")) {
        (Some(new), Some(old)) if new != old => {
            return Err(ConfigError::UnsupportedModel(
                "num_local_experts and num_experts disagree".into(),
            ));
        }
        (Some(_), _) => "num_local_experts",
        (None, _) => "num_experts",
    };
    let experts = ExpertsConfig {
        normalise: config.flag("norm_topk_prob")?,
        ..common::experts(config, count_key, "num_experts_per_tok")?
    };
    let step = config.size_or("decoder_sparse_step", 1, MAX_LAYERS)?;
    let dense_layers: Vec<usize> = config.optional("mlp_only_layers")?.unwrap_or_default();
    let layer = |index: usize| {
        let feed_forward = if (index + 1).is_multiple_of(step) && !dense_layers.contains(&index) {
            FeedForwardConfig::Sparse {
                experts,
                shared: None,
            }
        } else {
            FeedForwardConfig::Dense(dense(config)?)
        };
        Ok(LayerConfig {
            mixer: mixer.clone(),
            feed_forward,
        })
    };
    decoder(
        config,
        (0..common::layer_count(config)?)
            .map(layer)
            .collect::<Result<_, ConfigError>>()?,
    )
}

/// What Qwen3.5 also has in common with these.
pub fn decoder(config: &Fields, layers: Vec<LayerConfig>) -> Result<DecoderConfig, ConfigError> {
    config.expect("hidden_act", &[json!("silu"), json!("swish")])?;
    config.expect("per_layer_config", &[json!({})])?;
    common::decoder(config, layers)
}

fn dense(config: &Fields) -> Result<MlpConfig, ConfigError> {
    common::mlp(config, "intermediate_size")
}

fn window(config: &Fields) -> Result<Option<Mask>, ConfigError> {
    let on = config.flag("use_sliding_window")? && config.get("sliding_window").is_some();
    on.then(|| {
        config
            .size("sliding_window", MAX_POSITIONS)
            .map(Mask::Window)
    })
    .transpose()
}

fn attention(
    config: &Fields,
    mask: Mask,
    default_positions: usize,
) -> Result<AttentionConfig, ConfigError> {
    let shape = AttentionShape {
        mask,
        ..common::attention_shape(config)?
    };
    let rope =
        RopeConfig::parse(config, shape.head_dim, default_positions)?.whole(shape.head_dim)?;
    common::attention(config, shape, rope)
}
