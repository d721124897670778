//! Who contends, who is the pending challenger, and who holds the title.

use jiff::Timestamp;

use super::entry::{Entry, Stage};
use super::event::Event;
use super::settings::ActiveRules;
use super::state::State;
use crate::common::{Code, Reason};

/// The first change of the challengers' standings that is due.
pub(super) fn step(
    state: &State,
    rules: &ActiveRules,
    at: Timestamp,
    block: u64,
) -> Option<Vec<Event>> {
    let some = |events: Vec<Event>| (!events.is_empty()).then_some(events);
    some(state.committed_entries().filter_map(invalidate).collect())
        .or_else(|| drop_or_crown(state, rules, at, block).map(|event| vec![event]))
        .or_else(|| some(contend(state, rules, at)))
        .or_else(|| confirm(state, rules))
}

/// `why`, after the loss of the title if the entry holds it.
pub(super) fn remove(entry: &Entry, block: u64, why: Event) -> Vec<Event> {
    let vacated = Event::Vacated {
        entry: entry.id,
        block,
    };
    (entry.stage == Stage::Champion)
        .then_some(vacated)
        .into_iter()
        .chain([why])
        .collect()
}

/// Two sessions in a row that are not valid cost the title. The last of them must be under these
/// rules, so that no edit of the rules ends a title by itself.
pub(super) fn vacate(
    state: &State,
    rules: &ActiveRules,
    rules_start: Timestamp,
    block: u64,
) -> Option<Vec<Event>> {
    let (_, champion) = state.champion()?;
    let in_a_row = champion.not_valid_in_a_row();
    let latest = champion
        .measurements
        .last()
        .filter(|latest| in_a_row >= rules.title.vacate_after && latest.at >= rules_start)?;
    let why = latest
        .reason
        .as_deref()
        .unwrap_or("its gain is under the minimum");
    let reason = Code::NotValidInARow.because(format!(
        "{in_a_row} sessions in a row were not valid: {why}"
    ));
    Some(remove(champion, block, Event::invalid(champion.id, reason)))
}

/// One invalid session ends any entry but the champion.
fn invalidate(entry: &Entry) -> Option<Event> {
    let can_end = entry.stage == Stage::Measured || entry.stage.is_challenging();
    let reason = entry
        .measurements
        .last()
        .filter(|_| can_end)?
        .reason
        .clone()?;
    Some(Event::invalid(
        entry.id,
        Code::InvalidSession.because(reason),
    ))
}

/// The pending challenger keeps its place only while it is over every bar, and is crowned at its
/// slot with its lowest score. A session that is under way, or that it has missed, comes first.
fn drop_or_crown(state: &State, rules: &ActiveRules, at: Timestamp, block: u64) -> Option<Event> {
    let (entry, slot) = state.confirmed()?;
    if let Some(reason) = state.obstacle(entry, rules.track, at) {
        return Some(Event::dropped(entry.id, reason));
    }
    let score = entry.lowest_valid_score()?;
    // Only an entry from upstream's files can have come this far unscreened.
    let is_proven = entry.screened.is_some() && entry.missed_sessions == 0;
    if !is_proven && entry.is_given_up(at) {
        let reason = Code::CannotBeMeasured.because("it could not be measured for a day");
        return Some(Event::dropped(entry.id, reason));
    }
    let awaits_champion = (state.champion())
        .is_some_and(|(_, champion)| champion.screened.is_none() && !champion.is_given_up(at));
    let waits = !is_proven || awaits_champion || state.session_of(entry.id).is_some();
    (slot <= at && !waits).then_some(Event::Crowned {
        entry: entry.id,
        score,
        slot,
        block,
    })
}

/// Of the entries over every bar, those contend that tie with the best and could take the pending
/// challenger's place.
fn contend(state: &State, rules: &ActiveRules, at: Timestamp) -> Vec<Event> {
    let measured = state.committed_entries();
    let measured =
        measured.filter(|entry| entry.stage == Stage::Measured || entry.stage.is_challenging());
    let field: Vec<_> = measured
        .map(|entry| (entry, state.obstacle(entry, rules.track, at)))
        .collect();
    let clear =
        (field.iter()).filter(|(entry, obstacle)| obstacle.is_none() && !entry.is_given_up(at));
    let best = clear.map(|(entry, _)| pooled(entry)).fold(0.0, f64::max);
    let pending = state.confirmed();
    let margin = rules.track.margin();
    let change = |(entry, obstacle): (&Entry, Option<Reason>)| {
        let outrun = || match pending {
            Some((pending, _)) if !displaces(entry, pending, margin) => {
                Some(Code::DoesNotDisplace.because(format!(
                    "it does not displace UID {}",
                    pending.commitment.uid
                )))
            }
            _ => beats(best, pooled(entry), margin)
                .then(|| Code::RivalIsFaster.because("a rival is faster by the margin")),
        };
        match (&entry.stage, obstacle.or_else(outrun)) {
            (Stage::Measured, None) => Some(Event::Contending { entry: entry.id }),
            (Stage::Contending { .. }, Some(reason)) => Some(Event::dropped(entry.id, reason)),
            _ => None,
        }
    };
    field.into_iter().filter_map(change).collect()
}

/// A later commitment must beat the pending challenger's pooled score by the margin. A tie goes to
/// the earlier one.
fn displaces(rival: &Entry, pending: &Entry, margin: f64) -> bool {
    if rival.id < pending.id {
        !beats(pooled(pending), pooled(rival), margin)
    } else {
        beats(pooled(rival), pooled(pending), margin)
    }
}

fn beats(score: f64, other: f64, margin: f64) -> bool {
    score > other && score >= other * (1.0 + margin)
}

fn pooled(entry: &Entry) -> f64 {
    entry.pooled_score().unwrap_or(0.0)
}

/// A contender that still contends after a fresh session is confirmed, and only then takes the
/// pending challenger's place: one lucky session must not cost that its slot.
fn confirm(state: &State, rules: &ActiveRules) -> Option<Vec<Event>> {
    let entry = state.contenders().find(|entry| {
        let count = entry.measurements.len();
        count >= rules.title.sessions
            && matches!(entry.stage, Stage::Contending { sessions } if count > sessions)
    })?;
    let confirmed_at = entry.measurements.last()?.at;
    let displaced = match state.confirmed() {
        // That slot came first, however late the worker gets to it.
        Some((_, slot)) if slot < confirmed_at => return None,
        pending => pending.map(|(pending, _)| {
            let text = format!("UID {} has displaced it", entry.commitment.uid);
            Event::dropped(pending.id, Code::Displaced.because(text))
        }),
    };
    let slot = rules.title.slot_from(confirmed_at);
    Some(
        displaced
            .into_iter()
            .chain([Event::Confirmed {
                entry: entry.id,
                slot,
            }])
            .collect(),
    )
}
