//! Who is next in the models' queue, and about when.

use jiff::Timestamp;

use super::draw::DrawKind;
use super::entry::{Entry, Hold, Stage};
use super::settings::TrackRules;
use super::state::{BUDGET_WINDOW_S, State};
use super::{queue, slot};
use crate::common::after;

pub struct Turn<'a> {
    pub entry: &'a Entry,
    pub draw: DrawKind,
    /// If the budget is all that it waits for. Downloads, failures and engines can make it later.
    pub expected: Timestamp,
    /// The first slot that it could play.
    pub slot: Timestamp,
}

/// The entries that wait for a draw, in the order in which they will get one.
pub fn forecast<'a>(state: &'a State, rules: &TrackRules, now: Timestamp) -> Vec<Turn<'a>> {
    let waits = |entry: &'a Entry| {
        let (draw, from) = match entry.stage {
            _ if entry.hold == Some(Hold::Failures) => return None,
            Stage::Queued => (
                DrawKind::First,
                queue::next_cycle(state, DrawKind::First, rules),
            ),
            Stage::CloseCall => (DrawKind::CloseCall, None),
            Stage::PendingConfirm { due } => (DrawKind::Confirmation, Some(due)),
            _ => return None,
        };
        let is_drawn = state
            .open_draw
            .iter()
            .any(|open| open.group.members.contains(&entry.id));
        let from = from
            .max(entry.wait.as_ref().map(|wait| wait.until))
            .filter(|_| !is_drawn);
        Some((
            from.unwrap_or(now).max(now),
            !is_drawn,
            std::cmp::Reverse(draw),
            queue::rank(entry, now),
            entry,
        ))
    };
    let mut waiting: Vec<_> = state.all_active().filter_map(waits).collect();
    waiting.sort_by_key(|&(from, is_undrawn, draw, rank, _)| (from, is_undrawn, draw, rank));

    // Each draw also runs the holders and a base.
    let overhead = state.holders().len() + 1;
    let recent = state
        .recent_runs
        .iter()
        .filter(|(at, _)| now < after(*at, BUDGET_WINDOW_S));
    let mut hour = recent.clone().map(|(at, _)| *at).min().unwrap_or(now);
    let mut runs = recent.map(|(_, runs)| runs).sum::<usize>() + overhead;
    let turn =
        |(from, _, draw, _, entry): (Timestamp, _, std::cmp::Reverse<DrawKind>, _, &'a Entry)| {
            let is_full = runs > overhead && runs >= rules.queue.runs_per_hour;
            if is_full || from >= after(hour, BUDGET_WINDOW_S) {
                hour = from.max(after(hour, BUDGET_WINDOW_S));
                runs = overhead;
            }
            runs += 1;
            let draw = draw.0;
            let expected = from.max(hour);
            let wait_s = if draw == DrawKind::Confirmation {
                0
            } else {
                rules.stage.confirm_after_s
            };
            let first = entry.first_draw().map_or(expected, |result| result.at);
            Turn {
                entry,
                draw,
                expected,
                slot: slot::next(entry, rules.slot, after(first, wait_s).max(expected)),
            }
        };
    waiting.into_iter().map(turn).collect()
}
