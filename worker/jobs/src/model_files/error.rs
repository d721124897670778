//! Why a model's files cannot be had.

use std::path::PathBuf;

use indicatif::HumanBytes;
use reax_rules::model::admission::Finding;

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("{}", Finding::problems(.0).join("; "))]
    Refused(Vec<Finding>),
    #[error("the repo or its revision is private, gated or missing")]
    Unreachable,
    #[error("the repo has no such revision")]
    RevisionMissing,
    #[error("the Hub failed")]
    Hub(#[source] hf_hub::HFError),
    #[error("the Hub timed out")]
    TimedOut,
    #[error("the Hub sent only {received} bytes of {path:?}, which it lists at {listed}")]
    Short {
        path: String,
        listed: u64,
        received: u64,
    },
    #[error("the Hub sent too much of {path:?}, which it lists at {listed} bytes")]
    Long { path: String, listed: u64 },
    #[error("{0:?} does not have the hash that the Hub lists")]
    Hash(String),
    #[error("the models in use leave too little of models.cache_gib; raise it by {0}")]
    OverBudget(HumanBytes),
    #[error("the cache's disk is too full; free {0}")]
    DiskFull(HumanBytes),
    #[error("another command is fetching it")]
    Busy,
    #[error("{} is not part of it; remove that", .0.display())]
    Stray(PathBuf),
    #[error("cannot use the model folder or cache")]
    Io(#[from] std::io::Error),
}

impl FetchError {
    pub fn refused(problem: impl Into<String>, remedy: &str) -> Self {
        Self::Refused(vec![Finding::new(problem, remedy)])
    }

    /// What the repo's owner must fix; otherwise the error is not the repo's.
    pub fn into_findings(self) -> Result<Vec<Finding>, Self> {
        let remedy = match self {
            Self::Refused(findings) => return Ok(findings),
            Self::Unreachable => "check its name, make it public, and turn off access requests",
            Self::RevisionMissing => "push the commit, and give its full hash",
            _ => return Err(self),
        };
        Ok(vec![Finding::new(self.to_string(), remedy)])
    }
}
