//! The findings that show a commitment not to be of a model at all.

use serde::{Deserialize, Serialize};

use crate::common::Code;

/// Such a commitment costs its coldkey keep-alives. The names are in the signed log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NotAModel {
    NoWeights,
    /// The revision is a branch's name, which can be moved.
    OtherRevision,
    SameAsBase,
}

impl NotAModel {
    pub const fn problem(self) -> &'static str {
        match self {
            Self::NoWeights => "no safetensors weights listed",
            Self::OtherRevision => "hub revision does not match the committed revision",
            Self::SameAsBase => "weights are identical to the declared base model",
        }
    }

    pub(super) fn remedy(self) -> &'static str {
        match self {
            Self::NoWeights => "upload the weights as safetensors, at the root",
            Self::OtherRevision => "give a commit's hash, not a branch",
            Self::SameAsBase => "upload your trained weights, not the base's",
        }
    }

    pub(crate) fn code(self) -> Code {
        match self {
            Self::NoWeights => Code::NoWeights,
            Self::OtherRevision => Code::OtherRevision,
            Self::SameAsBase => Code::SameAsBase,
        }
    }
}
