//! From an outcome to the events that record it, and what a failure costs by whose fault it was.

use jiff::Timestamp;

use super::{Competition, Entry, Event, Failure, Figures, Outcome, ParentRun, Part, Run, Screened};
use super::{lineage, review, task};
use crate::engine::LogRatios;
use crate::intake::cut;
use crate::{Rulebook, Rules, after};

/// An outcome that nothing waits for any more gives no event.
pub(crate) fn decide<'r>(
    competition: &Competition,
    rulebook: &'r Rulebook,
    outcome: &Outcome,
    now: Timestamp,
) -> (Vec<Event>, &'r Rules) {
    let rules = rulebook.at(now);
    let entry = |id| competition.entries.get(id);
    let events = match outcome {
        Outcome::Advance {
            at,
            block,
            block_hash,
        } => {
            return task::next_step(competition, rulebook, *at, *block, block_hash);
        }
        Outcome::Traced(id, shared) => entry(id).map(|entry| {
            vec![Event::Traced {
                entry: *id,
                lineage: lineage::trace(competition, entry, shared),
            }]
        }),
        Outcome::Screened(id, result) => entry(id)
            .filter(|entry| entry.stage.is_in_play() && entry.screened.is_none())
            .map(|entry| screened(entry, result, rules, now)),
        Outcome::Measured(run, result) => measured(competition, run, result, rules, now),
        Outcome::Review {
            entry: id,
            review,
            block,
        } => entry(id).map(|entry| {
            review::decide(competition, entry, review, &rules.engine.title, now, *block)
        }),
    };
    (events.unwrap_or_default(), rules)
}

fn screened(
    entry: &Entry,
    result: &Result<Screened, Failure>,
    rules: &Rules,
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
            charge_unknown(entry, why, rules, now)
        }
        Err(Failure::Invalid(why)) => vec![Event::Refused {
            entry: id,
            reason: cut(why),
        }],
        Err(Failure::NotOwner(why)) => vec![Event::NotOwner {
            entry: id,
            reason: cut(why),
        }],
        Err(Failure::Unknown(why)) => charge_unknown(entry, why, rules, now),
        Err(Failure::Host) => vec![excuse(entry, rules, now)],
    }
}

fn measured(
    competition: &Competition,
    run: &Run,
    result: &Result<(LogRatios, Figures), Failure>,
    rules: &Rules,
    now: Timestamp,
) -> Option<Vec<Event>> {
    let session = competition
        .session
        .as_ref()
        .filter(|session| session.number == run.session)?;
    let entry = competition.entries.get(&session.entry)?;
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
        (Ok(_) | Err(Failure::Host), ..) => excuse(entry, rules, now),
        // A parent's failure counts against neither it nor its child.
        (Err(_), _, Some(parent)) => Event::ParentEnded(ParentRun {
            parent,
            score: None,
        }),
        (Err(Failure::Invalid(why) | Failure::NotOwner(why)), ..) => {
            Event::GateFailed { reason: cut(why) }
        }
        (Err(Failure::Unknown(why)), ..) => return Some(charge_unknown(entry, why, rules, now)),
    };
    Some(vec![event])
}

/// A host fault costs the entry neither a try nor its place in the queue.
fn excuse(entry: &Entry, rules: &Rules, now: Timestamp) -> Event {
    Event::Voided {
        entry: entry.id,
        retry_at: after(now, rules.faults.retry_s),
    }
}

/// The entry queues last, and after its last try waits for the owner. A champion keeps its title.
fn charge_unknown(entry: &Entry, why: &str, rules: &Rules, now: Timestamp) -> Vec<Event> {
    let retry_at = after(now, rules.faults.retry_s);
    let failed = Event::Failed {
        entry: entry.id,
        reason: cut(why),
        retry_at,
    };
    let is_last = entry.failures.len() + 1 >= rules.faults.unknown_limit;
    [failed]
        .into_iter()
        .chain(is_last.then_some(Event::Held { entry: entry.id }))
        .collect()
}
