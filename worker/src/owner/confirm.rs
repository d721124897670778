//! The owner's decision that a time or a block is right, although the worker has seen a later one.

use anyhow::anyhow;
use jiff::Timestamp;
use reax_rules::owner::{Act, OrderError};
use reax_store::notes::{ConfirmedBlock, ConfirmedTime};
use reax_store::{Access, Journal, Private};

use super::context::OwnerContext;
use super::orders::{GivenOrder, Proposal};
use crate::chain::open_chain;
use crate::config::Config;
use crate::exit;

/// Returns the time that is confirmed.
pub fn confirm_clock(config: &Config) -> anyhow::Result<Timestamp> {
    let now = Timestamp::now();
    let mut journal = Journal::open(&config.store_path(), Access::Private)?;
    journal.commit(Private::set_note("", &ConfirmedTime(now)))?;
    Ok(now)
}

/// `block` must be the present snapshot's, or a little before it, so that a second slip is caught.
pub async fn confirm_block(config: &Config, block: u64) -> anyhow::Result<()> {
    /// A day.
    const MAX_AGE_BLOCKS: u64 = 7200;
    let present = open_chain(&config.chain).snapshot().await?.block;
    if block > present || present - block > MAX_AGE_BLOCKS {
        return Err(exit::refused(anyhow!(
            "the snapshot is of block {present}; correct it first, and then confirm its block"
        )));
    }
    let mut journal = Journal::open(&config.store_path(), Access::Private)?;
    Ok(journal.commit(Private::set_note("", &ConfirmedBlock(block)))?)
}

/// Confirms the first change of the engine track that waits for it.
pub fn confirm_rulebook(config: Config, reason: &str) -> anyhow::Result<GivenOrder> {
    let mut context = OwnerContext::open(config)?;
    let rulebook = &context.config.rulebook;
    let waiting = rulebook.unconfirmed(&context.state.engine, context.now);
    let track = waiting.ok_or_else(|| exit::refused(OrderError::NothingToConfirm))?;
    let act = Act::ConfirmRulebook(track.confirmation());
    Proposal::new(&mut context, act, reason)?.give(&mut context, false)
}
