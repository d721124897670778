//! What is wrong with a package, and what its miner can do about it.

use serde::Serialize;

use super::not_a_model::NotAModel;

/// The first row whose words occur in one of the runner's reasons gives its remedy.
const REMEDIES: [(&str, &str); 17] = [
    (
        "files are not allowed",
        "delete it from the repo; weights must be safetensors",
    ),
    (
        "symlinks and special files",
        "put the file itself in its place",
    ),
    ("the path is", "rename it or delete it"),
    (
        "the model has over",
        "delete what the model does not need, or save it in fewer shards",
    ),
    (
        "reax-specialist.json:",
        "write it as a JSON object with the strings schema, category, hotkey, base_model and licence",
    ),
    (
        "auto_map",
        "delete auto_map from config.json; the model must run as a stock architecture",
    ),
    (
        "quantization_config",
        "save the weights as BF16, F16 or F32, and delete quantization_config",
    ),
    (
        "adapters are not",
        "merge the adapter into the weights, and delete the adapter's files",
    ),
    (
        "config.json: architecture",
        "use Qwen3, Qwen3.5, Gemma 3, Gemma 4 or Llama; see docs/model-miner/package.md",
    ),
    (
        "decision_config.json:",
        "follow \"Readout-head packages\" in docs/model-miner/package.md",
    ),
    ("joint_config.json:", "delete it; it is not used"),
    (
        "readout",
        "follow \"Readout-head packages\" in docs/model-miner/package.md",
    ),
    ("tokenizer_config.json:", "copy it unchanged from your base"),
    (
        "tokenizer.json:",
        "copy it unchanged from your base; tokenizer.model is not read",
    ),
    (
        "config.json:",
        "use the config.json that save_pretrained writes for these weights",
    ),
    (
        "is also in",
        "delete the safetensors files that the model does not use",
    ),
    (
        ".safetensors",
        "save the whole model again with save_pretrained, as BF16, F16 or F32",
    ),
];

/// `problem` may quote a miner's text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub problem: String,
    pub remedy: String,
    /// Set if this finding shows that the commitment is not of a model at all.
    #[serde(skip)]
    pub cause: Option<NotAModel>,
}

impl Finding {
    pub fn new(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            problem: problem.into(),
            remedy: remedy.into(),
            cause: None,
        }
    }

    pub fn not_a_model(cause: NotAModel) -> Self {
        Self {
            cause: Some(cause),
            ..Self::new(cause.problem(), cause.remedy())
        }
    }

    /// From a reason in the runner's form, `FILE: cause`.
    pub(super) fn in_file(reason: impl Into<String>) -> Self {
        let problem = reason.into();
        let known = REMEDIES.iter().find(|(words, _)| problem.contains(words));
        Self::new(
            problem,
            known.map_or("fix the findings above, and check again", |row| row.1),
        )
    }

    /// The problems without their remedies, which would crowd a published reason.
    pub fn problems(findings: &[Self]) -> Vec<String> {
        findings
            .iter()
            .map(|finding| finding.problem.clone())
            .collect()
    }
}
