//! What a failed screen or run costs an entry, if it is not the miner's fault.

use jiff::Timestamp;

use super::entry::Entry;
use super::event::Event;
use super::settings::TrackRules;
use super::state::Session;
use crate::common::{FaultRules, NextStep, after, cut};

/// A stalled entry waits this many times as long for its next try.
const STALLED_RETRY_FACTOR: u32 = 6;

/// A host fault costs the entry no try. `session` is its own, if it has one.
pub(super) fn excuse(
    entry: &Entry,
    session: Option<&Session>,
    rules: &TrackRules,
    now: Timestamp,
) -> Event {
    let title = &rules.engine.title;
    // The whole batch waits for an open session.
    let keeps_session =
        session.is_some_and(|session| session.host_failures + 1 < session.void_limit(entry, title));
    let is_stalled = entry.host_failures() + 1 >= title.void_limit;
    let factor = match is_stalled && !keeps_session {
        true => STALLED_RETRY_FACTOR,
        false => 1,
    };
    Event::HostFailed {
        entry: entry.id,
        retry_at: after(now, rules.faults.retry_s.saturating_mul(factor)),
    }
}

/// The entry queues last, and after its last try waits for the owner. A champion keeps its title.
pub(super) fn charge_unknown(
    entry: &Entry,
    why: &str,
    rules: &FaultRules,
    now: Timestamp,
) -> Vec<Event> {
    let retry_at = rules.retry_at(now);
    let failed = Event::Failed {
        entry: entry.id,
        reason: cut(why),
        retry_at,
    };
    match rules.after_unknown_fault(entry.failures.len()) {
        NextStep::Retry => vec![failed],
        NextStep::HoldForReview => vec![failed, Event::Held { entry: entry.id }],
    }
}
