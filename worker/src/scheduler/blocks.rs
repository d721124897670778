//! Decides what a snapshot means whose block is below the highest: it is old, or that one was mistyped.

use reax_rules::{Metagraph, Outcome, Slip, model};
use reax_store::notes::{BlockLeap, ConfirmedBlock};
use reax_store::{Private, StoreError};

use super::blocked::Cause;
use super::context::Context;
use crate::chain::Snapshot;

/// A week. A longer step between two snapshots may be a mistyped number.
const LEAP_BLOCKS: u64 = 50_400;
/// An hour. Two nodes that are in sync differ by less.
const LAG_BLOCKS: u64 = 300;

/// Refuses an old snapshot, since the commitments that it lacks would all be withdrawn. Otherwise it
/// corrects what a block number that was too high has left behind.
pub fn check_block(context: &Context, snapshot: &Snapshot, chain: &Metagraph) -> Result<(), Cause> {
    let block = snapshot.block;
    let highest = context.store().highest_block()?;
    if block < highest && !is_correction(context, snapshot, chain, highest)? {
        return Err(Cause::StaleSnapshot { block, highest });
    }
    if block.saturating_sub(highest) > LEAP_BLOCKS {
        let leap = BlockLeap {
            from: highest,
            to: block,
        };
        context.commit(Private::set_note("", &leap))?;
    }
    if block < highest {
        give_up_unseedable_draw(context, block)?;
    }
    let chain = chain.clone();
    context.commit_outcome(&Outcome::Slip(Slip::Blocks { chain, highest }))?;
    let mut journal = context.journal();
    if block < highest {
        journal.commit(Private::remove_note::<BlockLeap>(""))?;
    }
    if journal.store().note::<ConfirmedBlock>("")?.is_some() {
        journal.commit(Private::remove_note::<ConfirmedBlock>(""))?;
    }
    Ok(journal.commit(Private::BlockSeen(block))?)
}

/// Whether the snapshot is current, although its block is below the highest.
fn is_correction(
    context: &Context,
    snapshot: &Snapshot,
    chain: &Metagraph,
    highest: u64,
) -> Result<bool, StoreError> {
    let block = snapshot.block;
    let store = context.store();
    let is_fresh = highest - block > LAG_BLOCKS
        && snapshot.confirms(context.clock.unskipped(), &context.config().chain);
    let undoes_leap = store.note("")?.is_some_and(|BlockLeap { from, to }| {
        from <= block && to.saturating_sub(block) > LEAP_BLOCKS
    });
    let loses_nothing = context.journal().log()?.logged_neurons().are_kept_by(chain);
    let confirmed = store.note("")?;
    let is_confirmed = confirmed.is_some_and(|ConfirmedBlock(confirmed)| confirmed <= block);
    Ok(is_fresh || (undoes_leap && loses_nothing) || is_confirmed)
}

/// A draw that waits for a mistyped block would wait for years.
fn give_up_unseedable_draw(context: &Context, block: u64) -> Result<(), StoreError> {
    let store = context.store();
    let open_draw = context.state().model.open_draw.clone();
    if let Some(open) = open_draw
        && store.draw(open.number)?.is_none()
        && store.announcement(open.number)?.seed_block > block.saturating_add(LAG_BLOCKS)
    {
        context.commit_outcome(&Outcome::Model(model::Outcome::DrawLost))?;
    }
    Ok(())
}
