//! What a check can find.

use reax_common::text::error_chain;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// The config has no need of it, or it cannot be looked at now.
    Skipped,
    Warning,
    Failed,
}

/// Any result of a check other than success.
pub struct CheckProblem {
    pub status: Status,
    pub detail: String,
    pub remedy: Option<String>,
}

/// `Ok` describes what the check found to be in order.
pub type Finding = Result<String, CheckProblem>;

pub fn failed(detail: impl Into<String>, remedy: impl Into<String>) -> CheckProblem {
    CheckProblem {
        status: Status::Failed,
        detail: detail.into(),
        remedy: Some(remedy.into()),
    }
}

pub fn warning(detail: impl Into<String>, remedy: impl Into<String>) -> CheckProblem {
    CheckProblem {
        status: Status::Warning,
        ..failed(detail, remedy)
    }
}

pub fn skipped(detail: &str) -> CheckProblem {
    CheckProblem {
        status: Status::Skipped,
        detail: detail.into(),
        remedy: None,
    }
}

pub trait OrRemedy<T> {
    fn or_remedy(self, remedy: &str) -> Result<T, CheckProblem>;
}

impl<T, E: Into<anyhow::Error>> OrRemedy<T> for Result<T, E> {
    fn or_remedy(self, remedy: &str) -> Result<T, CheckProblem> {
        self.map_err(|error| failed(error_chain(&*error.into()), remedy))
    }
}

pub const CUDA_REMEDY: &str = "see that `nvidia-smi` works and the card is free, and that \
    CUDA's libraries and the container toolkit are installed as docs/owner/install.md says";
