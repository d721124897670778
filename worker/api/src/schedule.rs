//! The queue and the slots of both tracks.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use reax_rules::model::{DrawKind, Stage, Turn};
use reax_rules::{Competition, engine};
use serde::Serialize;
use utoipa::ToSchema;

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

/// What an engine in the queue waits for.
#[derive(Clone, Copy)]
pub enum EngineWait {
    /// Its turn, which comes at this time at the earliest.
    Session(Timestamp),
    Review,
    Parent,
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
        .chain(engine_turns(facts).into_iter().zip(1..).map(engine))
        .collect()
}

/// The engines that wait for a session, in order. Each batch is taken to last as long as the last one did.
pub fn engine_turns<'a>(facts: &Facts<'a>) -> Vec<(&'a engine::Entry, EngineWait)> {
    let engines = &facts.state.engine;
    let now = facts.now;
    let rules = &facts.rulebook.at(now).engine.title;
    let waits = |entry: &&engine::Entry| {
        matches!(
            entry.stage,
            engine::Stage::Queued | engine::Stage::Contending { .. }
        )
    };
    let is_held =
        |entry: &engine::Entry| entry.is_held || (rules.requires_review && !entry.is_reviewed);
    let awaits_parent = |entry: &engine::Entry| engines.unscored_parent(entry, now).is_some();
    let is_in_batch = |entry: &engine::Entry| {
        let mut open = engines.batch.iter();
        open.any(|batch| batch.members.contains(&entry.id) && !batch.set_aside.contains(&entry.id))
    };
    let mut waiting: Vec<_> = engines
        .committed_entries()
        .filter(waits)
        .filter(|_| facts.has_engine_track)
        .collect();
    waiting.sort_by_key(|entry| {
        (
            is_held(entry),
            awaits_parent(entry),
            !is_in_batch(entry),
            entry.is_stalled(rules),
            entry.awaits_measurement(),
            entry.place_in_queue(),
        )
    });
    let worked = engines
        .receipts
        .iter()
        .rfind(|batch| !batch.measured.is_empty());
    let length = worked
        .and_then(|batch| Some(batch.closed?.duration_since(batch.opened)))
        .unwrap_or_default();
    let length = length.max(SignedDuration::from_secs(rules.check_s.into()));
    // The open session keeps its turn while it waits after a host fault.
    let open = (engines.session.as_ref()).and_then(|session| engines.entries.get(&session.entry));
    let now = open
        .and_then(|entry| entry.retry_at)
        .map_or(now, |retry_at| retry_at.max(now));
    let start = engines
        .batch
        .as_ref()
        .and_then(|batch| batch.opened.checked_add(length).ok())
        .unwrap_or(now);
    let mut batches = (0..).map(|place| (place / rules.batch_entries) as i32);
    let expected = |entry: &'a engine::Entry| match is_in_batch(entry) {
        _ if is_held(entry) => (entry, EngineWait::Review),
        _ if awaits_parent(entry) => (entry, EngineWait::Parent),
        true => (entry, EngineWait::Session(now)),
        false => {
            let wait = batches
                .next()
                .and_then(|batches| length.checked_mul(batches));
            let turn =
                wait.and_then(|wait| rules.next_check(start.max(now)).checked_add(wait).ok());
            let from =
                (turn.max(entry.retry_at)).max(engines.paused_until(&entry.commitment.hotkey, now));
            (entry, EngineWait::Session(from.unwrap_or(now)))
        }
    };
    waiting.into_iter().map(expected).collect()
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
            if let DrawKind::SlotRound { slot } = result.kind {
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
