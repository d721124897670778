//! How a run of the runner can fail.

use reax_protocol::answer::Abort;

use crate::sandbox::{Ending, Finished, SandboxError};

/// None of these can hold any part of a private prompt.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error(transparent)]
    Aborted(Abort),
    #[error(transparent)]
    Ended(Ending),
    #[error("{}: {:?}", .0.ending, .0.stderr)]
    EndedSaying(Finished),
    /// The text is the stderr of a run on public prompts.
    #[error("{0}: {1:?}")]
    AbortedSaying(Abort, String),
    #[error("the GPU cannot be opened")]
    NoCard(#[source] Box<RunError>),
    #[error("the sandbox was given the card {given:?} in place of {pinned:?}")]
    OtherCard { given: String, pinned: String },
}

impl RunError {
    pub fn abort(&self) -> Option<Abort> {
        match self {
            Self::Aborted(code) | Self::AbortedSaying(code, _) => Some(*code),
            _ => None,
        }
    }

    pub fn is_device_failure(&self) -> bool {
        self.abort() == Some(Abort::Device)
    }

    /// Whether it arose without any model.
    pub fn stops_every_run(&self) -> bool {
        matches!(
            self,
            Self::Sandbox(_) | Self::NoCard(_) | Self::OtherCard { .. }
        )
    }

    pub fn saying(self, stderr: String) -> Self {
        match self {
            _ if stderr.is_empty() => self,
            Self::Aborted(code) => Self::AbortedSaying(code, stderr),
            Self::Ended(ending) => Self::EndedSaying(Finished { ending, stderr }),
            other => other,
        }
    }
}
