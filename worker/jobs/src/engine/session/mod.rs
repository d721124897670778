//! One session: one model, the reference and one candidate, from their starts to a score.

mod blame;
mod pair;
mod setup;
mod solo;
mod steps;
mod workload;

use std::time::Duration;

use reax_rules::engine::Params;
use reax_rules::{Blamed, Fault};

use super::job::{Mode, Part, WorstItem, geometric_mean};
use blame::Progress;
use pair::{EnginePair, SessionError, Side};
use solo::Baseline;
use steps::{HOLDOUT, Steps};

pub use setup::Setup;
pub use workload::Workload;

const STEADY_WAIT: Duration = Duration::from_secs(10);
/// A reference that is slower beside the candidate by less than this is taken as it is.
const MIN_SLOWDOWN: f64 = 0.01;

/// Adds its pairs and figures to `part`.
pub async fn measure(setup: &Setup<'_>, part: &mut Part) -> Result<(), Blamed> {
    let first_pair = part.ratios.0.len();
    let pair = EnginePair::new(setup);
    let items = setup.items("session");
    let mut steps = Steps {
        setup,
        pair,
        items,
        part,
        step: "start",
        timing_began: false,
    };
    let mut baseline = None;
    let outcome = take_steps(&mut steps, &mut baseline).await;
    let Steps {
        pair,
        step,
        timing_began,
        ..
    } = steps;
    drop(pair);
    let error = match outcome {
        Ok(baseline) => return discount_slowdown(setup, part, first_pair, baseline).await,
        Err(error) => error,
    };
    if let (Mode::Preview, SessionError::Engine(Side::Candidate, _, Some(run))) =
        (setup.mode, &error)
        && let Some(item) = run.failed.map(|index| run.items[index].clone())
    {
        part.worst.insert(
            0,
            WorstItem {
                step,
                item,
                distance: None,
                candidate: None,
                reference: None,
            },
        );
    }
    let failure = blame::blame(
        setup,
        &Progress {
            step,
            baseline,
            timing_began,
        },
        error,
    )
    .await;
    if step == HOLDOUT && failure.fault == Fault::Miner {
        part.holdout_passed = Some(false);
    }
    Err(failure)
}

/// `baseline` is set just before the candidate starts.
async fn take_steps(
    steps: &mut Steps<'_>,
    baseline: &mut Option<Baseline>,
) -> Result<Baseline, SessionError> {
    let setup = steps.setup;
    let empty_mib = steady_memory(setup).await?;
    steps.pair.start(Side::Reference, "reference").await?;
    steps.step = "self-check";
    solo::self_check(setup, &steps.pair).await?;
    steps.step = "baseline";
    let alone = solo::baseline(setup, &steps.pair, &mut setup.items("baseline")).await?;
    steps.part.reference_memory_mib = peak_over(setup, empty_mib, steps.part);
    let loaded_mib = steady_memory(setup).await?;

    *baseline = Some(alone);
    steps.step = "start";
    steps.pair.start(Side::Candidate, "candidate").await?;
    steps.warm_up().await?;
    let timed = steps.pairs(alone).await?;
    steps.probes().await?;
    steps.determinism(&timed).await?;
    steps.latency(alone).await?;

    let charge = peak_over(setup, loaded_mib, steps.part);
    steps.part.memory_mib = steps.part.memory_mib.max(charge);
    steps.step = "memory";
    check_memory(setup, charge)?;
    steps.holdout().await?;
    Ok(alone)
}

/// The GPU's memory in use once two readings agree. Peaks are counted from here on.
async fn steady_memory(setup: &Setup<'_>) -> Result<Option<u64>, SessionError> {
    let Some(gpu) = &setup.host.gpu else {
        return Ok(None);
    };
    let mut last = None;
    let reading = gpu
        .wait_until(STEADY_WAIT, |reading| {
            last.replace(reading.used_mib) == Some(reading.used_mib)
        })
        .await;
    let used_mib = reading?.used_mib;
    gpu.take_extremes();
    Ok(Some(used_mib))
}

fn peak_over(setup: &Setup, base_mib: Option<u64>, part: &mut Part) -> Option<u64> {
    let extremes = setup.host.gpu.as_ref()?.take_extremes();
    part.power_capped = part.power_capped.max(Some(extremes.power_capped));
    Some(extremes.peak_mib.saturating_sub(base_mib?))
}

fn check_memory(setup: &Setup, charge_mib: Option<u64>) -> Result<(), SessionError> {
    match charge_mib.zip(setup.model.memory_mib) {
        Some((charge, budget)) if charge > budget => Err(SessionError::Gate(format!(
            "the candidate took {charge} MiB of the GPU, over its {budget}"
        ))),
        _ => Ok(()),
    }
}

/// A candidate could slow the reference by less than the drift limit. If the reference is slower
/// beside it than both before and after it, the candidate is scored against the reference alone.
async fn discount_slowdown(
    setup: &Setup<'_>,
    part: &mut Part,
    first_pair: usize,
    baseline: Baseline,
) -> Result<(), Blamed> {
    // The pairs of an earlier job come without their rates.
    let own_pairs = part.ratios.0.len() - first_pair;
    let beside = geometric_mean(&part.reference_rates[part.reference_rates.len() - own_pairs..]);
    let Params {
        reference_noise_std,
        reference_drift,
        ..
    } = setup.model.params;
    // The noisier the reference, the more a candidate could hide in it, so this has a cap.
    let tolerance = MIN_SLOWDOWN.max((2.0 * reference_noise_std).min(reference_drift / 4.0));
    let is_slowed = |alone: f64| beside < alone * (1.0 - tolerance);
    if !is_slowed(baseline.rate) {
        return Ok(());
    }
    let after = solo::control(setup, None).await;
    let after = after
        .map_err(|error| Blamed::host(format!("control: {}", blame::message(&error, setup))))?;
    let alone = baseline.rate.min(after.rate);
    if is_slowed(alone) {
        for ratio in &mut part.ratios.0[first_pair..] {
            *ratio += (beside / alone).ln();
        }
        part.reference_slowdown = Some(beside / alone);
    }
    Ok(())
}
