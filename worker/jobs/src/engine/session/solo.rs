//! The steps with the reference alone. They run before the candidate, and again as a control.

use reax_rules::engine::Comparison;
use sealed_pools::engine::{HoldoutItem, Items};

use super::pair::{EnginePair, FailedRun, SessionError, Side};
use super::setup::Setup;
use crate::engine::job::geometric_mean;

/// A scheduler's jitter, which says nothing about an engine that takes a millisecond.
const LATENCY_JITTER_S: f64 = 0.0005;
/// Of the holdout's items that the failed run did not have.
const MAX_FURTHER_ITEMS: usize = 2000;

#[derive(Clone, Copy)]
pub struct Baseline {
    pub rate: f64,
    pub latency_s: f64,
}

impl Baseline {
    pub fn is_slowed(self, rate: f64, drift: f64) -> bool {
        rate < self.rate * (1.0 - drift)
    }

    pub fn is_delayed(self, latency_s: f64, drift: f64) -> bool {
        latency_s > self.latency_s * (1.0 + drift) + LATENCY_JITTER_S
    }
}

pub async fn self_check(setup: &Setup<'_>, pair: &EnginePair<'_>) -> Result<(), SessionError> {
    let params = &setup.model.params;
    let items = Items::public(params.timed_items, setup.model.vision);
    let first = pair
        .run(Side::Reference, &items, params.concurrency)
        .await?;
    let second = pair
        .run(Side::Reference, &items, params.concurrency)
        .await?;
    let mut comparison = Comparison::default();
    for (second, first) in second.answers.iter().zip(&first.answers) {
        comparison.add(second, first, params.temperature);
    }
    comparison
        .agrees(params)
        .map_err(|breach| SessionError::Unsteady(breach.to_string()))
}

pub async fn baseline(
    setup: &Setup<'_>,
    pair: &EnginePair<'_>,
    items: &mut Items,
) -> Result<Baseline, SessionError> {
    let params = &setup.model.params;
    pair.run(
        Side::Reference,
        &items.fresh(params.warmup_items),
        params.concurrency,
    )
    .await?;
    let mut rates = Vec::new();
    for run in &setup.workload.baseline {
        rates.push(
            pair.run(Side::Reference, run, params.concurrency)
                .await?
                .rate(),
        );
    }
    let singles = setup.workload.singles(items);
    let latency_s = pair
        .run(Side::Reference, &singles, 1)
        .await?
        .median_latency_s();
    Ok(Baseline {
        rate: geometric_mean(&rates),
        latency_s,
    })
}

/// A new reference with no candidate beside it, so nothing that one did can linger in it. It is
/// also given the run that it had failed in.
pub async fn control(
    setup: &Setup<'_>,
    failed: Option<Box<FailedRun>>,
) -> Result<Baseline, SessionError> {
    let mut pair = EnginePair::new(setup);
    pair.start(Side::Reference, "control").await?;
    // The first reference was warmed by its self-check.
    self_check(setup, &pair).await?;
    let baseline = baseline(setup, &pair, &mut setup.items("control")).await?;
    if let Some(run) = failed {
        pair.seal_logs();
        pair.run(Side::Reference, &run.items, run.concurrency)
            .await?;
    }
    Ok(baseline)
}

/// The items of the holdout that a new reference refuses when it is asked each alone. It gets `chosen`
/// first, and then the others, so that one void run finds them all.
pub async fn refused_items<'a>(
    setup: &Setup<'a>,
    chosen: &[&'a HoldoutItem],
) -> Vec<&'a HoldoutItem> {
    let mut pair = EnginePair::new(setup);
    if pair.start(Side::Reference, "control").await.is_err() {
        return Vec::new();
    }
    pair.seal_logs();
    let others = (setup.holdout_items().into_iter())
        .filter(|&item| !chosen.iter().any(|&asked| std::ptr::eq(asked, item)))
        .take(MAX_FURTHER_ITEMS);
    let items: Vec<_> = chosen.iter().copied().chain(others).collect();
    let mut source = setup.items("refusals");
    let decisions =
        source.with_nonces(&items.iter().map(|item| &item.decision).collect::<Vec<_>>());
    let refusals = pair.refusals(&decisions, &source.fresh(1)[0]).await;
    refusals.into_iter().map(|place| items[place]).collect()
}
