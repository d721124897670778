//! Why no snapshot of the chain can be had.

use std::path::PathBuf;

use jiff::Timestamp;
use reax_jobs::rate_limit::RateLimited;
use tokio_tungstenite::tungstenite;

use super::endpoint::Endpoint;
use super::snapshot::BlockHash;

#[derive(Debug, thiserror::Error)]
pub enum ChainError {
    #[error("cannot read the snapshot {path}")]
    Read {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error("the snapshot {path} is malformed")]
    Parse {
        path: PathBuf,
        source: serde_json::Error,
    },
    #[error("the snapshot {path} repeats the UID or the hotkey of UID {uid}")]
    Repeated { path: PathBuf, uid: u16 },
    #[error("no node gave a whole snapshot: {}", each_failure(.0))]
    Nodes(Vec<(Endpoint, NodeError)>),
}

impl ChainError {
    /// The newest block time among the nodes that were refused only because their time is too far
    /// from this machine's clock.
    pub fn block_time(&self) -> Option<jiff::Timestamp> {
        let Self::Nodes(failures) = self else {
            return None;
        };
        let time = |(_, error): &(_, NodeError)| match error {
            NodeError::Lags { time, .. } | NodeError::Ahead { time, .. } => Some(*time),
            _ => None,
        };
        failures.iter().filter_map(time).max()
    }
}

fn each_failure(failures: &[(Endpoint, NodeError)]) -> String {
    let lines = failures
        .iter()
        .map(|(endpoint, error)| format!("{endpoint}: {error}"));
    lines.collect::<Vec<_>>().join("; ")
}

pub const MAX_UIDS: u16 = 4096;

#[derive(Debug, thiserror::Error)]
pub enum NodeError {
    #[error("the connection failed: {0}")]
    Socket(Box<tungstenite::Error>),
    #[error("it closed the connection")]
    Closed,
    #[error("it took over {0} s (chain.timeout_s)")]
    TimedOut(u32),
    #[error(transparent)]
    RateLimited(#[from] RateLimited),
    #[error("its reply to {method} cannot be used: {cause}")]
    Reply { method: &'static str, cause: String },
    #[error("it serves another chain, whose genesis is {} (chain.genesis_hash)", .0.as_str())]
    OtherChain(BlockHash),
    #[error("it lags: its finalised block {block} dates from {time:.0} (chain.max_lag_s)")]
    Lags { block: u64, time: Timestamp },
    #[error("this machine's clock is slow: the finalised block {block} dates from {time:.0}")]
    Ahead { block: u64, time: Timestamp },
    #[error("subnet {0} has no UIDs, or over {MAX_UIDS} (chain.netuid)")]
    NoSubnet(u16),
    #[error("it has no value for {0}")]
    Absent(&'static str),
    #[error("its value for {0} does not have the known layout")]
    Layout(&'static str),
    #[error("the hotkey of UID {0} has another UID too")]
    Repeated(u16),
    #[error("no hotkey has a commitment: the subnet is new, or the chain's storage has moved")]
    NoCommitments,
}

impl From<tungstenite::Error> for NodeError {
    fn from(error: tungstenite::Error) -> Self {
        Self::Socket(error.into())
    }
}
