//! Why a model's files cannot be had.

use std::path::PathBuf;

use indicatif::HumanBytes;
use reax_rules::Repo;
use reax_rules::model::admission::Finding;

use crate::rate_limit::RateLimited;

#[derive(Debug, thiserror::Error)]
pub enum HubError {
    #[error(transparent)]
    Request(reqwest::Error),
    #[error("it answered HTTP {0}")]
    Status(u16),
    #[error("its reply is over the limit for such a reply")]
    TooLong,
    #[error("its reply is malformed")]
    Malformed,
}

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("{}", Finding::problems(.0).join("; "))]
    Refused(Vec<Finding>),
    #[error("the repo or its revision is private, gated or missing")]
    Unreachable,
    #[error("the repo has no such revision")]
    RevisionMissing,
    #[error("the Hub failed")]
    Hub(#[from] HubError),
    #[error(
        "the Hub failed{}, also for the control repo {control} (models.hub_control)",
        .repos_own.as_ref().map_or(String::new(), |own| format!(" ({own})"))
    )]
    HubDown {
        control: Repo,
        /// What had gone wrong with the repo that was asked for.
        repos_own: Option<Box<str>>,
        source: Box<FetchError>,
    },
    #[error("the Hub makes us wait")]
    RateLimited(#[from] RateLimited),
    #[error(
        "the link to the Hub is too slow for models.download_s; the next try goes on from here"
    )]
    SlowLink,
    #[error(
        "the Hub's address must start with http:// or https:// (models.hub_endpoint, HF_ENDPOINT)"
    )]
    BadEndpoint,
    #[error("cannot make an HTTP client")]
    NoClient(#[source] reqwest::Error),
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

impl From<reqwest::Error> for FetchError {
    fn from(error: reqwest::Error) -> Self {
        // The URL may hold a signature.
        HubError::Request(error.without_url()).into()
    }
}

impl FetchError {
    /// Whether the Hub says that the repo or its revision cannot be had.
    pub(super) fn is_denial(&self) -> bool {
        matches!(self, Self::Unreachable | Self::RevisionMissing)
    }

    /// Whether a reply was missing, late or wrong.
    pub(super) fn is_bad_reply(&self) -> bool {
        matches!(
            self,
            Self::Hub(_) | Self::TimedOut | Self::Short { .. } | Self::Long { .. } | Self::Hash(_)
        )
    }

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
