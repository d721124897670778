//! One digest for a model's files.

use std::collections::BTreeMap;

use reax_protocol::inspect::ModelFacts;
use sha2::{Digest, Sha256};

/// One digest of all the files that decide a model's answers.
pub fn digest(model: &ModelFacts) -> String {
    digest_of(&model.file_sha256)
}

pub fn digest_of(file_sha256: &BTreeMap<String, String>) -> String {
    let lines = file_sha256
        .iter()
        .map(|(path, hash)| format!("{hash} {path:?}\n"));
    hex::encode(Sha256::digest(lines.collect::<String>()))
}
