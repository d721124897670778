//! `reax-runner inspect`: what a model folder holds, as one [`Inspection`] line.
//!
//! The runner reports facts; the rules judge them.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::fingerprint::Outline;

/// The longest inspection line that the worker reads.
pub const MAX_INSPECTION_BYTES: usize = 256 << 10;
pub const MANIFEST_FILE: &str = "reax-specialist.json";
pub const ADAPTER_FILE: &str = "adapter_config.json";
/// The names under which a licence file counts.
pub const LICENCE_FILES: [&str; 5] = [
    "LICENSE",
    "LICENSE.md",
    "LICENSE.txt",
    "COPYING",
    "COPYING.txt",
];
/// Files of older releases of transformers, which still reads them for some tokenizers.
pub const SPECIAL_TOKENS_FILE: &str = "special_tokens_map.json";
pub const ADDED_TOKENS_FILE: &str = "added_tokens.json";
/// A longer licence file is not read, and so is of no known licence.
pub const MAX_LICENCE_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    pub runner_version: String,
    /// The model, or every reason found why the runner will not run it.
    pub model: Result<ModelFacts, Vec<String>>,
    /// The kind of each of those reasons, in their order.
    #[serde(default)]
    pub reason_kinds: Vec<ReasonKind>,
    /// `None` if the model is refused.
    #[serde(default)]
    pub outline: Option<Outline>,
    /// The manifest, or why it is absent or unreadable. Only entries need one.
    pub manifest: Result<Manifest, String>,
    /// With `--licences`, each of [`LICENCE_FILES`] that is at the root and not empty.
    pub licences: Vec<LicenceFile>,
}

impl Inspection {
    /// The model, or each reason with its kind.
    pub fn model_or_reasons(&self) -> Result<&ModelFacts, Vec<Reason>> {
        self.model.as_ref().map_err(|texts| {
            let kinds = self
                .reason_kinds
                .iter()
                .copied()
                .chain(std::iter::repeat(ReasonKind::Other));
            let reasons = texts.iter().cloned().zip(kinds);
            reasons.map(|(text, kind)| Reason { kind, text }).collect()
        })
    }
}

/// One reason why the runner will not run a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub kind: ReasonKind,
    /// For people, in the form `FILE: cause`.
    pub text: String,
}

impl Reason {
    pub fn new(kind: ReasonKind, file: &str, cause: impl Display) -> Self {
        Self {
            kind,
            text: format!("{file}: {cause}"),
        }
    }

    /// For a folder that has an adapter in place of a model. `has` says whether a file is there.
    pub fn of_bare_adapter(has: impl Fn(&str) -> bool) -> Option<Self> {
        let has_weights = has("model.safetensors") || has("model.safetensors.index.json");
        let cause = "this is a LoRA adapter that has not been merged, not a whole model";
        (has(ADAPTER_FILE) && !has_weights)
            .then(|| Self::new(ReasonKind::UnmergedLora, ADAPTER_FILE, cause))
    }

    /// For a defect that has no kind of its own.
    pub fn in_file(file: &str, cause: impl Display) -> Self {
        Self::new(ReasonKind::of_file(file), file, cause)
    }
}

/// What a reason is about. Reasons of one kind have the same remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReasonKind {
    /// See [`has_refused_suffix`].
    RefusedFormat,
    /// A symlink, a pipe or a device.
    SpecialFile,
    BadPath,
    /// Too many files, folders or tensors.
    TooManyParts,
    OwnCode,
    Quantised,
    Architecture,
    /// Two files hold the same tensor.
    RepeatedTensor,
    /// There are shards and a single file.
    TwoSaves,
    UnmergedLora,
    /// The tensors' names have the prefix of a training wrapper.
    WrappedNames,

    // Any other defect of one part of the package.
    Manifest,
    Config,
    Tokenizer,
    TokenizerConfig,
    Weights,
    ReadoutHead,
    JointConfig,
    Adapter,

    #[serde(other)]
    Other,
}

impl ReasonKind {
    fn of_file(file: &str) -> Self {
        match file {
            MANIFEST_FILE => Self::Manifest,
            "config.json" => Self::Config,
            "tokenizer.json" => Self::Tokenizer,
            "tokenizer_config.json" | SPECIAL_TOKENS_FILE | ADDED_TOKENS_FILE => {
                Self::TokenizerConfig
            }
            "decision_config.json" | "readout.safetensors" => Self::ReadoutHead,
            "joint_config.json" => Self::JointConfig,
            ADAPTER_FILE => Self::Adapter,
            "model.safetensors.index.json" => Self::Weights,
            _ if file.ends_with(".safetensors") => Self::Weights,
            _ => Self::Other,
        }
    }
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
