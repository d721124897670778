//! The chance of a confirmation if each draw's gain is normal, with a known standard error.

use std::f64::consts::{SQRT_2, TAU};

use reax_rules::model::StageRules;

const STEPS: u32 = 200;
/// A gain is never more standard errors than this from the true one.
const REACH: f64 = 8.0;

/// `gain` is the true one. Only the bar of the title holder counts, and there is no screening.
pub fn confirmation_chance(gain: f64, se: f64, rules: &StageRules) -> f64 {
    if se == 0.0 {
        return f64::from(gain > 0.0 && gain >= rules.min_gain);
    }
    let mean = gain / se;
    // All in standard errors of one draw.
    let needed_sum = |draws: f64, z: f64| (z * draws.sqrt()).max(draws * rules.min_gain / se);
    let confirms = |draws: f64, so_far: f64| {
        let needed = needed_sum(draws, rules.confirm_z) - so_far;
        0.5 * libm::erfc((needed - mean) / SQRT_2)
    };
    let passing = |draws: f64, so_far: f64| {
        let least = needed_sum(draws, rules.pass_z) - so_far;
        expected(mean, least, f64::INFINITY, |drawn| {
            confirms(draws + 1.0, so_far + drawn)
        })
    };
    let after_close_call = expected(mean, rules.close_call_z, rules.pass_z, |first| {
        passing(2.0, first)
    });
    passing(1.0, 0.0) + after_close_call
}

/// The integral of `value` times the normal density around `mean`, from `low` to `high`.
fn expected(mean: f64, low: f64, high: f64, value: impl Fn(f64) -> f64) -> f64 {
    let low = low.max(mean - REACH);
    let step = (high.min(mean + REACH) - low).max(0.0) / f64::from(STEPS);
    let at = |number: u32| {
        let drawn = low + step * (f64::from(number) + 0.5);
        value(drawn) * (-0.5 * (drawn - mean).powi(2)).exp() / TAU.sqrt()
    };
    step * (0..STEPS).map(at).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_thresholds_confirm_an_equal_entry_once_in_370() {
        let chance = confirmation_chance(0.0, 1.7, &StageRules::default());
        assert!((chance - 0.0027).abs() < 0.00005, "{chance}");
    }

    #[test]
    fn with_a_small_error_the_minimum_gain_decides() {
        let chance = |gain| confirmation_chance(gain, 0.01, &StageRules::default());
        assert!(chance(0.9) < 1e-6 && chance(1.1) > 1.0 - 1e-6);
        // Two draws must both leave the mean above it.
        assert!((chance(1.0) - 0.375).abs() < 1e-3, "{}", chance(1.0));
    }
}
