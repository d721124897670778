//! Commitments from a file.

use std::path::PathBuf;

use futures_util::future::BoxFuture;
use reax_common::files;
use reax_rules::SeedBlock;

use super::error::ChainError;
use super::snapshot::{BlockHash, Snapshot};
use super::source::Chain;

pub const EMPTY_SNAPSHOT: &str = r#"{
  "block": 0,
  "block_hash": "0x0000000000000000000000000000000000000000000000000000000000000000",
  "commitments": []
}
"#;

const MAX_SNAPSHOT_BYTES: usize = 16 << 20;

/// A JSON file that something else keeps current.
pub struct SnapshotFile(pub PathBuf);

impl Chain for SnapshotFile {
    /// The current block, because the file may never get a later one.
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
