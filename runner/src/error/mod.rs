//! Why a model cannot be opened or run, and whether the model or the host is the cause.

mod cuda;

use std::fmt::Display;
use std::io;

use reax_protocol::answer::Abort;
use reax_protocol::inspect::{Reason, ReasonKind};

pub use cuda::CudaError;

pub type Result<T, E = RunError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// The files are at fault.
    #[error("{}", lines(.0))]
    Refused(Vec<Reason>),
    /// The host is at fault.
    #[error("cannot read {file}: {cause}")]
    Io { file: String, cause: io::Error },
}

fn lines(reasons: &[Reason]) -> String {
    let texts: Vec<_> = reasons.iter().map(|reason| reason.text.as_str()).collect();
    texts.join("\n")
}

impl ModelError {
    pub(crate) fn refused(file: &str, cause: impl Display) -> Self {
        Self::Refused(vec![Reason::in_file(file, cause)])
    }

    pub(crate) fn refused_as(kind: ReasonKind, file: &str, cause: impl Display) -> Self {
        Self::Refused(vec![Reason::new(kind, file, cause)])
    }

    pub(crate) fn io(file: impl Display, cause: io::Error) -> Self {
        Self::Io {
            file: file.to_string(),
            cause,
        }
    }
}

/// Gathers refusals, so that a miner learns of them all at once. A host fault ends the search.
#[derive(Default)]
pub(crate) struct Findings(Vec<Reason>);

impl Findings {
    pub fn add(&mut self, file: &str, cause: impl Display) {
        self.0.push(Reason::in_file(file, cause));
    }

    pub fn add_as(&mut self, kind: ReasonKind, file: &str, cause: impl Display) {
        self.0.push(Reason::new(kind, file, cause));
    }

    /// The value, or `None` after noting why it was refused.
    pub fn note<T>(&mut self, result: Result<T, ModelError>) -> Result<Option<T>, ModelError> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(ModelError::Refused(reasons)) => {
                self.0.extend(reasons);
                Ok(None)
            }
            Err(host_fault) => Err(host_fault),
        }
    }

    /// The value, if there is one and nothing was found.
    pub fn conclude<T>(self, value: Option<T>) -> Result<T, ModelError> {
        value
            .filter(|_| self.0.is_empty())
            .ok_or(ModelError::Refused(self.0))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Cuda(#[from] CudaError),
    #[error("the self-check of {op} fails: {cause}")]
    SelfCheckFailed {
        op: &'static str,
        cause: Box<RunError>,
    },
    /// A wrong value may be what an earlier op left in the card's memory.
    #[error("the self-check of {op} gives {difference}")]
    SelfCheckDiffers {
        op: &'static str,
        difference: String,
    },
    #[error("an op was given a matrix of another backend")]
    OtherBackend,
    #[error("the computation failed: {0}")]
    Compute(#[from] candle_core::Error),
    #[error("an input line is not a prompt")]
    BadInput,
    #[error("cannot read prompts or write replies: {0}")]
    Pipe(#[from] io::Error),
}

impl RunError {
    /// All that may leave the sandbox once a prompt has been read.
    pub fn code(&self) -> Abort {
        match self {
            Self::Model(ModelError::Refused(_)) => Abort::BadModel,
            Self::Model(ModelError::Io { .. }) | Self::Pipe(_) => Abort::Io,
            Self::Cuda(CudaError::TooLarge { .. }) => Abort::TooLarge,
            Self::SelfCheckFailed { cause, .. } if cause.code() == Abort::TooLarge => {
                Abort::TooLarge
            }
            Self::Cuda(cause) if cause.may_come_from_model() => Abort::Compute,
            Self::Cuda(_) | Self::SelfCheckFailed { .. } | Self::SelfCheckDiffers { .. } => {
                Abort::Device
            }
            Self::Compute(_) | Self::OtherBackend => Abort::Compute,
            Self::BadInput => Abort::BadInput,
        }
    }
}
