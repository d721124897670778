//! Reads a tokenizer from its two files, and refuses one that could do more than split text.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};

use serde::Deserialize;
use serde_json::{Value, json};
use tokenizers::{AddedToken, ModelWrapper, Tokenizer};

use crate::error::ModelError;
use crate::folder::Folder;

pub const TOKENIZER_FILE: &str = "tokenizer.json";
pub const TOKENIZER_CONFIG_FILE: &str = "tokenizer_config.json";
const MAX_TOKENIZER_BYTES: u64 = 64 << 20;
const MAX_BOS_BYTES: usize = 256;
/// Of each kind. A stage can lengthen the text, so a chain of them could do so without bound.
const MAX_STAGES: usize = 4;
/// Qwen3's, Qwen3.5's and Llama 3's.
const USUAL_PATTERNS: [&str; 3] = [
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
];

#[derive(Deserialize)]
struct Settings {
    /// A string, or an object with `content`.
    #[serde(default)]
    bos_token: Value,
    /// By id.
    added_tokens_decoder: Option<BTreeMap<u32, Added>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Added {
    content: String,
    single_word: bool,
    lstrip: bool,
    rstrip: bool,
    normalized: bool,
    special: bool,
}

/// The tokenizer, and the text of its BOS token, which is empty if it has none.
pub fn read(folder: &Folder) -> Result<(Tokenizer, String), ModelError> {
    let Settings {
        bos_token,
        added_tokens_decoder,
    } = folder.json(TOKENIZER_CONFIG_FILE)?;
    let bos = match bos_token.get("content").unwrap_or(&bos_token) {
        Value::Null => String::new(),
        Value::String(text) if text.len() <= MAX_BOS_BYTES => text.clone(),
        _ => {
            let cause = format!("bos_token must be text of at most {MAX_BOS_BYTES} bytes");
            return Err(ModelError::refused(TOKENIZER_CONFIG_FILE, cause));
        }
    };
    let json = folder.text(TOKENIZER_FILE, MAX_TOKENIZER_BYTES)?;
    let load = || {
        let mut tokenizer = Tokenizer::from_bytes(json)?;
        check_stages(&tokenizer)?;
        // transformers appends those that only the config lists, in the order of their ids.
        let known = tokenizer.get_added_vocabulary().get_vocab();
        let listed = added_tokens_decoder
            .into_iter()
            .flat_map(BTreeMap::into_values);
        let missing: Vec<_> = listed
            .filter(|token| !known.contains_key(&token.content))
            .map(Into::into)
            .collect();
        tokenizer.add_tokens(missing)?;
        Ok((tokenizer, bos))
    };
    unwinding(load).map_err(|cause| ModelError::refused(TOKENIZER_FILE, cause))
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
pub fn cuts_as_usual(tokenizer: &Tokenizer) -> bool {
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

impl From<Added> for AddedToken {
    fn from(
        Added {
            content,
            single_word,
            lstrip,
            rstrip,
            normalized,
            special,
        }: Added,
    ) -> Self {
        Self {
            content,
            single_word,
            lstrip,
            rstrip,
            normalized,
            special,
        }
    }
}

/// The library panics on some malformed files; that is the model's failure, not the runner's.
pub fn unwinding<T>(work: impl FnOnce() -> tokenizers::Result<T>) -> tokenizers::Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err("the tokenizer is malformed".into()))
}
