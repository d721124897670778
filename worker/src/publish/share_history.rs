//! Keeps the history of the shares that are published.

use jiff::Timestamp;
use reax_api::SharesView;
use reax_rules::Neuron;
use reax_store::{Journal, PaidShare, Private, SharePeriod, StoreError};

/// An engine champion's share falls all the time. It is stored again once it has moved by this part of itself.
const LEAST_CHANGE: f64 = 0.001;

pub fn record_shares(
    journal: &mut Journal,
    view: &SharesView,
    neurons: &[Neuron],
    now: Timestamp,
) -> Result<(), StoreError> {
    if view.block.is_none() {
        return Ok(());
    }
    let shares = view.paid.iter().filter_map(|share| {
        Some(PaidShare {
            uid: share.uid,
            hotkey: neurons
                .iter()
                .find(|neuron| neuron.uid == share.uid)?
                .hotkey
                .clone(),
            track: share.track,
            reason: share.reason.into(),
            amount: share.amount,
        })
    });
    let mut shares: Vec<_> = shares.collect();
    shares.sort_by_key(|share| share.uid);
    let latest = journal.store().latest_shares()?;
    let since = latest.as_ref().map_or(now, |period| period.since.max(now));
    let stored = latest.and_then(|period| period.shares);
    if stored.is_some_and(|stored| {
        stored.len() == shares.len() && stored.iter().zip(&shares).all(is_same)
    }) {
        return Ok(());
    }
    journal.commit(Private::Shares(&SharePeriod {
        since,
        shares: Some(shares),
    }))
}

fn is_same((old, new): (&PaidShare, &PaidShare)) -> bool {
    *new == PaidShare {
        amount: new.amount,
        ..old.clone()
    } && (new.amount - old.amount).abs() <= LEAST_CHANGE * old.amount
}
