//! Batches: when one starts, and whose session is next.

use jiff::Timestamp;

use super::entry::{Entry, EntryId, Stage};
use super::event::Event;
use super::settings::{ActiveRules, TitleRules};
use super::state::{Batch, State};

impl State {
    /// Whether neither a hold, a retry's delay nor a pause stops work on the entry. A pause spares
    /// the champion, whose title is an honest one.
    pub(super) fn may_try(&self, entry: &Entry, at: Timestamp) -> bool {
        let is_paused = self.paused_until(&entry.commitment.hotkey, at).is_some();
        !entry.is_held
            && entry.retry_at.is_none_or(|retry_at| retry_at <= at)
            && (!is_paused || entry.stage == Stage::Champion)
    }

    fn is_ready(&self, entry: &Entry, rules: &TitleRules, at: Timestamp) -> bool {
        let is_cleared = || {
            entry.copies.is_some()
                && (entry.is_reviewed || !rules.requires_review)
                && self.unscored_parent(entry).is_none()
        };
        self.may_try(entry, at)
            && entry.screened.is_some()
            && (entry.stage == Stage::Champion || entry.stage.is_open() && is_cleared())
    }
}

/// Whether the next check would start a batch.
pub(super) fn has_work(state: &State, rules: &TitleRules, at: Timestamp) -> bool {
    let is_unconfirmed =
        |entry: &&Entry| matches!(entry.stage, Stage::Queued | Stage::Contending { .. });
    let mut waiting = state.committed_entries().filter(is_unconfirmed);
    waiting.any(|entry| state.is_ready(entry, rules, at))
}

pub(super) fn step(
    state: &State,
    rules: &ActiveRules,
    at: Timestamp,
    block_hash: &str,
) -> Option<Event> {
    match &state.batch {
        _ if state.session.is_some() => None,
        None => open(state, rules.title, at, block_hash),
        Some(batch) => Some(match next_entry(state, batch, rules.title, at) {
            Some(entry) => Event::SessionOpened {
                session: state.sessions_opened + 1,
                entry,
            },
            None => Event::BatchClosed,
        }),
    }
}

/// A check starts a batch if an entry waits for a first or a confirming session. The daily batch
/// starts in any case, and leaves its receipt.
fn open(state: &State, rules: &TitleRules, at: Timestamp, block_hash: &str) -> Option<Event> {
    let previous = state.last_daily.unwrap_or(state.setup.as_ref()?.since);
    let daily = Some(rules.last_daily(at)).filter(|&daily| previous < daily);
    let check = rules.last_check(at);
    let is_used = state
        .receipts
        .last()
        .is_some_and(|batch| rules.last_check(batch.opened) == check);
    if daily.is_none() && is_used {
        return None;
    }
    let is_ready = |entry: &&Entry| state.is_ready(entry, rules, at);
    let is_new =
        |entry: &&Entry| entry.awaits_measurement() && (daily.is_some() || entry.cleared <= check);
    let mut new: Vec<_> = state
        .committed_entries()
        .filter(is_new)
        .filter(is_ready)
        .collect();
    new.sort_by_key(|entry| entry.place_in_queue());
    new.truncate(rules.batch_entries);
    let contender = state.contenders().find(is_ready);
    if daily.is_none() && new.is_empty() && contender.is_none() {
        return None;
    }

    let pending = state.confirmed().map(|(entry, _)| entry).filter(is_ready);
    let rivals: Vec<_> = pending.into_iter().chain(contender).chain(new).collect();
    // The champion goes first, so that every rival meets the bar that this batch leaves.
    let champion = state
        .champion()
        .map(|(_, entry)| entry)
        .filter(|_| !rivals.is_empty());
    Some(Event::BatchOpened {
        batch: state.batches_opened + 1,
        daily,
        block_hash: block_hash.into(),
        members: champion
            .filter(is_ready)
            .into_iter()
            .chain(rivals)
            .map(|entry| entry.id)
            .collect(),
    })
}

/// Each member has one session. Then contenders get their confirming ones, the earliest first.
fn next_entry(state: &State, batch: &Batch, rules: &TitleRules, at: Timestamp) -> Option<EntryId> {
    let sessions = |entry: &Entry| batch.measured.iter().filter(|&&id| id == entry.id).count();
    // It waits for the next batch rather than lose its parent's run to other entries.
    let lacks_parent_run = |entry: &Entry| {
        (1..=batch.parent_runs).contains(&rules.parent_runs)
            && entry.stage != Stage::Champion
            && !entry.parents().is_empty()
    };
    let members = batch.members.iter().filter_map(|id| state.entries.get(id));
    let confirmations = state
        .contenders()
        .filter(|entry| sessions(entry) < rules.sessions);
    let mut next = members
        .filter(|entry| sessions(entry) == 0)
        .chain(confirmations);
    let next = next.find(|entry| {
        state.is_ready(entry, rules, at)
            && !batch.set_aside.contains(&entry.id)
            && !lacks_parent_run(entry)
    });
    next.map(|entry| entry.id)
}
