//! What follows when a clock that was ahead, or a mistyped block number, is right again.
//!
//! Results stand, since their items and timings were as good as any. Only dates, and what fell due too
//! early, are put right.

use jiff::Timestamp;

use crate::common::{Metagraph, Rewind};
use crate::event::Event;
use crate::order::Subject;
use crate::rulebook::Rules;
use crate::slip::{Repair, Slip};
use crate::state::State;
use crate::{engine, model};

pub(crate) fn decide(state: &State, slip: &Slip, rules: &Rules, now: Timestamp) -> Vec<Event> {
    match *slip {
        Slip::Clock { from, .. } if from <= now => Vec::new(),
        Slip::Clock { from, not_before } => {
            let rewind = Rewind {
                from,
                to: now,
                not_before,
            };
            set_clock_back(state, rewind, rules)
        }
        Slip::Blocks { ref chain, highest } => correct_blocks(state, chain, highest, now),
    }
}

/// Events, and the state after them. Each step of a repair reads what the steps before it have left.
struct Steps {
    state: State,
    now: Timestamp,
    events: Vec<Event>,
}

impl Steps {
    fn add(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            self.state.apply(self.now, &event);
            self.events.push(event);
        }
    }
}

fn set_clock_back(state: &State, rewind: Rewind, rules: &Rules) -> Vec<Event> {
    let now = rewind.to;
    let model_rules = &rules.for_models();
    let engine_rules = &rules.engine.title;
    let mut steps = Steps {
        state: state.clone(),
        now,
        events: Vec::new(),
    };
    let early = model::clock::EarlySlot::find(&state.model, &rewind, model_rules.slot);
    steps.add(Event::of_models(model::clock::undo(
        &state.model,
        early.as_ref(),
        &rewind,
    )));
    steps.add(Event::of_engines(engine::clock::undo_early_crowning(
        &state.engine,
        &rewind,
        engine_rules,
    )));
    steps.add([Event::Repaired(Repair::ClockSetBack {
        rewind,
        paused: engine::clock::paused_ahead(&state.engine, &rewind, engine_rules),
    })]);

    if let Some(early) = early {
        let resumed = early.resumed.iter();
        steps.add(resumed.map(|&entry| Event::Repaired(Repair::AttemptResumed { entry })));
        let standings = early.standings(&steps.state.model, model_rules, now);
        steps.add(Event::of_models(standings));
    }
    let models = model::clock::reschedule(&steps.state.model, &rewind, model_rules);
    steps.add(Event::of_models(models));
    let engines = engine::clock::reschedule(&steps.state.engine, now, engine_rules);
    steps.add(engines.map(Event::Engine));
    steps.events
}

fn correct_blocks(state: &State, chain: &Metagraph, highest: u64, now: Timestamp) -> Vec<Event> {
    let set_back = (chain.block < highest).then_some(Repair::BlockSetBack { block: chain.block });
    let models = model::blocks::misdated(&state.model, chain, highest, now);
    let models = models.map(|(entry, dated)| (Subject::Model(entry), dated));
    let engines = engine::blocks::misdated(&state.engine, chain, highest, now);
    let engines = engines.map(|(entry, dated)| (Subject::Engine(entry), dated));
    let redated = models
        .chain(engines)
        .map(|(subject, dated)| Repair::Redated { subject, dated });
    set_back
        .into_iter()
        .chain(redated)
        .map(Event::Repaired)
        .collect()
}
