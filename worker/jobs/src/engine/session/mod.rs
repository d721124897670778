//! One session: one model, the reference and one candidate, from their starts to a score.

mod blame;
mod memory;
mod pair;
mod setup;
mod slowdown;
mod solo;
mod steps;
mod workload;

use reax_rules::{Blamed, Fault};

use super::holdout::lines_of;
use super::job::{Mode, Part, WorstItem};
use blame::Progress;
use memory::{check_memory, peak_over, steady_memory};
use pair::{EnginePair, SessionError, Side};
use slowdown::discount_slowdown;
use solo::Baseline;
use steps::{HOLDOUT, Steps};

pub use setup::Setup;
pub use workload::Workload;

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
        chosen: Vec::new(),
    };
    let mut baseline = None;
    let outcome = take_steps(&mut steps, &mut baseline).await;
    let Steps {
        pair,
        step,
        timing_began,
        chosen,
        ..
    } = steps;
    // Asked before the engines are removed, which is a kill too.
    if outcome.is_err() && pair.is_disturbed().await {
        let what = "an engine's container was stopped or paused from outside";
        return Err(Blamed::host(format!("{step}: {what}")));
    }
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
    let may_be_an_item =
        step == HOLDOUT && matches!(error, SessionError::Engine(Side::Reference, _, Some(_)));
    let mut failure = blame::blame(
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
    if may_be_an_item && failure.fault == Fault::Host {
        let refused = solo::refused_items(setup, &chosen).await;
        part.refused_items = refused.iter().map(|item| item.id()).collect();
        failure.reason += &match refused.is_empty() {
            true => format!(
                "; it answers each item alone, but not these together: {}",
                lines_of(&chosen)
            ),
            false => format!("; it refuses {} of the holdout", lines_of(&refused)),
        };
    }
    Err(failure)
}

/// `baseline` is set just before the candidate starts.
async fn take_steps(
    steps: &mut Steps<'_, '_>,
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
