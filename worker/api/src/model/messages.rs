//! The messages that say where a model entry stands and what comes next for it.

use jiff::Timestamp;
use reax_rules::model::{DrawKind, Entry, Hold, Stage, Turn, WaitReason};
use reax_rules::{Fault, Rules};

use crate::time::minute;

pub fn status(entry: &Entry) -> &'static str {
    match entry.stage {
        _ if entry.stage.is_open() && entry.hold.is_some() => "awaiting_review",
        Stage::Queued => "queued",
        Stage::CloseCall => "close_call",
        Stage::PendingConfirm { .. } => "pending_confirm",
        Stage::Confirmed { .. } => "confirmed",
        Stage::Champion => "champion",
        Stage::FormerChampion => "former_champion",
        Stage::NotBetter { .. } => "not_better",
        Stage::Rejected { .. } => "rejected",
        Stage::Withdrawn => "withdrawn",
    }
}

pub fn detail(entry: &Entry) -> String {
    if let Some(wait) = &entry.wait {
        let why = match &wait.reason {
            WaitReason::Repo => "waiting for the repo: it is private, gated or missing".into(),
            WaitReason::Base(why) => format!("waiting for its base: {why}"),
            WaitReason::TitleHolder => "waiting for a title holder that failed to run".into(),
            WaitReason::Fault(Fault::Host) => "our host failed, at no cost to the entry".into(),
            WaitReason::Fault(Fault::Miner) => "the model failed to run, which is a strike".into(),
            WaitReason::Fault(Fault::Unknown) => "the run failed, for no known cause".into(),
        };
        return format!("{why}; next try from {}", minute(wait.until));
    }
    match entry.hold.as_ref().filter(|_| entry.stage.is_open()) {
        Some(Hold::Failures) => return "its runs keep failing for no known cause".into(),
        Some(Hold::Flagged(why)) => return format!("held for review: {why}"),
        None => {}
    }
    match &entry.stage {
        Stage::Queued if entry.package.is_none() => "waiting for admission".into(),
        Stage::Queued => "waiting for its first draw".into(),
        Stage::CloseCall => "a close call, which gets one more first-stage draw".into(),
        Stage::PendingConfirm { due } => format!("passed; confirmation from {}", minute(*due)),
        Stage::Confirmed { slot } => format!("plays the slot of {}", minute(*slot)),
        Stage::Champion => "holds the title".into(),
        Stage::FormerChampion => "was dethroned".into(),
        Stage::NotBetter { reason } | Stage::Rejected { reason } => reason.clone(),
        Stage::Withdrawn => "its commitment changed or its hotkey left".into(),
    }
}

pub fn draw_name(kind: DrawKind) -> &'static str {
    match kind {
        DrawKind::Screening => "screening",
        DrawKind::First => "first",
        DrawKind::CloseCall => "close_call",
        DrawKind::Confirmation => "confirmation",
        DrawKind::SlotRound { .. } => "slot_round",
    }
}

/// `turn` is its place in the queue, if it has one.
pub fn next(entry: &Entry, turn: Option<(usize, &Turn)>, rules: &Rules, now: Timestamp) -> String {
    const REVIEW: &str = "The owner must clear it before it can play a slot.";
    if let Some((
        place,
        Turn {
            draw,
            expected,
            slot,
            ..
        },
    )) = turn
    {
        let draw = match draw {
            DrawKind::Confirmation => "confirmation draw",
            DrawKind::CloseCall => "second first-stage draw",
            _ => "first draw",
        };
        let then = match entry.hold {
            Some(_) => REVIEW.into(),
            None => format!("If it passes, it can play the slot of {}.", minute(*slot)),
        };
        return format!(
            "It is number {place} in the queue. Its {draw} can start from {}. {then}",
            minute(*expected)
        );
    }
    match entry.stage {
        _ if entry.stage.is_open() && entry.hold.is_some() => REVIEW.into(),
        Stage::Confirmed { slot } => {
            format!(
                "It is crowned at the slot of {}, unless another confirmed entry beats it there.",
                minute(slot)
            )
        }
        Stage::Champion => format!(
            "It answers every challenger's draw. The title can next change on {}.",
            minute(rules.slot.next_after(now))
        ),
        Stage::FormerChampion => {
            "It has a paid place while it is one of the two that were dethroned last.".into()
        }
        Stage::Withdrawn if entry.pruned_after_pass.is_some() => format!(
            "If it is committed again within {} hours of its prune, it keeps its first draw.",
            rules.queue.carry_over_s / 3600
        ),
        _ => "Nothing. To try again, commit a new revision.".into(),
    }
}
