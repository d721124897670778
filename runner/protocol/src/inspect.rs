//! `reax-runner inspect`: what a model folder holds, as one [`Inspection`] line.
//!
//! The runner reports facts; the rules judge them.

use serde::{Deserialize, Serialize};

/// The longest inspection line that the worker reads.
pub const MAX_INSPECTION_BYTES: usize = 256 << 10;
pub const MANIFEST_FILE: &str = "reax-specialist.json";
/// The names under which a licence file counts.
pub const LICENCE_FILES: [&str; 5] = [
    "LICENSE",
    "LICENSE.md",
    "LICENSE.txt",
    "COPYING",
    "COPYING.txt",
];
/// A longer licence file is not read, and so is of no known licence.
pub const MAX_LICENCE_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    pub runner_version: String,
    /// The model, or every reason found why the runner will not run it.
    pub model: Result<ModelFacts, Vec<String>>,
    /// The manifest, or why it is absent or unreadable. Only entries need one.
    pub manifest: Result<Manifest, String>,
    /// With `--licences`, each of [`LICENCE_FILES`] that is at the root and not empty.
    pub licences: Vec<LicenceFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LicenceFile {
    pub name: String,
    /// The licence whose text it is, if the SPDX list has it.
    pub spdx_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelFacts {
    pub architecture: String,
    /// Elements of every tensor in every safetensors file.
    pub parameters: u64,
    /// Bytes of all safetensors files.
    pub weight_bytes: u64,
    /// SHA-256 in hex, by path, of each file that the runner reads to answer. Empty with
    /// `--no-hashes`.
    pub file_sha256: std::collections::BTreeMap<String, String>,
}

/// `reax-specialist.json`; other keys are ignored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub schema: String,
    pub category: String,
    pub hotkey: String,
    pub base_model: String,
    pub licence: String,
}

/// Whether a path names a weight format that is refused anywhere in a package.
pub fn has_refused_suffix(path: &str) -> bool {
    const SUFFIXES: [&str; 12] = [
        ".bin", ".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".h5", ".msgpack", ".gguf", ".onnx",
        ".npz", ".npy",
    ];
    let path = path.to_ascii_lowercase();
    SUFFIXES.iter().any(|suffix| path.ends_with(suffix))
}
