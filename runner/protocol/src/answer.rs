//! `reax-runner answer`: one [`crate::Prompt`] per line in, one [`Reply`] per line out.
//!
//! These runs hold sealed prompts, so no type here may gain a string field.

use serde::{Deserialize, Serialize};

/// The longest prompt line that the runner reads. A longer one fails that question as too long.
pub const MAX_PROMPT_LINE_BYTES: usize = 1 << 20;
/// The longest reply line that the worker reads.
pub const MAX_REPLY_LINE_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Reply {
    /// Prompts' worth of work done so far. A wave's answers all come at its end, so this is
    /// what shows that a run is moving. Sent at most once per whole prompt.
    Progress { prompts: usize },
    /// The logits of the option letters of the prompt on line `index`, counted from 0.
    Answer { index: usize, logits: Vec<f32> },
    /// That prompt has no answer; the others are unaffected.
    Failed { index: usize, code: QuestionFailure },
    /// The run ends without its remaining answers.
    Aborted { code: Abort },
    /// Every prompt has had its `Answer` or `Failed`.
    Done(Summary),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum QuestionFailure {
    #[error("the prompt is over the token limit")]
    TooLong,
    #[error("the question does not have 2 to 26 options")]
    OptionCount,
    #[error("the model's tokenizer cannot encode the prompt")]
    Untokenizable,
    #[error("a logit is not finite")]
    NonFinite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Abort {
    #[error("the model cannot be loaded")]
    BadModel,
    #[error("the runner cannot read its input")]
    BadInput,
    #[error("the runner cannot read the model's files")]
    Io,
    #[error("the device is missing, full or faulty")]
    Device,
    #[error("the model needs more memory than the GPU has; a larger card or the CPU may run it")]
    TooLarge,
    #[error("the sandbox cannot be set up")]
    Confinement,
    #[error("the computation failed")]
    Compute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Summary {
    pub device: DeviceKind,
    pub dtype: Dtype,
    /// Tokens of all answered prompts, each counted whole.
    pub prompt_tokens: u64,
    /// Tokens that went through the layers, shared prefixes counted once.
    pub computed_tokens: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceKind {
    #[default]
    Cpu,
    Cuda,
}

impl DeviceKind {
    /// The value of the runner's `--device` flag.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
        }
    }
}

impl std::str::FromStr for DeviceKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        [Self::Cpu, Self::Cuda]
            .into_iter()
            .find(|device| device.as_str() == text)
            .ok_or_else(|| "expected cpu or cuda".into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dtype {
    F32,
    Bf16,
}
