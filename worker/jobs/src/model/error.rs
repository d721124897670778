//! How a run of the runner can fail.

use reax_protocol::answer::Abort;
use reax_rules::Fault;

use crate::model_files::FetchError;
use crate::sandbox::{Ending, Finished, SandboxError};

/// `inspect`'s exit code when the host does not let it read the folder.
const UNREADABLE_FOLDER: Ending = Ending::Exited(3);

/// Why one model has no answers.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error("its files are not the ones that were admitted; if they are not cached, restore them")]
    Changed,
}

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

    /// Whose fault it is, given that the control runs.
    pub fn fault(&self) -> Fault {
        match (self.abort(), self) {
            (Some(Abort::BadModel), _) => Fault::Miner,
            // The control is small, so it also fits a card that another program has partly
            // filled. A model that is too large by itself aborts with `TooLarge`.
            (Some(Abort::Device), _) => Fault::Host,
            (_, Self::EndedSaying(end)) if end.ending == UNREADABLE_FOLDER => Fault::Host,
            // A crash, a timeout or a full memory may be our runner's doing or our limits'.
            _ => Fault::Unknown,
        }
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
