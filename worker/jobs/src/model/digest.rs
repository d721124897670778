//! One digest for a model's files.

use std::collections::BTreeMap;

use reax_protocol::inspect::{ADDED_TOKENS_FILE, ModelFacts, SPECIAL_TOKENS_FILE};
use sha2::{Digest, Sha256};

/// One digest of all the files that decide a model's answers.
pub fn digest(model: &ModelFacts) -> String {
    digest_of(&model.file_sha256)
}

/// Stored and logged digests were made without a tokenizer's two older files, and must still match.
/// The model's revision pins those files.
pub fn digest_of(file_sha256: &BTreeMap<String, String>) -> String {
    let lines = file_sha256
        .iter()
        .filter(|(path, _)| ![SPECIAL_TOKENS_FILE, ADDED_TOKENS_FILE].contains(&path.as_str()))
        .map(|(path, hash)| format!("{hash} {path:?}\n"));
    hex::encode(Sha256::digest(lines.collect::<String>()))
}
