//! Models of production size whose weights are made in memory as they are read.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use candle_core::DType;
use clap::ValueEnum;
use half::bf16;
use serde_json::{Map, Value, json};

use crate::config::ModelConfig;
use crate::decoder::Decoder;
use crate::error::ModelError;
use crate::source::{InMemory, Source};

/// Values that a matrix repeats. A prime, so that no two of its rows are equal.
const PERIOD: usize = 8_388_593;
/// Keeps attention as diffuse as a trained model's, where random queries would make it chaotic.
const QUERY_NORM_SCALE: f32 = 0.25;

#[derive(Clone, Copy, ValueEnum)]
pub enum Shape {
    /// With a readout head, as most entries have.
    #[value(name = "qwen3.5-27b")]
    Qwen27,
    #[value(name = "gemma4-31b")]
    Gemma31,
    /// A mixture of 256 experts.
    #[value(name = "qwen3.5-35b-a3b")]
    QwenMoe35,
    /// With a readout head, and small enough for a CPU.
    #[value(name = "qwen3.5-200m")]
    QwenSmall,
    /// With a readout head, and small enough for an emulated GPU.
    #[value(name = "qwen3.5-tiny")]
    QwenTiny,
}

impl Shape {
    /// Its `config.json`.
    pub fn config(self) -> Map<String, Value> {
        let (architecture, model_type, text) = match self {
            Self::Qwen27 => (
                "Qwen3_5Model",
                "qwen3_5",
                json!({
                    "vocab_size": 248_320, "hidden_size": 5120, "intermediate_size": 17_408,
                    "num_hidden_layers": 64, "num_attention_heads": 24, "num_key_value_heads": 4,
                    "linear_num_value_heads": 48,
                }),
            ),
            Self::QwenSmall => (
                "Qwen3_5Model",
                "qwen3_5",
                json!({
                    "vocab_size": 49_152, "hidden_size": 1024, "intermediate_size": 3072,
                    "num_hidden_layers": 8, "num_attention_heads": 8, "num_key_value_heads": 2,
                    "linear_num_value_heads": 16,
                }),
            ),
            Self::QwenTiny => (
                "Qwen3_5Model",
                "qwen3_5",
                json!({
                    "vocab_size": 1024, "hidden_size": 64, "intermediate_size": 128,
                    "num_hidden_layers": 4, "num_attention_heads": 2, "num_key_value_heads": 1,
                    "head_dim": 64, "linear_num_key_heads": 1, "linear_num_value_heads": 2,
                    "linear_key_head_dim": 32, "linear_value_head_dim": 32,
                }),
            ),
            Self::QwenMoe35 => (
                "Qwen3_5MoeForConditionalGeneration",
                "qwen3_5_moe",
                json!({
                    "vocab_size": 248_320, "hidden_size": 2048, "num_hidden_layers": 40,
                    "num_attention_heads": 16, "num_key_value_heads": 2,
                    "num_experts": 256, "num_experts_per_tok": 8, "moe_intermediate_size": 512,
                    "shared_expert_intermediate_size": 512,
                }),
            ),
            Self::Gemma31 => (
                "Gemma4ForConditionalGeneration",
                "gemma4",
                json!({
                    "hidden_size": 5376, "intermediate_size": 21_504, "num_hidden_layers": 60,
                    "num_attention_heads": 32, "num_key_value_heads": 16,
                    "num_global_key_value_heads": 4, "attention_k_eq_v": true, "sliding_window": 1024,
                    "hidden_size_per_layer_input": 0, "final_logit_softcapping": 30.0,
                }),
            ),
        };
        let mut text = text;
        text["model_type"] = json!(format!("{model_type}_text"));
        Map::from_iter([
            ("architectures".into(), json!([architecture])),
            ("model_type".into(), json!(model_type)),
            ("text_config".into(), text),
        ])
    }

    pub fn decoder(self) -> Result<Decoder, ModelError> {
        Ok(Decoder::new(
            ModelConfig::from_json(&self.config())?.decoder,
            "model",
            &|_| false,
        ))
    }
}

/// BF16 weights that keep activations near unit size. A read costs one copy, as from a cached file.
pub struct RandomWeights(HashMap<Arc<str>, Values>);

enum Values {
    Constant(bf16),
    Noise { pool: Arc<InMemory>, offset: usize },
}

impl RandomWeights {
    pub fn new(decoder: &Decoder) -> Self {
        let mut pools: HashMap<usize, Arc<InMemory>> = HashMap::new();
        let mut tensors = HashMap::new();
        for param in decoder.tensors() {
            let values = if let Some(neutral) = param.neutral {
                let scale = if param.name.ends_with("q_norm.weight") {
                    QUERY_NORM_SCALE
                } else {
                    1.0
                };
                Values::Constant(bf16::from_f32(neutral - 1.0 + scale))
            } else {
                let unit = param.name == decoder.embedding && !decoder.config.scaled_embedding;
                let inputs = if unit {
                    1
                } else {
                    param.shape[param.shape.len() - 1]
                };
                let pool =
                    || InMemory::noise(PERIOD, 1, (3.0 / inputs as f32).sqrt(), inputs as u64);
                let mut hasher = DefaultHasher::new();
                param.name.hash(&mut hasher);
                Values::Noise {
                    pool: pools
                        .entry(inputs)
                        .or_insert_with(|| Arc::new(pool()))
                        .clone(),
                    offset: hasher.finish() as usize % PERIOD * size_of::<bf16>(),
                }
            };
            tensors.insert(param.name.clone(), values);
        }
        Self(tensors)
    }
}

impl Source for RandomWeights {
    fn dtype(&self, _: &str) -> Result<DType, ModelError> {
        Ok(DType::BF16)
    }

    fn read(&self, tensor: &str, start: usize, out: &mut [u8]) -> Result<(), ModelError> {
        match self
            .0
            .get(tensor)
            .ok_or_else(|| ModelError::refused(tensor, "was not declared"))?
        {
            Values::Constant(value) => out.as_chunks_mut().0.fill(value.to_le_bytes()),
            Values::Noise { pool, offset } => pool.read(tensor, start + offset, out)?,
        }
        Ok(())
    }
}
