//! The queue and the slots of both tracks.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reax_rules::model::{DrawKind, Stage, Turn};
use reax_rules::{Competition, engine};
use serde::Serialize;
use utoipa::ToSchema;

use crate::engine::queue::{EngineWait, waiting_engines};
use crate::facts::Facts;
use crate::model::messages;

#[derive(Serialize, ToSchema)]
pub struct QueueRow {
    /// `generalist` or `engine`.
    #[schema(value_type = String)]
    pub track: Competition,
    /// On its track, from 1.
    pub position: usize,
    pub uid: u16,
    /// The model or the image.
    pub submission: String,
    /// `first`, `close_call`, `confirmation`, `session`, `review` or `parent`.
    pub waits_for: &'static str,
    /// The earliest that the budget and the schedule allow. Null while it awaits the owner or a parent.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expected: Option<Timestamp>,
}

#[derive(Serialize, ToSchema)]
pub struct SlotView {
    #[schema(value_type = String)]
    pub track: Competition,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub entries: Vec<SlotEntry>,
}

#[derive(Serialize, ToSchema)]
pub struct SlotEntry {
    pub uid: u16,
    pub submission: String,
    /// Its score in each shared round; an engine's, at its crowning.
    pub scores: Vec<f64>,
    pub crowned: bool,
}

pub fn queue(facts: &Facts, turns: &[Turn]) -> Vec<QueueRow> {
    let model = |(turn, position): (&Turn, usize)| QueueRow {
        track: Competition::Generalist,
        position,
        uid: turn.entry.commitment.uid,
        submission: turn.entry.commitment.model.to_string(),
        waits_for: messages::draw_name(turn.draw),
        expected: Some(turn.expected),
    };
    let engine = |((entry, wait), position): ((&engine::Entry, EngineWait), usize)| {
        let (waits_for, expected) = match wait {
            EngineWait::Session(from) => ("session", Some(from)),
            EngineWait::Review => ("review", None),
            EngineWait::Parent => ("parent", None),
        };
        QueueRow {
            track: Competition::Engine,
            position,
            uid: entry.commitment.uid,
            submission: entry.commitment.image.to_string(),
            waits_for,
            expected,
        }
    };
    turns
        .iter()
        .zip(1..)
        .map(model)
        .chain(waiting_engines(facts).into_iter().zip(1..).map(engine))
        .collect()
}

/// Each track's next slot, and every slot that has or had an entry.
pub fn slots(facts: &Facts) -> Vec<SlotView> {
    let state = facts.state;
    let rules = facts.rulebook.at(facts.now);
    let mut models = BTreeMap::from([(
        rules.slot.next_after(facts.now),
        BTreeMap::<_, (Vec<_>, _)>::new(),
    )]);
    for entry in state.model.entries.values() {
        if let Stage::Confirmed { slot } = entry.stage {
            models.entry(slot).or_default().entry(entry.id).or_default();
        }
        for result in &entry.results {
            if let DrawKind::SlotRound { slot } = result.kind
                && !state.model.undone_rounds.contains(&result.draw)
            {
                models
                    .entry(slot)
                    .or_default()
                    .entry(entry.id)
                    .or_default()
                    .0
                    .push(result.measured.score.total);
            }
        }
    }
    for (slot, holders) in &state.model.crownings {
        for id in holders {
            models.entry(*slot).or_default().entry(*id).or_default().1 = true;
        }
    }
    let model = |(id, (scores, crowned))| {
        let commitment = &state.model.entries.get(&id)?.commitment;
        Some(SlotEntry {
            uid: commitment.uid,
            submission: commitment.model.to_string(),
            scores,
            crowned,
        })
    };
    let mut slots: Vec<_> = (models.into_iter())
        .map(|(at, entries)| SlotView {
            track: Competition::Generalist,
            at,
            entries: entries.into_iter().filter_map(model).collect(),
        })
        .collect();

    let engines = &state.engine;
    let engine = |at, entry: Option<&engine::Entry>, score: Option<f64>| {
        let row = |entry: &engine::Entry| SlotEntry {
            uid: entry.commitment.uid,
            submission: entry.commitment.image.to_string(),
            scores: score.into_iter().collect(),
            crowned: score.is_some(),
        };
        SlotView {
            track: Competition::Engine,
            at,
            entries: entry.map(row).into_iter().collect(),
        }
    };
    slots.extend(engines.reigns.iter().map(|reign| {
        engine(
            reign.slot,
            engines.entries.get(&reign.entry),
            Some(reign.score),
        )
    }));
    let (challenger, at) = engines.confirmed().unzip();
    let next = at.unwrap_or(rules.engine.title.slot_from(facts.now));
    slots.extend(
        facts
            .has_engine_track
            .then(|| engine(next, challenger, None)),
    );
    slots.sort_by_key(|slot| std::cmp::Reverse(slot.at));
    slots
}
