//! `config.json`, reduced to a checked description of blocks.

mod architectures;
mod blocks;
mod common;
mod error;
mod fields;
mod gemma;
mod llama;
mod qwen35;
mod rope;
mod tokenizer_class;

use serde_json::{Map, Value, json};

use crate::error::ModelError;
use crate::folder::Folder;
pub use architectures::{Architecture, Form};
pub use blocks::{
    AttentionConfig, DecoderConfig, ExpertsConfig, FeedForwardConfig, Keys, LayerConfig,
    MixerConfig, MlpConfig,
};
use error::ConfigError;
use fields::Fields;
pub use rope::{RopeConfig, RopeScaling};
pub use tokenizer_class::TokenizerClass;

pub const CONFIG_FILE: &str = "config.json";
/// Real ones have a few KiB. Parts of it are read once for each layer.
const MAX_CONFIG_BYTES: u64 = 1 << 20;

pub struct ModelConfig {
    pub architecture: &'static Architecture,
    /// Whether the embedding is also the output matrix.
    pub tied_head: bool,
    /// Whether transformers takes the tokenizer class of Qwen3.5 where the files name that of Qwen2.
    pub corrects_qwen2_class: bool,
    pub decoder: DecoderConfig,
}

impl ModelConfig {
    pub(crate) fn read(folder: &Folder) -> Result<Self, ModelError> {
        Self::from_json(&folder.json_within(CONFIG_FILE, MAX_CONFIG_BYTES)?)
    }

    pub fn from_json(root: &Map<String, Value>) -> Result<Self, ModelError> {
        Self::parse(&Fields(root))
            .map_err(|cause| ModelError::refused_as(cause.kind(), CONFIG_FILE, cause))
    }

    fn parse(root: &Fields) -> Result<Self, ConfigError> {
        refuse_code_and_quantisation(root)?;
        let architecture =
            Architecture::of(root).map_err(|cause| ConfigError::Architecture(cause.into()))?;
        let text = match (root.section("text_config")?, architecture.form) {
            // A text class also loads the text tower of its family's multimodal checkpoints.
            (Some(text), _) if !architecture.family.other_modules.is_empty() => text,
            (_, Form::Text) => *root,
            _ => return Err(ConfigError::Missing("text_config".into())),
        };
        if architecture.form == Form::ReadoutHead {
            check_readout_backbone(root, &text)?;
        } else {
            text.expect("is_causal", &[json!(true)])?;
        }
        let tied = root
            .optional("tie_word_embeddings")?
            .or(text.optional("tie_word_embeddings")?);
        Ok(Self {
            architecture,
            tied_head: tied.unwrap_or(architecture.family.tied_by_default),
            corrects_qwen2_class: matches!(
                root.get("model_type").and_then(Value::as_str),
                Some("qwen3_5" | "qwen3_5_moe" | "qwen3_5_moe_text")
            ),
            decoder: (architecture.decoder)(&text)?,
        })
    }
}

fn check_readout_backbone(root: &Fields, text: &Fields) -> Result<(), ConfigError> {
    for (section, place, wanted) in [
        (root, "", "qwen3_5"),
        (text, "text_config.", "qwen3_5_text"),
    ] {
        if section.get("model_type") != Some(&json!(wanted)) {
            return Err(ConfigError::ReadoutBackbone { place, wanted });
        }
    }
    text.size("vocab_size", 1_000_000).map(drop)
}

fn refuse_code_and_quantisation(root: &Fields) -> Result<(), ConfigError> {
    let text = root.section("text_config")?;
    let vision = root.section("vision_config")?;
    for section in [Some(*root), text, vision].into_iter().flatten() {
        if section.0.contains_key("auto_map") {
            return Err(ConfigError::OwnCode);
        }
        if section.get("quantization_config").is_some() {
            return Err(ConfigError::Quantised);
        }
    }
    Ok(())
}
