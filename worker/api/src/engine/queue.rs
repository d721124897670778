//! The order and the expected times of the engines that wait.

use jiff::{SignedDuration, Timestamp};
use reax_rules::engine;

use crate::facts::Facts;

/// What an engine in the queue waits for.
#[derive(Clone, Copy)]
pub enum EngineWait {
    /// Its turn, which comes at this time at the earliest.
    Session(Timestamp),
    Review,
    Parent,
}

/// The engines that wait for a session, in order. Each batch is taken to last as long as the last one did.
pub fn waiting_engines<'a>(facts: &Facts<'a>) -> Vec<(&'a engine::Entry, EngineWait)> {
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
