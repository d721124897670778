//! Tells the events that matter to a newcomer, each in a sentence.

use reax_rules::model::{self, DrawKind, DrawResult, EntryId};
use reax_rules::{Event, State, engine};

/// An engine is measured again each day until its slot, which adds nothing to the story.
const TOLD_SESSIONS: usize = 2;

/// `event` has just been applied to `state`.
pub fn sentence(state: &State, event: &Event) -> Option<String> {
    match event {
        Event::Model(event) => model_sentence(state, event),
        Event::Engine(event) => engine_sentence(state, event),
        Event::Ordered(_) | Event::Repaired(_) => None,
    }
}

fn model_sentence(state: &State, event: &model::Event) -> Option<String> {
    let miner = |id: &EntryId| format!("UID {}", state.model.entries[id].commitment.uid);
    Some(match event {
        model::Event::Committed {
            entry, commitment, ..
        } => format!(
            "{} enters the model {}.",
            miner(entry),
            commitment.model.repo
        ),
        model::Event::Scored { entry, result } => {
            format!("{} {}.", miner(entry), score(result))
        }
        model::Event::CloseCall { entry } => format!(
            "  That is a close call, so {} gets one more draw.",
            miner(entry)
        ),
        model::Event::Passed { entry, .. } => format!(
            "  {} passes, and must do so again on fresh items.",
            miner(entry)
        ),
        model::Event::Confirmed { entry, .. } => format!(
            "  {} is confirmed, and waits for the next slot.",
            miner(entry)
        ),
        model::Event::NotBetter { entry, reason, .. }
        | model::Event::Rejected { entry, reason, .. } => {
            format!("  {} is out: {reason}.", miner(entry))
        }
        model::Event::Crowned { holders, .. } => {
            let holders: Vec<_> = holders.iter().map(miner).collect();
            format!("The title goes to {}.", holders.join(" and "))
        }

        _ => return None,
    })
}

fn score(result: &DrawResult) -> String {
    let draw = match result.kind {
        DrawKind::Screening | DrawKind::First => "its first draw",
        DrawKind::CloseCall => "its second draw",
        DrawKind::Confirmation => "its confirmation draw",
        DrawKind::SlotRound { .. } => "a round of the slot",
    };
    let total = result.measured.score.total;
    match result.measured.over_base {
        Some(over) => format!(
            "scores {total:.1} on {draw}, {:+.1} ± {:.1} against its base",
            over.gain, over.se
        ),
        None => format!("scores {total:.1} on {draw}"),
    }
}

fn engine_sentence(state: &State, event: &engine::Event) -> Option<String> {
    let entries = &state.engine.entries;
    let miner = |id: &engine::EntryId| format!("UID {}", entries[id].commitment.uid);
    Some(match event {
        engine::Event::Committed { entry, .. } => {
            format!("{} enters an inference engine.", miner(entry))
        }
        engine::Event::SessionClosed { entry, measurement }
            if entries[entry].measurements.len() <= TOLD_SESSIONS =>
        {
            match measurement.score() {
                Some(score) => format!(
                    "The engine of {} runs at {score:.2} times the reference's speed.",
                    miner(entry)
                ),
                None => format!(
                    "The engine of {} fails: {}.",
                    miner(entry),
                    measurement.reason.as_ref()?
                ),
            }
        }
        engine::Event::Crowned { entry, .. } => {
            format!("The engine title goes to {}.", miner(entry))
        }
        _ => return None,
    })
}
