//! The bars that an entry must clear on each draw, beside its gain over the holder and the base.

use sealed_pools::{Evaluation, Gain};

use super::draw::{Measured, OverNear, OverParent};
use super::evidence::Pooled;
use super::settings::{StageRules, TrackRules};
use crate::common::{Code, Reason};

/// Under v4, a score at or below the entry floor earns nothing.
pub(crate) fn entry_floor(score: f64, rules: &TrackRules) -> Result<(), Reason> {
    let floor = rules.stage.v4_entry_floor;
    if rules.evaluation == Evaluation::V4 && score <= floor {
        return Err(Code::UnderEntryFloor.because(format!(
            "its score of {score:.2} is not above the entry floor of {floor}"
        )));
    }
    Ok(())
}

/// The larger of a floor and some standard errors, on one draw.
fn has_margin(Gain { gain, se }: Gain, floor: f64, rules: &StageRules) -> bool {
    Pooled { gain, se }.clears(rules.copy_margin_se, floor)
}

/// A derived entry must beat each parent by the margin, and on competence alone too.
pub(crate) fn derived_bar<'a>(
    over_parents: impl IntoIterator<Item = &'a OverParent>,
    rules: &StageRules,
) -> Result<(), Reason> {
    for &OverParent {
        gain, competence, ..
    } in over_parents
    {
        if !has_margin(gain, rules.min_gain, rules) {
            return Err(Code::GainOverParent.because(format!(
                "it is derived, and gains only {:.2} ± {:.2} on its parent",
                gain.gain, gain.se
            )));
        }
        if !has_margin(competence, rules.min_competence_gain, rules) {
            let text = "it is derived, and does not beat its parent on competence alone";
            return Err(Code::CompetenceOverParent.because(text));
        }
    }
    Ok(())
}

/// An entry that is very close to a holder needs a wider margin, and more right answers.
pub(crate) fn near_champion_bar(measured: &Measured, rules: &StageRules) -> Result<(), Reason> {
    for &OverNear {
        gain,
        has_more_hits,
        ..
    } in &measured.over_near
    {
        if !has_margin(gain, rules.near_champion_gain.max(rules.min_gain), rules) {
            return Err(Code::GainOverNearHolder.because(format!(
                "it is near a title holder, and gains only {:.2} ± {:.2} on it",
                gain.gain, gain.se
            )));
        }
        if !has_more_hits {
            let text = "it is near a title holder, and has no more right answers";
            return Err(Code::HitsOverNearHolder.because(text));
        }
    }
    Ok(())
}
