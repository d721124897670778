//! What a failed run costs an entry, by whose fault it was.

use jiff::Timestamp;

use super::entry::{Entry, Hold, Stage, Wait, WaitReason};
use super::event::Event;
use crate::common::{Code, Fault, FaultRules, after, cut};

pub(crate) fn delay(entry: &Entry, reason: WaitReason, seconds: u32, now: Timestamp) -> Event {
    Event::Delayed {
        entry: entry.id,
        wait: Wait {
            until: after(now, seconds),
            reason,
        },
        code: None,
    }
}

pub(crate) fn wait_for_base(entry: &Entry, why: &str, seconds: u32, now: Timestamp) -> Event {
    Event::Delayed {
        entry: entry.id,
        wait: Wait {
            until: after(now, seconds),
            reason: WaitReason::Base(cut(why)),
        },
        code: Some(Code::BaseUnusable),
    }
}

pub(crate) fn charge(
    entry: &Entry,
    fault: Fault,
    rules: &FaultRules,
    now: Timestamp,
) -> Vec<Event> {
    let retry = delay(entry, WaitReason::Fault(fault), rules.retry_s, now);
    // This run is not in `entry.runs` yet.
    let among_last = |runs: usize| {
        let earlier = entry.runs.iter().rev().take(runs.saturating_sub(1));
        1 + earlier.filter(|run| **run == Some(fault)).count()
    };
    let consequence = match fault {
        Fault::Host => return vec![retry],
        Fault::Miner if among_last(rules.strike_window) >= rules.strikes => {
            let text = format!("the model could not be run {} times", rules.strikes);
            Event::rejected(entry.id, Code::StruckOut.because(text))
        }
        // Nobody loses a title to a failure that was never shown to be theirs.
        Fault::Unknown
            if entry.stage != Stage::Champion && among_last(usize::MAX) >= rules.unknown_limit =>
        {
            Event::Held {
                entry: entry.id,
                hold: Hold::Failures,
            }
        }
        Fault::Miner | Fault::Unknown => retry,
    };
    vec![
        Event::RunFailed {
            entry: entry.id,
            fault,
        },
        consequence,
    ]
}

/// A base's failure is never a strike, but it must add up: the miner chose the base, and each of
/// its runs sees sealed items.
pub(crate) fn charge_base(
    entry: &Entry,
    fault: Fault,
    rules: &FaultRules,
    now: Timestamp,
) -> Vec<Event> {
    let fault = if fault == Fault::Host {
        Fault::Host
    } else {
        Fault::Unknown
    };
    let mut events = charge(entry, fault, rules, now);
    if let Some(Event::Delayed { wait, code, .. }) = events.last_mut() {
        wait.reason = WaitReason::Base("it could not be run on the draw".into());
        *code = Some(Code::BaseFailed);
    }
    events
}
