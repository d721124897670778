//! Delivers an owner's order to the worker, or carries it out if no worker is running.

use std::time::{Duration, Instant};

use anyhow::anyhow;
use jiff::Timestamp;
use reax_common::text::sanitize;
use reax_rules::owner::{Act, Order, Subject};
use reax_store::{Access, Journal, Private};

use super::context::OwnerContext;
use super::places::{Place, approved_places, changes_of_approval, changes_of_place, places};
use crate::config::paths::{self, PathsError};
use crate::exit;
use crate::publish::apply_holds;
use crate::scheduler::{announce_rulebook, note_time, take_in_orders};

const WAIT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    DryRun,
    Recorded,
    /// The worker has not taken it yet, as when it must wait for the open draw.
    Queued,
}

pub struct GivenOrder {
    pub delivery: Delivery,
    /// A message for each effect of the order.
    pub effects: Vec<String>,
}

/// An order that has been previewed, and not given yet.
pub struct Proposal {
    order: Order,
    pub effects: Vec<String>,
    /// Whether it takes a title or a paid place from an entry.
    pub ends_a_title: bool,
}

impl Proposal {
    pub fn new(context: &mut OwnerContext, act: Act, reason: &str) -> anyhow::Result<Self> {
        let order = Order {
            act,
            reason: sanitize(reason.trim()),
        };
        let before = places(context);
        let was_paid = approved_places(context);
        let mut effects = context.preview(&order)?;
        let after = places(context);
        effects.extend(changes_of_place(context, &before, &after));
        effects.extend(changes_of_approval(context, &was_paid, &after));
        let is_lower = |(subject, place): (&Subject, &Place)| after.get(subject) < Some(place);
        Ok(Self {
            order,
            effects,
            ends_a_title: before.iter().any(is_lower),
        })
    }

    pub fn give(self, context: &mut OwnerContext, is_dry_run: bool) -> anyhow::Result<GivenOrder> {
        let delivery = if is_dry_run {
            Delivery::DryRun
        } else {
            deliver(context, &self.order)?
        };
        if delivery == Delivery::Recorded {
            let applied = apply_holds(&context.config, &context.store().state()?);
            applied.map_err(|why| exit::host_fault(why).context("the order is recorded"))?;
        }
        Ok(GivenOrder {
            delivery,
            effects: self.effects,
        })
    }
}

fn deliver(context: &mut OwnerContext, order: &Order) -> anyhow::Result<Delivery> {
    let config = &mut context.config.clone();
    let lock = match paths::lock_worker(config) {
        Err(PathsError::Locked(_)) => None,
        lock => Some(lock?),
    };
    let signer = paths::read_signer(config)?;
    // Opened first, so that a store which refuses the key is left without the order.
    let signing = lock
        .as_ref()
        .map(|_| Journal::open(&config.store_path(), Access::Signing(signer)))
        .transpose()?;
    context.journal.commit(Private::OrderPlaced(order))?;
    let id = context.store().just_placed_order();
    let end = Instant::now() + WAIT;
    if let Some(mut journal) = signing {
        let secret = paths::read_secret(config)?;
        let now = Timestamp::now();
        note_time(&mut journal, now)?;
        announce_rulebook(&mut journal, config, &secret, now)?;
        take_in_orders(&mut journal, config, now).map_err(exit::host_fault)?;
    }
    loop {
        match context.store().order_result(id)? {
            Some(Ok(())) => return Ok(Delivery::Recorded),
            Some(Err(why)) => return Err(exit::refused(anyhow!(why))),
            None if lock.is_none() && Instant::now() < end => std::thread::sleep(POLL),
            None => return Ok(Delivery::Queued),
        }
    }
}
