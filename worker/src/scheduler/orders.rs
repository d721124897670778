//! Carries out the orders that the owner's commands have left in the store.

use jiff::Timestamp;
use reax_rules::owner::{Order, OrderError};
use reax_rules::{Outcome, State};
use reax_store::{Journal, OrderId, Private, Store, StoreError};

use super::blocked::Cause;
use super::context::Context;
use super::decisions::commit_outcome;
use super::engine_markers::retire_findings;
use crate::config::Config;

/// The orders that can be carried out now. None overtakes a waiting one on the same entry.
pub fn due_orders(store: &Store, state: &State) -> Result<Vec<(OrderId, Order)>, StoreError> {
    let mut orders = store.waiting_orders()?;
    let mut blocked = Vec::new();
    orders.retain(|(_, order)| {
        let waits = order.must_wait(state)
            || order
                .subject()
                .is_some_and(|subject| blocked.contains(&subject));
        blocked.extend(order.subject().filter(|_| waits));
        !waits
    });
    Ok(orders)
}

pub fn carry_out_orders(context: &Context) -> Result<(), Cause> {
    for why in take_in_orders(
        &mut context.journal(),
        &context.config(),
        context.clock.now(),
    )? {
        tracing::warn!("an order of the owner's is refused: {why}");
    }
    Ok(())
}

/// Each order is answered in the transaction that holds its events, so it acts exactly once. Gives
/// the reason of each that was refused.
pub fn take_in_orders(
    journal: &mut Journal,
    config: &Config,
    now: Timestamp,
) -> Result<Vec<OrderError>, Cause> {
    // Under a clock that is behind, an order would seem older than what it decides.
    let now = now.max(journal.log()?.latest_time());
    let block = journal.store().highest_block()?;
    let mut refusals = Vec::new();
    for (id, order) in due_orders(journal.store(), journal.state())? {
        if let Err(why) = order.events(journal.state(), config.rulebook.at(now), now, block) {
            journal.commit(Private::OrderRefused(id, &why.to_string()))?;
            refusals.push(why);
            continue;
        }
        retire_findings(config, journal.state(), &order)?;
        commit_outcome(
            journal,
            config,
            &Outcome::Order { order, block },
            now,
            Private::OrderCarriedOut(id),
        )?;
    }
    Ok(refusals)
}
