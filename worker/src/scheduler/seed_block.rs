//! Waits for a block that the log has named.

use std::time::Duration;

use super::blocked::Cause;
use super::context::Context;
use crate::chain::BlockHash;

const POLL: Duration = Duration::from_secs(2);
/// After this many polls the task is blocked, and the next cycle waits for the same block.
const POLLS: usize = 90;

pub async fn await_block(context: &Context, block: u64) -> Result<BlockHash, Cause> {
    for _ in 0..POLLS {
        if let Some(hash) = context.chain.finalised_hash(block).await? {
            return Ok(hash);
        }
        context.machine.executor.sleep(POLL).await;
    }
    Err(Cause::NoBlock(block))
}
