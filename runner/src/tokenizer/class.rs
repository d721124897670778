//! The classes of transformers that take only the vocabulary and the merges from `tokenizer.json`.
//! Each has its own way to split text, whatever that file says.

use serde::Deserialize;
use serde_json::{Value, json};
use tokenizers::{ModelWrapper, NormalizerWrapper, PreTokenizerWrapper, Tokenizer};

use super::settings::Settings;
use crate::config::{ModelConfig, TokenizerClass};

pub const QWEN3_PATTERN: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
pub const QWEN35_PATTERN: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";

impl TokenizerClass {
    pub(super) fn of(settings: &Settings, config: &ModelConfig, is_byte_level: bool) -> Self {
        let Some(name) = &settings.tokenizer_class else {
            return config.architecture.family.tokenizer_class;
        };
        match name.trim_end_matches("Fast") {
            "GemmaTokenizer" => Self::Gemma,
            "GPT2Tokenizer" => Self::Gpt2,
            "LlamaTokenizer" if !is_byte_level => Self::Llama,
            "Qwen2Tokenizer" if !config.corrects_qwen2_class => Self::Qwen2,
            "Qwen2Tokenizer" | "Qwen3_5Tokenizer" => Self::Qwen35,
            _ => Self::Generic,
        }
    }

    /// Unless the class is generic, the result has no added tokens yet.
    pub(super) fn build(
        self,
        stored: Tokenizer,
        settings: &Settings,
    ) -> tokenizers::Result<Tokenizer> {
        let Some(pre_tokenizer) = self.pre_tokenizer(settings) else {
            return Ok(stored);
        };
        let ModelWrapper::BPE(mut model) = stored.get_model().clone() else {
            return Err("its tokenizer_class needs a BPE model".into());
        };
        let has_pieces = matches!(self, Self::Gemma | Self::Llama);
        model.byte_fallback = has_pieces;
        model.fuse_unk = has_pieces;
        model.unk_token = settings
            .text("unk_token", self)
            .filter(|_| self == Self::Gemma);
        model.ignore_merges = false;
        let normalizer = self.normalizer().map(NormalizerWrapper::deserialize);
        let mut tokenizer = Tokenizer::new(model);
        tokenizer.with_normalizer(normalizer.transpose()?)?;
        tokenizer.with_pre_tokenizer(Some(PreTokenizerWrapper::deserialize(pre_tokenizer)?));
        Ok(tokenizer)
    }

    fn normalizer(self) -> Option<Value> {
        match self {
            Self::Gemma => {
                Some(json!({"type": "Replace", "pattern": {"String": " "}, "content": "▁"}))
            }
            Self::Qwen2 | Self::Qwen35 => Some(json!({"type": "NFC"})),
            Self::Generic | Self::Gpt2 | Self::Llama => None,
        }
    }

    fn pre_tokenizer(self, settings: &Settings) -> Option<Value> {
        let adds_space = settings.add_prefix_space.unwrap_or(self == Self::Llama);
        let split = |pattern: Value, behavior: &str| json!({"type": "Split", "pattern": pattern, "behavior": behavior, "invert": false});
        let bytes = |use_regex: bool| {
            json!({
                "type": "ByteLevel", "add_prefix_space": adds_space, "trim_offsets": true,
                "use_regex": use_regex,
            })
        };
        let qwen = |pattern: &str| {
            let stages = [split(json!({"Regex": pattern}), "Isolated"), bytes(false)];
            json!({"type": "Sequence", "pretokenizers": stages})
        };
        let prepend_scheme = match settings.legacy {
            _ if !adds_space => "never",
            Some(true) => "always",
            Some(false) | None => "first",
        };
        Some(match self {
            Self::Generic => return None,
            Self::Gemma => split(json!({"String": " "}), "MergedWithPrevious"),
            Self::Gpt2 => bytes(true),
            Self::Llama => json!({
                "type": "Metaspace", "replacement": "▁", "prepend_scheme": prepend_scheme,
                "split": false,
            }),
            Self::Qwen2 => qwen(QWEN3_PATTERN),
            Self::Qwen35 => qwen(QWEN35_PATTERN),
        })
    }
}
