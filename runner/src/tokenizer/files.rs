//! Reads a tokenizer as `AutoTokenizer` does, and refuses one that could do more than split text.

use std::panic::{self, AssertUnwindSafe};

use serde_json::{Value, json};
use tokenizers::{ModelWrapper, Tokenizer};

use super::class::{QWEN3_PATTERN, QWEN35_PATTERN};
use super::settings::Settings;
use crate::config::{ModelConfig, TokenizerClass};
use crate::error::ModelError;
use crate::folder::Folder;

pub const TOKENIZER_FILE: &str = "tokenizer.json";
const MAX_TOKENIZER_BYTES: u64 = 64 << 20;
/// Of each kind. A stage can lengthen the text, so a chain of them could do so without bound.
const MAX_STAGES: usize = 4;
const LLAMA3_PATTERN: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const USUAL_PATTERNS: [&str; 3] = [QWEN3_PATTERN, QWEN35_PATTERN, LLAMA3_PATTERN];

pub struct Loaded {
    pub tokenizer: Tokenizer,
    /// The text of the BOS token. Empty if there is none.
    pub bos: String,
    /// Whether `tokenizer.json` splits text as a published family's does.
    pub cuts_as_usual: bool,
    /// The files that were read besides `tokenizer.json` and `tokenizer_config.json`.
    pub older_files: Vec<&'static str>,
}

pub fn read(folder: &Folder, config: &ModelConfig) -> Result<Loaded, ModelError> {
    let settings = Settings::read(folder)?;
    let json = folder.text(TOKENIZER_FILE, MAX_TOKENIZER_BYTES)?;
    let load = || {
        let stored = Tokenizer::from_bytes(json)?;
        check_stages(&stored)?;
        let cuts_as_usual = cuts_as_usual(&stored);
        let class = TokenizerClass::of(&settings, config, is_byte_level(&stored));
        let added = settings.added_tokens(&stored);
        let mut tokenizer = class.build(stored, &settings)?;
        tokenizer.add_tokens(added)?;
        let known = tokenizer.get_added_vocabulary().get_vocab();
        let mut named = settings.named_tokens(class);
        named.retain(|token| !known.contains_key(&token.content));
        tokenizer.add_tokens(named)?;
        Ok(Loaded {
            tokenizer,
            bos: settings.bos(class),
            cuts_as_usual,
            older_files: settings.older_files,
        })
    };
    unwinding(load).map_err(|cause| ModelError::refused(TOKENIZER_FILE, cause))
}

fn is_byte_level(tokenizer: &Tokenizer) -> bool {
    let has_stage = |json: serde_json::Result<Value>, key| {
        json.is_ok_and(|json| {
            stages(&json, key)
                .iter()
                .any(|stage| stage["type"] == "ByteLevel")
        })
    };
    has_stage(
        serde_json::to_value(tokenizer.get_pre_tokenizer()),
        "pretokenizers",
    ) || has_stage(serde_json::to_value(tokenizer.get_decoder()), "decoders")
}

/// A normalizer's rules could put a miner's own words, or answers, into every prompt.
fn check_stages(tokenizer: &Tokenizer) -> tokenizers::Result<()> {
    if let ModelWrapper::BPE(bpe) = tokenizer.get_model()
        && bpe.dropout.is_some_and(|rate| rate > 0.0)
    {
        return Err("BPE dropout would make answers random".into());
    }
    let harmless = [
        json!({"type": "NFC"}),
        json!({"type": "NFKC"}),
        json!({"type": "Prepend", "prepend": "▁"}),
        json!({"type": "Replace", "pattern": {"String": " "}, "content": "▁"}),
    ];
    let normalizer = serde_json::to_value(tokenizer.get_normalizer())?;
    let pre_tokenizer = serde_json::to_value(tokenizer.get_pre_tokenizer())?;
    let normalizers = stages(&normalizer, "normalizers");
    if let Some(stage) = normalizers.iter().find(|stage| !harmless.contains(stage)) {
        return Err(format!("the normalizer {} could rewrite prompts", stage["type"]).into());
    }
    if normalizers
        .len()
        .max(stages(&pre_tokenizer, "pretokenizers").len())
        > MAX_STAGES
    {
        return Err(format!("over {MAX_STAGES} normalizers or pre-tokenizers").into());
    }
    Ok(())
}

/// Whether the text is split as in the published families. A pattern of the miner's own could tell
/// a fingerprint's words from a prompt's.
fn cuts_as_usual(tokenizer: &Tokenizer) -> bool {
    let is_usual = |stage: &&Value| match stage["type"].as_str() {
        Some("ByteLevel" | "Digits" | "Metaspace") => true,
        Some("Split") => {
            let pattern = &stage["pattern"];
            pattern["String"] == " "
                || USUAL_PATTERNS
                    .iter()
                    .any(|usual| pattern["Regex"] == *usual)
        }
        _ => false,
    };
    serde_json::to_value(tokenizer.get_pre_tokenizer())
        .is_ok_and(|json| stages(&json, "pretokenizers").iter().all(is_usual))
}

/// The stages as a flat list. A sequence lists its own stages under `key`.
fn stages<'a>(stage: &'a Value, key: &str) -> Vec<&'a Value> {
    match (stage, &stage[key]) {
        (Value::Null, _) => Vec::new(),
        (_, Value::Array(inner)) => inner.iter().flat_map(|stage| stages(stage, key)).collect(),
        _ => vec![stage],
    }
}

/// The library panics on some malformed files; that is the model's failure, not the runner's.
pub fn unwinding<T>(work: impl FnOnce() -> tokenizers::Result<T>) -> tokenizers::Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err("the tokenizer is malformed".into()))
}
