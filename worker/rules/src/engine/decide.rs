//! From an outcome to the events that record it.

use jiff::Timestamp;

use super::entry::{Entry, Figures, ParentRun, Part, Screened, Stage};
use super::event::Event;
use super::measurement::score::LogRatios;
use super::outcome::{Outcome, Run};
use super::plan::Task;
use super::settings::{ActiveRules, TrackRules};
use super::state::State;
use super::{copies, faults, plan, review, session};
use crate::common::{Blamed, Fault, cut};

/// An outcome that nothing waits for any more gives no event.
pub(crate) fn decide(
    state: &State,
    outcome: &Outcome,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let entry = |id| state.entries.get(id);
    let events = match outcome {
        Outcome::Advance { at, block, .. } => {
            (*at <= now).then(|| plan::next_step(state, rules, *at, *block))
        }
        Outcome::SeedNamed(block) => {
            (state.seeding() == Some(Task::NameSeed)).then(|| vec![Event::SeedNamed(*block)])
        }
        Outcome::Seeded { block, block_hash } => {
            let is_awaited = state.seeding() == Some(Task::Seed { block: *block });
            is_awaited.then(|| vec![Event::Seeded(block_hash.clone())])
        }
        Outcome::CopiesChecked(id, shared) => entry(id).map(|entry| {
            vec![Event::CopiesChecked {
                entry: *id,
                copies: copies::check_copies(state, entry, shared),
            }]
        }),
        Outcome::Screened(id, result) => entry(id)
            .filter(|entry| entry.stage.is_active() && entry.screened.is_none())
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
    result: &Result<Screened, Blamed>,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let id = entry.id;
    let blamed = match result {
        Ok(facts) => {
            let facts = facts.clone();
            return vec![Event::Screened { entry: id, facts }];
        }
        Err(blamed) => blamed,
    };
    let reason = cut(&blamed.reason);
    match blamed.fault {
        Fault::Host => vec![faults::excuse(entry, None, rules, now)],
        Fault::Unknown => {
            let missed = (entry.stage == Stage::Champion).then_some(Event::Missed { entry: id });
            let charged = faults::charge_unknown(entry, &reason, rules.faults, now);
            missed.into_iter().chain(charged).collect()
        }
        // What upstream has measured stands, whatever the screen finds here.
        Fault::Miner if !entry.awaits_measurement() => {
            faults::charge_unknown(entry, &reason, rules.faults, now)
        }
        Fault::Miner if blamed.is_not_owner() => vec![Event::NotOwner { entry: id, reason }],
        Fault::Miner => vec![Event::Refused { entry: id, reason }],
    }
}

fn measured(
    state: &State,
    run: &Run,
    result: &Result<(LogRatios, Figures), Blamed>,
    rules: &TrackRules,
    now: Timestamp,
) -> Option<Vec<Event>> {
    let session = state
        .session
        .as_ref()
        .filter(|session| session.number == run.session)?;
    let entry = state.entries.get(&session.entry)?;
    let parent = session.parent.as_ref().map(|(parent, _)| *parent);
    let is_due = ActiveRules::of(state, rules.engine, now)
        .is_none_or(|live| session::next_run(state, &live, now).as_ref() == Some(run));
    if run.entry != session.subject() || !is_due || state.seeding().is_some() {
        return None;
    }
    let track = rules.engine.live_track();
    let model = track.and_then(|track| track.models.iter().find(|model| model.name == run.model));
    let event = match (result, model) {
        (Ok((ratios, figures)), Some(model)) if ratios.is_usable() => Event::PartMeasured(Part {
            model: run.model.clone(),
            weight: model.weight,
            ratios: ratios.clone(),
            figures: figures.clone(),
        }),
        (Ok(_), _) => faults::excuse(entry, Some(session), rules, now),
        (Err(Blamed { fault, reason, .. }), _) => match (fault, parent) {
            (Fault::Host, _) => faults::excuse(entry, Some(session), rules, now),
            // A parent's failure counts against neither it nor its child.
            (_, Some(parent)) => Event::ParentEnded(ParentRun {
                parent,
                score: None,
            }),
            (Fault::Miner, None) => Event::GateFailed {
                reason: cut(reason),
            },
            (Fault::Unknown, None) => {
                return Some(faults::charge_unknown(entry, reason, rules.faults, now));
            }
        },
    };
    Some(vec![event])
}
