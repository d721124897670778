//! Screening, the first stage and the confirmation: what a draw means for a challenger.

use jiff::Timestamp;

use super::bars::{derived_bar, entry_floor, near_champion_bar};
use super::draw::{DrawKind, DrawResult};
use super::entry::{Entry, Stage};
use super::event::Event;
use super::evidence::{Bar, Pooled};
use super::settings::{StageRules, TrackRules};
use super::slot;
use super::state::State;
use crate::common::{Code, Reason, after};

/// From the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    NotBetter,
    CloseCall,
    Pass,
}

/// A close call earns exactly one more first-stage draw.
fn first_stage(evidence: Pooled, draws: usize, rules: &StageRules) -> Verdict {
    if evidence.clears(rules.pass_z, rules.min_gain) {
        Verdict::Pass
    } else if draws == 1 && evidence.is_close_call(rules) {
        Verdict::CloseCall
    } else {
        Verdict::NotBetter
    }
}

fn confirmation(evidence: Pooled, rules: &StageRules) -> Verdict {
    if evidence.clears(rules.confirm_z, rules.min_gain) {
        Verdict::Pass
    } else {
        Verdict::NotBetter
    }
}

/// An entry is hopeless if even a generous reading of the small draw is under the least gain.
fn screening(result: &DrawResult, rules: &TrackRules) -> Result<(), Reason> {
    let is_hopeless =
        |pooled: &Pooled| pooled.gain + rules.screening.z * pooled.se < rules.stage.min_gain;
    match Pooled::against_bars([result])
        .into_iter()
        .find(|(_, pooled)| is_hopeless(pooled))
    {
        Some((bar, Pooled { gain, se })) => Err(Code::ScreenedOut.because(format!(
            "its gain over {bar} on the screening draw is {gain:.2} ± {se:.2}"
        ))),
        None => Ok(()),
    }
}

/// What follows from `result` and the attempt's earlier ones; nothing, if it survives a screening.
pub(crate) fn judge(
    state: &State,
    entry: &Entry,
    result: &DrawResult,
    rules: &TrackRules,
    now: Timestamp,
) -> Option<Event> {
    let not_better = |reason| Event::not_better(entry.id, reason);
    let is_activated = state.pool_at(rules, now) == Some(&result.pool_version);
    if result.kind == DrawKind::Screening {
        return screening(result, rules).err().map(not_better);
    }
    let can_be_pooled = entry.fits(result.evaluation)
        && entry.fits_pool(&result.pool_version, is_activated)
        && entry
            .evidence()
            .all(|earlier| earlier.pools_with(&result.holders));
    if !can_be_pooled {
        return Some(Event::Restarted { entry: entry.id });
    }
    let attempt: Vec<_> = entry.evidence().chain([result]).collect();
    let verdict = entry_floor(result.measured.score.total, rules)
        .and_then(|()| weaker_bar(&attempt, result.kind, rules.stage))
        .and_then(|verdict| {
            derived_bar(&result.measured.over_parents, rules.stage)?;
            near_champion_bar(&result.measured, rules.stage).map(|()| verdict)
        });
    Some(match (verdict, &entry.stage) {
        (Err(reason), _) => not_better(reason),
        (Ok(Verdict::CloseCall), _) => Event::CloseCall { entry: entry.id },
        (Ok(_), Stage::PendingConfirm { due }) => {
            let slot = slot::for_confirmation(state, entry, *due, rules.slot, now);
            Event::Confirmed {
                entry: entry.id,
                slot,
            }
        }
        (Ok(_), _) => {
            let first_draw = entry.first_draw().unwrap_or(result);
            let confirm_after = after(first_draw.at, rules.stage.confirm_after_s);
            Event::Passed {
                entry: entry.id,
                confirm_after,
            }
        }
    })
}

/// The weaker outcome against holder and base decides. A vacant v4 track has neither bar.
fn weaker_bar(
    attempt: &[&DrawResult],
    kind: DrawKind,
    rules: &StageRules,
) -> Result<Verdict, Reason> {
    let confirming = kind == DrawKind::Confirmation;
    let verdicts = Pooled::against_bars(attempt.iter().copied())
        .into_iter()
        .map(|(bar, pooled)| {
            let verdict = match confirming {
                true => confirmation(pooled, rules),
                false => first_stage(pooled, attempt.len(), rules),
            };
            (verdict, bar, pooled)
        });
    match verdicts.min_by_key(|(verdict, ..)| *verdict) {
        Some((Verdict::NotBetter, bar, pooled)) => {
            let z = if confirming {
                rules.confirm_z
            } else {
                rules.pass_z
            };
            Err(shortfall(bar, pooled, z, rules.min_gain))
        }
        Some((verdict, ..)) => Ok(verdict),
        None => Ok(Verdict::Pass),
    }
}

fn shortfall(bar: Bar, evidence: Pooled, z: f64, min_gain: f64) -> Reason {
    let code = match bar {
        Bar::Holder => Code::GainOverHolder,
        Bar::Base => Code::GainOverBase,
    };
    code.because(format!(
        "its gain over {bar} is {:.2} (z {:.2}); it needs {min_gain} and z {z}",
        evidence.gain,
        evidence.z()
    ))
}
