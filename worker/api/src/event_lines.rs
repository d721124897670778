//! What an event means, in one line for the worker's log.

use reax_rules::Repair;
use reax_rules::model::{DrawKind, EntryId, Event, State};

use crate::engine::engine_log_line;
use crate::model::{detail, status};
use crate::reviews::{identify_entry, order_log_line};
use crate::time::minute;

/// The log line for an event that was just applied to `state`, if the event deserves one.
pub fn log_line(state: &reax_rules::State, event: &reax_rules::Event) -> Option<String> {
    match event {
        reax_rules::Event::Model(event) => model_log_line(&state.model, event),
        reax_rules::Event::Engine(event) => engine_log_line(&state.engine, event),
        reax_rules::Event::Ordered(order) => Some(order_log_line(state, order)),
        reax_rules::Event::Repaired(repair) => repair_log_line(state, repair),
    }
}

fn repair_log_line(state: &reax_rules::State, repair: &Repair) -> Option<String> {
    Some(match *repair {
        Repair::ClockSetBack { rewind, .. } => format!(
            "the clock was ahead, so the times up to {} are set back to {}",
            minute(rewind.from),
            minute(rewind.to)
        ),
        Repair::BlockSetBack { block } => {
            format!("a block number was too high, so the highest block is set back to {block}")
        }
        Repair::Redated { subject, dated } => format!(
            "the commitment of UID {} dates from block {}, at {}",
            identify_entry(state, subject).0,
            dated.block,
            minute(dated.made)
        ),
        Repair::AttemptResumed { .. } => return None,
    })
}

fn model_log_line(state: &State, event: &Event) -> Option<String> {
    let uids = |ids: &[EntryId]| {
        let entries = ids.iter().filter_map(|id| state.entries.get(id));
        entries
            .map(|entry| format!("UID {}", entry.commitment.uid))
            .collect::<Vec<_>>()
            .join(", ")
    };
    Some(match event {
        Event::Committed { commitment, .. } => {
            format!("UID {} commits {}", commitment.uid, commitment.model)
        }
        Event::DrawOpened { draw, group } if group.members.is_empty() => {
            format!("draw {}: a new try of {}", draw.0, uids(&group.holders))
        }
        Event::DrawOpened { draw, group } => {
            let kind = match group.kind {
                DrawKind::Screening => "screening",
                DrawKind::First => "first draw",
                DrawKind::CloseCall => "close call",
                DrawKind::Confirmation => "confirmation",
                DrawKind::SlotRound { .. } => "slot round",
            };
            format!("draw {}: {kind} of {}", draw.0, uids(&group.members))
        }
        Event::Scored { entry, result } => {
            let score = result.measured.score.total;
            format!(
                "draw {}: {} scores {score:.2}",
                result.draw.0,
                uids(&[*entry])
            )
        }
        Event::CopiesChecked { entry, copies } if !copies.parents.is_empty() => {
            format!("{} derives from {}", uids(&[*entry]), uids(&copies.parents))
        }
        Event::Rechecked {
            entry,
            nearest_base,
            copies,
        } => {
            let parents = match copies.parents.is_empty() {
                true => "no entry".into(),
                false => uids(&copies.parents),
            };
            format!(
                "{} is checked again: its nearest base is {}, and it derives from {parents}",
                uids(&[*entry]),
                nearest_base.model
            )
        }
        Event::Crowned { slot, holders } => {
            format!(
                "crowned at the slot of {}: {}",
                minute(*slot),
                uids(holders)
            )
        }
        Event::Withdrawn { entry, .. }
        | Event::OverLimit { entry, .. }
        | Event::CarriedOver { entry, .. }
        | Event::Cleared { entry }
        | Event::Admitted { entry, .. }
        | Event::Rejected { entry, .. }
        | Event::Copied { entry, .. }
        | Event::Delayed { entry, .. }
        | Event::Held { entry, .. }
        | Event::CloseCall { entry }
        | Event::Passed { entry, .. }
        | Event::Confirmed { entry, .. }
        | Event::NotBetter { entry, .. }
        | Event::Reinstated { entry }
        | Event::HoldersChanged { entry }
        | Event::AttemptRestored { entry }
        | Event::Restarted { entry } => {
            let entry = state.entries.get(entry)?;
            format!(
                "UID {} is {}: {}",
                entry.commitment.uid,
                status(entry),
                detail(entry)
            )
        }

        Event::SetAside { entry } => {
            format!(
                "{} cannot be run, so it is no bar until it can",
                uids(&[*entry])
            )
        }
        Event::SlotMissed { entry, slot } => {
            format!(
                "{} has missed the slot of {}",
                uids(&[*entry]),
                minute(*slot)
            )
        }
        Event::SlotReopened { .. } if state.holders().is_empty() => {
            "the title is vacant again".into()
        }
        Event::SlotReopened { .. } => {
            format!("the title is back with {}", uids(state.holders()))
        }
        Event::NotAModel { .. }
        | Event::Rewritten { .. }
        | Event::RejectedSeen { .. }
        | Event::Voided { .. }
        | Event::Requeued { .. }
        | Event::StrikeLifted { .. }
        | Event::Inherited { .. }
        | Event::CopiesChecked { .. }
        | Event::RunFailed { .. }
        | Event::DrawClosed { .. }
        | Event::AnswersSealed { .. }
        | Event::RoundPlayed { .. } => {
            return None;
        }
    })
}
