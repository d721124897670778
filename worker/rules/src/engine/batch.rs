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
                && self.unscored_parent(entry, at).is_none()
        };
        self.may_try(entry, at)
            && entry.screened.is_some()
            && (entry.stage == Stage::Champion || entry.stage.is_open() && is_cleared())
    }
}

/// Whether the next check would start a batch.
pub(super) fn has_work(state: &State, rules: &TitleRules, at: Timestamp) -> bool {
    (state.committed_entries())
        .any(|entry| needs_session(entry, rules) && state.is_ready(entry, rules, at))
}

/// Whether the entry cannot go on without a session.
fn needs_session(entry: &Entry, rules: &TitleRules) -> bool {
    match entry.stage {
        Stage::Queued | Stage::Contending { .. } => true,
        Stage::Confirmed { .. } => entry.missed_sessions > 0,
        _ => entry.is_suspended(rules),
    }
}

pub(super) fn step(state: &State, rules: &ActiveRules, at: Timestamp) -> Option<Event> {
    match &state.batch {
        _ if state.session.is_some() => None,
        None => open(state, rules.title, at),
        Some(batch) => Some(match next_entry(state, batch, rules.title, at) {
            Some(entry) => Event::SessionOpened {
                session: state.sessions_opened + 1,
                entry,
            },
            None => Event::BatchClosed,
        }),
    }
}

/// A check starts a batch if an entry needs a session. The daily batch starts in any case, and leaves
/// its receipt.
fn open(state: &State, rules: &TitleRules, at: Timestamp) -> Option<Event> {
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
    let members = members(state, rules, daily.is_some(), at);
    (daily.is_some() || !members.is_empty()).then(|| Event::BatchOpened {
        batch: state.batches_opened + 1,
        daily,
        block_hash: None,
        members,
    })
}

/// The champion and the pending challenger are measured again for a rival's first try, not for its retries.
fn members(state: &State, rules: &TitleRules, is_daily: bool, at: Timestamp) -> Vec<EntryId> {
    let is_ready = |entry: &&Entry| state.is_ready(entry, rules, at);
    let is_new = |entry: &&Entry| {
        entry.awaits_measurement() && (is_daily || entry.cleared <= rules.last_check(at))
    };
    let waiting = state.committed_entries().filter(is_new).filter(is_ready);
    let (stalled, mut new): (Vec<_>, Vec<_>) = waiting.partition(|entry| entry.is_stalled(rules));
    new.sort_by_key(|entry| entry.place_in_queue());
    new.truncate(rules.batch_entries);
    new.extend(stalled.into_iter().min_by_key(|entry| entry.retry_at));
    let contender = state.contenders().find(is_ready);
    let rivals: Vec<_> = contender.into_iter().chain(new).collect();
    let has_first_try = rivals.iter().any(|entry| entry.retry_at.is_none());

    let pending = (state.confirmed().map(|(entry, _)| entry))
        .filter(is_ready)
        .filter(|entry| has_first_try || is_daily || needs_session(entry, rules));
    let is_due_daily = |champion: &Entry| {
        pending.is_some()
            || champion.outage.is_some()
            || champion.missed_sessions + champion.not_valid_in_a_row() > 0
    };
    let champion = (state.champion().map(|(_, entry)| entry))
        .filter(is_ready)
        .filter(|entry| {
            has_first_try || is_daily && is_due_daily(entry) || needs_session(entry, rules)
        });
    // The champion goes first, so that every rival meets the bar that this batch leaves.
    let members = champion.into_iter().chain(pending).chain(rivals);
    members.map(|entry| entry.id).collect()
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
