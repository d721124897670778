//! From an outcome to the events that follow from it, under the right version of the rules.

use jiff::Timestamp;

use crate::event::Event;
use crate::outcome::Outcome;
use crate::plan::{engine_step_rules, model_slot_rules};
use crate::rulebook::{Rulebook, Rules};
use crate::state::State;
use crate::{engine, heal, model, upstream};

/// The events, and the version of the rules that gave them.
pub fn decide<'r>(
    state: &State,
    rulebook: &'r Rulebook,
    outcome: &Outcome,
    now: Timestamp,
) -> (Vec<Event>, &'r Rules) {
    let rules = rules_for(state, rulebook, outcome, now);
    let events = match outcome {
        Outcome::Snapshot(chain) => {
            let models = model::intake(&state.model, chain, &rules.for_models(), now);
            let engines = engine::intake(&state.engine, chain, &rules.for_engines(), now);
            [Event::of_models(models), Event::of_engines(engines)].concat()
        }
        Outcome::Order { order, block } => {
            order.events(state, rules, now, *block).unwrap_or_default()
        }
        Outcome::Slip(slip) => heal::decide(state, slip, rules, now),
        Outcome::Engine(outcome) => Event::of_engines(engine::decide(
            &state.engine,
            outcome,
            &rules.for_engines(),
            now,
        )),
        Outcome::Model(outcome) => Event::of_models(decide_for_model(
            &state.model,
            outcome,
            &rules.for_models(),
            now,
        )),
    };
    (events, rules)
}

fn rules_for<'r>(
    state: &State,
    rulebook: &'r Rulebook,
    outcome: &Outcome,
    now: Timestamp,
) -> &'r Rules {
    match (outcome, &state.model.open_draw) {
        (Outcome::Model(model::Outcome::Draw(_)), Some(draw)) => {
            rulebook.for_draw(draw.group.kind, draw.opened)
        }
        (Outcome::Model(model::Outcome::SlotEnded), _) => model_slot_rules(state, rulebook, now),
        (Outcome::Engine(engine::Outcome::Advance { at, .. }), _) => {
            engine_step_rules(state, rulebook, *at)
        }
        _ => rulebook.at(now),
    }
}

fn decide_for_model(
    state: &model::State,
    outcome: &model::Outcome,
    rules: &model::TrackRules,
    now: Timestamp,
) -> Vec<model::Event> {
    // Only an entry from upstream is fetched when it is no longer open.
    if let model::Outcome::Admission(id, admission) = outcome
        && let Some(entry) = state.entries.get(id)
        && !entry.stage.is_open()
    {
        let events = upstream::admit(entry, admission, rules, now);
        return model::with_bars_followed(state, events, now);
    }
    model::decide(state, outcome, rules, now)
}
