//! What a failed run costs an entry, by whose fault it was.

use jiff::Timestamp;

use super::entry::{Entry, Hold, Stage, Wait, WaitReason};
use super::event::Event;
use super::settings::TrackRules;
use crate::common::{Code, Fault, FaultRules, NextStep, after, cut};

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
    let earlier = |runs: usize| {
        let latest = entry.runs.iter().rev().take(runs);
        latest.filter(|run| **run == Some(fault)).count()
    };
    let consequence = match fault {
        Fault::Host => return vec![retry],
        Fault::Miner if earlier(rules.strike_window.saturating_sub(1)) + 1 >= rules.strikes => {
            let text = format!("the model could not be run {} times", rules.strikes);
            Event::rejected(entry.id, Code::StruckOut.because(text))
        }
        Fault::Miner => retry,
        // Nobody loses a title to a failure that was never shown to be theirs.
        Fault::Unknown if entry.stage == Stage::Champion => retry,
        Fault::Unknown => match rules.after_unknown_fault(earlier(usize::MAX)) {
            NextStep::Retry => retry,
            NextStep::HoldForReview => Event::Held {
                entry: entry.id,
                hold: Hold::Failures,
            },
        },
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
    if fault == Fault::Host {
        return charge(entry, fault, rules, now);
    }
    let mut events = charge(entry, Fault::Unknown, rules, now);
    if let Some(Event::Delayed { wait, code, .. }) = events.last_mut() {
        wait.reason = WaitReason::Base("it could not be fetched or run".into());
        *code = Some(Code::BaseFailed);
    }
    events
}

/// Challengers wait for a holder that fails, until its pay is suspended. From then on it is no bar,
/// and the wait between its tries doubles, so that its failures take little of the GPU.
///
/// A host fault suspends no pay. But if it strikes only the holder, it ends the wait after as long.
pub(crate) fn charge_holder(
    holder: &Entry,
    fault: Fault,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let mut events = charge(holder, fault, rules.faults, now);
    let mut failed = holder.clone();
    failed.runs.push(Some(fault));
    let is_suspended = fault != Fault::Host && failed.is_suspended(&rules.suspension, now);
    let is_overdue = |since| after(since, rules.suspension.after_s) <= now;
    let Some(Event::Delayed { wait, .. }) = events.last_mut() else {
        return events;
    };
    if is_suspended {
        let further = failed
            .latest_failures()
            .saturating_sub(rules.suspension.failures);
        let doubled = rules.faults.retry_s.saturating_mul(1 << further.min(16));
        wait.until = after(now, doubled.min(rules.faults.base_retry_s));
    }
    if !holder.is_set_aside && (is_suspended || holder.waiting_since().is_some_and(is_overdue)) {
        events.push(Event::SetAside { entry: holder.id });
    }
    events
}
