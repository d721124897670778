//! What is wrong with a package, and what its miner can do about it.

use reax_protocol::inspect::{Reason, ReasonKind};
use serde::Serialize;

use super::not_a_model::NotAModel;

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

    pub(super) fn of_reason(reason: Reason) -> Self {
        Self::new(reason.text, remedy(reason.kind))
    }

    /// The problems without their remedies, which would crowd a published reason.
    pub fn problems(findings: &[Self]) -> Vec<String> {
        findings
            .iter()
            .map(|finding| finding.problem.clone())
            .collect()
    }
}

fn remedy(kind: ReasonKind) -> &'static str {
    use ReasonKind::*;
    match kind {
        RefusedFormat => "delete it from the repo; weights must be safetensors",
        SpecialFile => "put the file itself in its place",
        BadPath => "rename it or delete it",
        TooManyParts => "delete what the model does not need, or save it in fewer shards",
        OwnCode => "delete auto_map from config.json; the model must run as a stock architecture",
        Quantised => "save the weights as BF16, F16 or F32, and delete quantization_config",
        Architecture => {
            "use Qwen3, Qwen3.5, Gemma 3, Gemma 4 or Llama; see docs/model-miner/package.md"
        }
        RepeatedTensor => "keep one save of the model, and delete the other safetensors files",
        TwoSaves => "keep only the newer save: the shards with their index, or the single file",
        UnmergedLora => {
            "merge it into its base with PEFT's merge_and_unload(), then call save_pretrained on \
             the merged model and on its tokenizer"
        }
        WrappedNames => {
            "unwrap the model before you save it, or rename the tensors; for PEFT, call \
             merge_and_unload().save_pretrained(DIR)"
        }
        Manifest => {
            "write it as a JSON object with the strings schema, category, hotkey, base_model and \
             licence"
        }
        Config => {
            "use the config.json that save_pretrained writes for these weights, or correct it"
        }
        Tokenizer => "copy it unchanged from your base; tokenizer.model is not read",
        TokenizerConfig => "copy it unchanged from your base",
        Weights => "save the whole model again with save_pretrained, as BF16, F16 or F32",
        ReadoutHead => "follow \"Readout-head packages\" in docs/model-miner/package.md",
        JointConfig => "delete it; it is not used",
        Adapter => "merge the adapter into the weights, and delete the adapter's files",
        Other => "fix the findings above, and check again",
    }
}
