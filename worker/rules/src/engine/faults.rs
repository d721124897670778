//! What a failed screen or run costs an entry, if it is not the miner's fault.

use jiff::Timestamp;

use super::entry::Entry;
use super::event::Event;
use crate::common::{FaultRules, after, cut};

/// A host fault costs the entry neither a try nor its place in the queue.
pub(super) fn excuse(entry: &Entry, rules: &FaultRules, now: Timestamp) -> Event {
    Event::Voided {
        entry: entry.id,
        retry_at: after(now, rules.retry_s),
    }
}

/// The entry queues last, and after its last try waits for the owner. A champion keeps its title.
pub(super) fn charge_unknown(
    entry: &Entry,
    why: &str,
    rules: &FaultRules,
    now: Timestamp,
) -> Vec<Event> {
    let retry_at = after(now, rules.retry_s);
    let failed = Event::Failed {
        entry: entry.id,
        reason: cut(why),
        retry_at,
    };
    let is_last = entry.failures.len() + 1 >= rules.unknown_limit;
    [failed]
        .into_iter()
        .chain(is_last.then_some(Event::Held { entry: entry.id }))
        .collect()
}
