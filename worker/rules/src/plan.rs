//! What is due on both tracks, and whose turn on the GPU it is.

use jiff::Timestamp;

use crate::common::after;
use crate::rulebook::{Rulebook, Rules};
use crate::state::State;
use crate::{engine, model};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    Model(model::Task),
    Engine(engine::Task),
}

/// Everything due at `now`, the most urgent first. Each outcome changes what else is due, so plan
/// again after each task.
///
/// Confirmations and slots come first. Admissions run beside everything else. Otherwise the tracks take turns on the GPU: a draw, and then
/// one model of an engine's measurement. Between two such runs one image is screened.
pub fn plan(state: &State, rulebook: &Rulebook, now: Timestamp) -> Vec<Task> {
    let rules = rulebook.at(now);
    let model_rules = rules.for_models();
    let slot_rules = &model_slot_rules(state, rulebook, now).slot;
    let step_rules = &engine_step_rules(state, rulebook, now).for_engines();

    let models = model::due(&state.model, &model_rules, slot_rules, now);
    let mut tasks: Vec<_> = models.urgent.into_iter().map(Task::Model).collect();
    let mut measurements = Vec::new();
    for task in engine::due(&state.engine, &rules.engine, step_rules, now) {
        let Some(gpu_s) = task.gpu_s() else {
            tasks.push(Task::Engine(task));
            continue;
        };
        if !model::runs_over_a_slot(&state.model, &model_rules, now, after(now, gpu_s)) {
            measurements.push(Task::Engine(task));
        }
    }
    if !measurements.is_empty() && !state.is_screens_turn {
        tasks.retain(|task| !matches!(task, Task::Engine(engine::Task::Screen { .. })));
    }
    tasks.extend(models.admissions.into_iter().map(Task::Model));
    let draws = models.in_turn.into_iter().map(Task::Model).collect();
    let turns = if state.is_engines_turn {
        [measurements, draws]
    } else {
        [draws, measurements]
    };
    tasks.extend(turns.into_iter().flatten());
    tasks.extend(models.last.map(Task::Model));
    tasks
}

/// The next moment after `now` at which a retry, a confirmation, a slot or a batch falls due, or the
/// budget lets a waiting draw open.
pub fn next_due(state: &State, rulebook: &Rulebook, now: Timestamp) -> Option<Timestamp> {
    let rules = rulebook.at(now);
    let mut starts = rulebook.versions().iter().map(|version| version.starts);
    let next_version = starts.find(|&start| start > now);
    let models = model::next_due(&state.model, &rules.for_models(), now);
    let engines = engine::next_due(&state.engine, &rules.engine.title, next_version, now);
    models.into_iter().chain(engines).min()
}

/// The rules of the model track's slot that has come, or else the present ones.
pub(crate) fn model_slot_rules<'r>(
    state: &State,
    rulebook: &'r Rulebook,
    now: Timestamp,
) -> &'r Rules {
    match model::slot::due(&state.model, now) {
        Some((slot, _)) => rulebook.for_slot(slot),
        None => rulebook.at(now),
    }
}

/// The rules of the engine track's slot that has come, or else the present ones. The slot's rules
/// count only while the results on record were measured on their track.
pub(crate) fn engine_step_rules<'r>(
    state: &State,
    rulebook: &'r Rulebook,
    now: Timestamp,
) -> &'r Rules {
    state
        .engine
        .confirmed()
        .filter(|&(_, slot)| slot <= now)
        .map(|(_, slot)| rulebook.for_slot(slot))
        .filter(|rules| engine::ActiveRules::of(&state.engine, &rules.engine, now).is_some())
        .unwrap_or(rulebook.at(now))
}
