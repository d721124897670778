//! What every source of commitments gives.

use futures_util::future::BoxFuture;
use reax_rules::SeedBlock;

use super::error::ChainError;
use super::snapshot::{BlockHash, Snapshot};

/// A source of commitments. A read is whole or it fails, because a missing row is a withdrawal.
pub trait Chain {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, ChainError>>;

    /// The block that is to seed a draw which is logged now.
    fn seed_block(&self) -> BoxFuture<'_, Result<SeedBlock, ChainError>>;

    /// `None` until that block is finalised.
    fn finalised_hash(&self, block: u64) -> BoxFuture<'_, Result<Option<BlockHash>, ChainError>>;
}
