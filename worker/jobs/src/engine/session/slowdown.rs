//! Corrects the score of a candidate that slows the reference down.

use reax_rules::Blamed;
use reax_rules::engine::Params;

use super::blame;
use super::setup::Setup;
use super::solo::{self, Baseline};
use crate::engine::job::{Part, geometric_mean};

/// A reference that is slower beside the candidate by less than this is taken as it is.
const MIN_SLOWDOWN: f64 = 0.01;

/// A candidate could slow the reference by less than the drift limit. If the reference is slower
/// beside it than both before and after it, the candidate is scored against the reference alone.
pub async fn discount_slowdown(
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
