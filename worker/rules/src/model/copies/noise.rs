//! Whether a model is an earlier one plus noise that is larger than the earlier one's change.
//!
//! Such noise lowers the cosine, and leaves the share near 1. But so does an honest fine-tune that was
//! trained harder on the same task. So the difference between the two must also act like noise.

use super::answers::Agreement;
use super::settings::CopyRules;
use super::weights::Likeness;

/// From this share on, a model holds the whole of the earlier change.
const WHOLE_SHARE: f64 = 0.8;
/// For its size, noise moves the answers by less than this part of what training does.
const NOISE_EFFECT: f64 = 0.35;
/// Loud noise does more. Honest pairs with close answers and a whole share had 0.7 or more.
const LOUD_NOISE_EFFECT: f64 = 0.6;
/// That counts only for a whole share, and for an answer distance under this part of the base's.
const CLOSE_ANSWERS: f64 = 0.8;
/// With fewer parts, the shares of an honest pair can all lie near 1 by chance.
const LEAST_PARTS: usize = 16;
/// How far noise moves a part's share from 1, for each time that it is as large as the change.
const SCATTER: f64 = 0.06;

pub(super) fn is_noised(
    likeness: &Likeness,
    answers: Option<Agreement>,
    rules: &CopyRules,
) -> bool {
    likeness.cosine > rules.noise_cosine
        && likeness.share > rules.noise_share
        && (scatters_like_noise(likeness)
            || answers.is_some_and(|answers| answers_like_noise(likeness, answers)))
}

/// Noise leaves the same share in every part. Training on the same task leaves more in some parts.
fn scatters_like_noise(likeness: &Likeness) -> bool {
    likeness.parts.len() >= LEAST_PARTS
        && (likeness.share - 1.0).abs() < 1.0 - WHOLE_SHARE
        && likeness.share_error < SCATTER * likeness.distance
}

/// A copy is only of use while it answers more like its original than the base does.
fn answers_like_noise(likeness: &Likeness, answers: Agreement) -> bool {
    let Some(from_base) = answers.from_base else {
        return false;
    };
    let is_under = |effect: f64, most: f64| {
        answers.distance < (effect * likeness.distance).min(most) * from_base
    };
    is_under(NOISE_EFFECT, 1.0)
        || (likeness.share > WHOLE_SHARE && is_under(LOUD_NOISE_EFFECT, CLOSE_ANSWERS))
}
