//! From an outcome to the events that record it.

use jiff::Timestamp;

use super::entry::{Entry, Figures, ParentRun, Part, Screened};
use super::event::Event;
use super::measurement::score::LogRatios;
use super::outcome::{Failure, Outcome, Run};
use super::settings::TrackRules;
use super::state::State;
use super::{copies, faults, plan, review};
use crate::common::cut;

/// An outcome that nothing waits for any more gives no event.
pub(crate) fn decide(
    state: &State,
    outcome: &Outcome,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let entry = |id| state.entries.get(id);
    let events = match outcome {
        Outcome::Advance {
            at,
            block,
            block_hash,
        } => Some(plan::next_step(
            state,
            rules.engine,
            *at,
            *block,
            block_hash,
        )),
        Outcome::Traced(id, shared) => entry(id).map(|entry| {
            vec![Event::Traced {
                entry: *id,
                lineage: copies::trace(state, entry, shared),
            }]
        }),
        Outcome::Screened(id, result) => entry(id)
            .filter(|entry| entry.stage.is_in_play() && entry.screened.is_none())
            .map(|entry| screened(entry, result, rules, now)),
        Outcome::Measured(run, result) => measured(state, run, result, rules, now),
        Outcome::Review {
            entry: id,
            review,
            block,
        } => entry(id)
            .map(|entry| review::decide(state, entry, review, &rules.engine.title, now, *block)),
    };
    events.unwrap_or_default()
}

fn screened(
    entry: &Entry,
    result: &Result<Screened, Failure>,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let id = entry.id;
    match result {
        Ok(facts) => vec![Event::Screened {
            entry: id,
            facts: facts.clone(),
        }],
        // What upstream has measured stands, whatever the screen finds here.
        Err(Failure::Invalid(why) | Failure::NotOwner(why)) if !entry.awaits_measurement() => {
            faults::charge_unknown(entry, why, rules.faults, now)
        }
        Err(Failure::Invalid(why)) => vec![Event::Refused {
            entry: id,
            reason: cut(why),
        }],
        Err(Failure::NotOwner(why)) => vec![Event::NotOwner {
            entry: id,
            reason: cut(why),
        }],
        Err(Failure::Unknown(why)) => faults::charge_unknown(entry, why, rules.faults, now),
        Err(Failure::Host) => vec![faults::excuse(entry, rules.faults, now)],
    }
}

fn measured(
    state: &State,
    run: &Run,
    result: &Result<(LogRatios, Figures), Failure>,
    rules: &TrackRules,
    now: Timestamp,
) -> Option<Vec<Event>> {
    let session = state
        .session
        .as_ref()
        .filter(|session| session.number == run.session)?;
    let entry = state.entries.get(&session.entry)?;
    let parent = session.parent.as_ref().map(|(parent, _)| *parent);
    if run.entry != session.subject() {
        return None;
    }
    let track = rules.engine.live_track();
    let model = track.and_then(|track| track.models.iter().find(|it| it.name == run.model));
    let event = match (result, model, parent) {
        (Ok((ratios, figures)), Some(model), _) if ratios.is_usable() => {
            Event::PartMeasured(Part {
                model: run.model.clone(),
                weight: model.weight,
                ratios: ratios.clone(),
                figures: figures.clone(),
            })
        }
        (Ok(_) | Err(Failure::Host), ..) => faults::excuse(entry, rules.faults, now),
        // A parent's failure counts against neither it nor its child.
        (Err(_), _, Some(parent)) => Event::ParentEnded(ParentRun {
            parent,
            score: None,
        }),
        (Err(Failure::Invalid(why) | Failure::NotOwner(why)), ..) => {
            Event::GateFailed { reason: cut(why) }
        }
        (Err(Failure::Unknown(why)), ..) => {
            return Some(faults::charge_unknown(entry, why, rules.faults, now));
        }
    };
    Some(vec![event])
}
