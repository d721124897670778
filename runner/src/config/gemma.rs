//! Gemma 3 and Gemma 4. Defaults are those of transformers; the Hub's Gemma 3 configs rely on them.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::blocks::{
    AttentionConfig, DecoderConfig, FeedForwardConfig, Keys, LayerConfig, MixerConfig, MlpConfig,
};
use super::common::{self, FULL, SLIDING};
use super::error::ConfigError;
use super::fields::{Fields, MAX_LAYERS, MAX_POSITIONS, MAX_WIDTH};
use super::rope::{Inherited, RopeConfig};
use crate::ops::{Activation, AttentionShape, Mask};

type Object = Map<String, Value>;

pub fn gemma3(config: &Fields) -> Result<DecoderConfig, ConfigError> {
    let config = with_defaults(
        config,
        json!({
            "vocab_size": 262_208, "num_hidden_layers": 26, "sliding_window": 4096,
            "query_pre_attn_scalar": 256, "rope_theta": 1e6, "rope_local_base_freq": 1e4,
        }),
    );
    let config = &Fields(&config);
    config.expect("use_bidirectional_attention", &[json!(false)])?;
    config.expect("per_layer_config", &[json!({})])?;
    // transformers reads this setting and does not apply it.
    config.expect("attn_logit_softcapping", &[])?;
    let scale = config
        .required_positive("query_pre_attn_scalar")?
        .sqrt()
        .recip();
    let feed_forward = FeedForwardConfig::Dense(common::mlp(config, "intermediate_size")?);
    let layer = |full| {
        let shape = AttentionShape {
            scale,
            mask: mask(config, full)?,
            ..common::attention_shape(config)?
        };
        let attention = common::attention(config, shape, gemma3_rope(config, full, &shape)?)?;
        Ok(LayerConfig {
            mixer: MixerConfig::Attention(attention),
            feed_forward,
        })
    };
    let pattern = config.size_or("sliding_window_pattern", 6, MAX_LAYERS)?;
    let kinds = common::full_layers(config, SLIDING, |layer| (layer + 1).is_multiple_of(pattern))?;
    let layers = kinds
        .into_iter()
        .map(layer)
        .collect::<Result<_, ConfigError>>()?;
    Ok(DecoderConfig {
        norm_offset: 1.0,
        ..decoder(config, layers)?
    })
}

pub fn gemma3_multimodal(config: &Fields) -> Result<DecoderConfig, ConfigError> {
    // transformers applies this to the text-only class alone.
    config.expect("final_logit_softcapping", &[])?;
    gemma3(config)
}

pub fn gemma4(config: &Fields) -> Result<DecoderConfig, ConfigError> {
    let own = json!({"sliding_window": 512, "hidden_size_per_layer_input": 256});
    gemma4_tower(&Fields(&config.or(own)))
}

pub fn gemma4_unified(config: &Fields) -> Result<DecoderConfig, ConfigError> {
    config.expect("hidden_size_per_layer_input", &[json!(0)])?;
    config.expect("enable_moe_block", &[json!(false)])?;
    gemma4_tower(&Fields(&config.or(
        json!({"sliding_window": 1024, "max_position_embeddings": 262_144}),
    )))
}

fn gemma4_tower(config: &Fields) -> Result<DecoderConfig, ConfigError> {
    let config = with_defaults(
        config,
        json!({
            "vocab_size": 262_144, "num_hidden_layers": 30, "global_head_dim": 512,
            "vocab_size_per_layer_input": 262_144,
            "rope_parameters": {
                SLIDING: {"rope_theta": 1e4},
                FULL: {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6},
            },
        }),
    );
    let config = &Fields(&config);
    // Text is causal under "vision".
    config.expect("use_bidirectional_attention", &[json!("vision")])?;
    if old_scaling(config)?.is_some() {
        config.expect("rope_scaling", &[])?;
    }
    let mut kinds = common::full_layers(config, SLIDING, |layer| (layer + 1).is_multiple_of(6))?;
    // transformers overrules the config here.
    kinds.iter_mut().rev().take(1).for_each(|full| *full = true);
    let shared: usize = config.optional("num_kv_shared_layers")?.unwrap_or(0);
    let first_shared = kinds.len().saturating_sub(shared);

    let mut attentions: Vec<AttentionConfig> = Vec::new();
    for (index, (&full, shape)) in kinds.iter().zip(gemma4_shapes(config, &kinds)?).enumerate() {
        let keys = if index >= first_shared {
            let source = kinds[..first_shared].iter().rposition(|&kind| kind == full);
            let source = source.filter(|&source| attentions[source].shape == shape);
            Keys::Shared(source.ok_or_else(|| {
                ConfigError::UnsupportedModel(format!(
                    "num_kv_shared_layers leaves layer {index} no like layer to share with"
                ))
            })?)
        } else if full && config.flag("attention_k_eq_v")? {
            Keys::AlsoValues
        } else {
            Keys::Own
        };
        let attention = common::attention(config, shape, gemma4_rope(config, full, &shape)?)?;
        attentions.push(AttentionConfig {
            keys,
            value_norm: true,
            ..attention
        });
    }
    let layer = |attention: AttentionConfig| {
        let feed_forward = gemma4_feed_forward(config, matches!(attention.keys, Keys::Shared(_)))?;
        Ok(LayerConfig {
            mixer: MixerConfig::Attention(attention),
            feed_forward,
        })
    };
    let decoder = decoder(
        config,
        attentions
            .into_iter()
            .map(layer)
            .collect::<Result<_, ConfigError>>()?,
    )?;
    let per_layer_input = per_layer_input(config, decoder.vocab_size)?;
    Ok(DecoderConfig {
        layer_scalar: true,
        per_layer_input,
        ..decoder
    })
}

/// Full layers differ through `per_layer_config` or, without it, through the two `global` keys.
fn gemma4_shapes(config: &Fields, kinds: &[bool]) -> Result<Vec<AttentionShape>, ConfigError> {
    const KEYS: [&str; 2] = ["head_dim", "num_key_value_heads"];
    let mut changes: BTreeMap<usize, Object> = BTreeMap::new();
    if config.0.contains_key("per_layer_config") {
        let listed: Option<BTreeMap<String, Object>> = config.optional("per_layer_config")?;
        for (layer, change) in listed.unwrap_or_default() {
            let index = layer.parse().ok().filter(|&index| index < kinds.len());
            let index = index.ok_or_else(|| {
                ConfigError::UnsupportedModel(format!("per_layer_config: no layer {layer:?}"))
            })?;
            if let Some(key) = change.keys().find(|key| !KEYS.contains(&key.as_str())) {
                return Err(ConfigError::UnsupportedModel(format!(
                    "per_layer_config: {key:?} is not supported"
                )));
            }
            changes.insert(index, change);
        }
    } else {
        let kv_heads: Option<usize> = config.optional("num_global_key_value_heads")?;
        let kv_heads = if config.flag("attention_k_eq_v")? {
            kv_heads
        } else {
            None
        };
        let values = KEYS
            .into_iter()
            .zip([config.optional("global_head_dim")?, kv_heads]);
        let change: Object = values
            .filter_map(|(key, size)| Some((key.into(), size?.into())))
            .collect();
        changes.extend(
            (0..kinds.len())
                .filter(|&at| kinds[at])
                .map(|at| (at, change.clone())),
        );
    }
    let shape = |(index, &full)| {
        let mut layer = config.only(&[KEYS[0], KEYS[1], "num_attention_heads", "hidden_size"]);
        layer.extend(changes.remove(&index).unwrap_or_default());
        let shape = common::attention_shape(&Fields(&layer));
        let shape = shape.map_err(|cause| ConfigError::InLayer {
            index,
            cause: Box::new(cause),
        })?;
        Ok(AttentionShape {
            scale: 1.0,
            mask: mask(config, full)?,
            ..shape
        })
    };
    kinds.iter().enumerate().map(shape).collect()
}

fn gemma4_feed_forward(
    config: &Fields,
    shares_keys: bool,
) -> Result<FeedForwardConfig, ConfigError> {
    let mlp = common::mlp(config, "intermediate_size")?;
    let doubled = shares_keys && config.flag("use_double_wide_mlp")?;
    let dense = MlpConfig {
        width: if doubled { 2 * mlp.width } else { mlp.width },
        ..mlp
    };
    if !config.flag("enable_moe_block")? {
        return Ok(FeedForwardConfig::Dense(dense));
    }
    let experts = common::experts(config, "num_experts", "top_k_experts")?;
    Ok(FeedForwardConfig::Both { dense, experts })
}

fn per_layer_input(config: &Fields, vocab_size: usize) -> Result<Option<usize>, ConfigError> {
    if config
        .optional::<usize>("hidden_size_per_layer_input")?
        .unwrap_or(0)
        == 0
    {
        return Ok(None);
    }
    config.expect("vocab_size_per_layer_input", &[json!(vocab_size)])?;
    config
        .size("hidden_size_per_layer_input", MAX_WIDTH)
        .map(Some)
}

/// The older spelling has a base for each layer type, and scales only the full layers.
fn gemma3_rope(
    config: &Fields,
    full: bool,
    shape: &AttentionShape,
) -> Result<RopeConfig, ConfigError> {
    let theta = config.required_positive(if full {
        "rope_theta"
    } else {
        "rope_local_base_freq"
    })?;
    let scaling = old_scaling(config)?.filter(|_| full);
    let section = rope_section(config, full)?;
    // transformers merges the older spelling into the newer one, whose base therefore holds.
    let own_theta = section
        .map(|section| section.positive("rope_theta"))
        .transpose()?;
    let inherited = Inherited::per_layer_type(config, own_theta.flatten().unwrap_or(theta));
    RopeConfig::of_spellings(section, scaling, shape.head_dim, inherited)?.whole(shape.head_dim)
}

fn gemma4_rope(
    config: &Fields,
    full: bool,
    shape: &AttentionShape,
) -> Result<RopeConfig, ConfigError> {
    let rope = rope_section(config, full)?.ok_or_else(|| {
        ConfigError::UnsupportedModel("rope_parameters lacks a layer type".into())
    })?;
    let inherited = Inherited::per_layer_type(config, rope.required_positive("rope_theta")?);
    RopeConfig::read(&rope, shape.head_dim, inherited)?.whole(shape.head_dim)
}

/// `rope_scaling`, unless it is empty or repeats `rope_parameters`.
fn old_scaling<'a>(config: &Fields<'a>) -> Result<Option<Fields<'a>>, ConfigError> {
    let is_repeat = config.get("rope_scaling") == config.get("rope_parameters");
    let scaling = config.section("rope_scaling")?;
    Ok(scaling.filter(|scaling| !scaling.0.is_empty() && !is_repeat))
}

fn rope_section<'a>(config: &Fields<'a>, full: bool) -> Result<Option<Fields<'a>>, ConfigError> {
    let Some(by_type) = config.section("rope_parameters")? else {
        return Ok(None);
    };
    if let Some(key) = by_type.0.keys().find(|&key| key != FULL && key != SLIDING) {
        return Err(ConfigError::UnsupportedModel(format!(
            "rope_parameters must be set by layer type, not by {key:?}"
        )));
    }
    by_type.section(if full { FULL } else { SLIDING })
}

fn mask(config: &Fields, full: bool) -> Result<Mask, ConfigError> {
    Ok(if full {
        Mask::Causal
    } else {
        Mask::Window(config.size("sliding_window", MAX_POSITIONS)?)
    })
}

fn with_defaults(config: &Fields, own: Value) -> Object {
    Fields(&config.or(own)).or(json!({
        "hidden_size": 2304, "intermediate_size": 9216,
        "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,
    }))
}

fn decoder(config: &Fields, layers: Vec<LayerConfig>) -> Result<DecoderConfig, ConfigError> {
    config.expect("hidden_activation", &[json!("gelu_pytorch_tanh")])?;
    Ok(DecoderConfig {
        activation: Activation::Gelu,
        scaled_embedding: true,
        output_norms: true,
        logit_cap: config.positive("final_logit_softcapping")?,
        ..common::decoder(config, layers)?
    })
}
