//! Where commitments come from: one whole snapshot at one block, from a node or from a file.

mod node;
mod rpc;
mod snapshot;
mod storage;

use std::num::NonZeroU32;
use std::path::PathBuf;

use futures_util::future::BoxFuture;
use reax_rules::audit::SeedBlock;
use serde::Deserialize;

use crate::common::files;
use node::NodeError;
use rpc::Endpoint;

pub use node::snapshot_from;
pub use snapshot::{BlockHash, Row, Snapshot};
pub use storage::Written;

pub const EMPTY_SNAPSHOT: &str = r#"{
  "block": 0,
  "block_hash": "0x0000000000000000000000000000000000000000000000000000000000000000",
  "commitments": []
}
"#;
const MAX_SNAPSHOT_BYTES: usize = 16 << 20;
const FINNEY_GENESIS: &str = "0x2f0555cc76fc2840a25a6ea3b9637146806f1f44b090c175ffde2a7e5ab36c03";

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChainSettings {
    /// Read only if there is no endpoint.
    pub snapshot: PathBuf,
    /// Subtensor nodes, tried in this order.
    pub endpoints: Vec<Endpoint>,
    pub netuid: u16,
    pub genesis_hash: BlockHash,
    /// For one whole read from one node.
    pub timeout_s: NonZeroU32,
    /// How old a node's finalised block may be.
    pub max_lag_s: u32,
}

impl Default for ChainSettings {
    fn default() -> Self {
        Self {
            snapshot: "commitments.json".into(),
            endpoints: Vec::new(),
            netuid: 92,
            genesis_hash: FINNEY_GENESIS.to_owned().try_into().expect("it is a hash"),
            timeout_s: const { NonZeroU32::new(60).unwrap() },
            max_lag_s: 600,
        }
    }
}

impl ChainSettings {
    pub fn paths(&mut self) -> Vec<&mut PathBuf> {
        vec![&mut self.snapshot]
    }

    /// It contacts nothing until it is read.
    pub fn open(&self) -> Box<dyn Chain> {
        if self.endpoints.is_empty() {
            Box::new(SnapshotFile(self.snapshot.clone()))
        } else {
            Box::new(node::Nodes(self.clone()))
        }
    }
}

/// A source of commitments. A read is whole or it fails, because a missing row is a withdrawal.
pub trait Chain {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, ChainError>>;

    /// The block that is to seed a draw which is logged now.
    fn seed_block(&self) -> BoxFuture<'_, Result<SeedBlock, ChainError>>;

    /// `None` until that block is finalised.
    fn finalised_hash(&self, block: u64) -> BoxFuture<'_, Result<Option<BlockHash>, ChainError>>;
}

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
    /// The newest of any node that was refused only for how far it is from this machine's clock.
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

/// A JSON file that something else keeps current.
pub struct SnapshotFile(pub PathBuf);

impl Chain for SnapshotFile {
    /// Nothing says that the file will ever get a later block.
    fn seed_block(&self) -> BoxFuture<'_, Result<SeedBlock, ChainError>> {
        Box::pin(async { Ok(SeedBlock::Known(self.snapshot().await?.block)) })
    }

    fn finalised_hash(&self, _: u64) -> BoxFuture<'_, Result<Option<BlockHash>, ChainError>> {
        Box::pin(async { Ok(Some(self.snapshot().await?.block_hash)) })
    }

    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, ChainError>> {
        Box::pin(async {
            let path = || self.0.clone();
            let text = files::read_text(&self.0, MAX_SNAPSHOT_BYTES).map_err(|source| {
                ChainError::Read {
                    path: path(),
                    source,
                }
            })?;
            let snapshot: Snapshot =
                serde_json::from_str(&text).map_err(|source| ChainError::Parse {
                    path: path(),
                    source,
                })?;
            match snapshot.repeated_uid() {
                Some(uid) => Err(ChainError::Repeated { path: path(), uid }),
                None => Ok(snapshot),
            }
        })
    }
}
