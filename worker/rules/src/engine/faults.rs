//! What a failed screen or run costs an entry, if it is not the miner's fault.

use jiff::Timestamp;

use super::entry::Entry;
use super::event::Event;
use crate::common::{FaultRules, NextStep, cut};

/// A host fault costs the entry neither a try nor its place in the queue.
pub(super) fn excuse(entry: &Entry, rules: &FaultRules, now: Timestamp) -> Event {
    Event::HostFailed {
        entry: entry.id,
        retry_at: rules.retry_at(now),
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
