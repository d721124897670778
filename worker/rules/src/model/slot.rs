//! Crowning slots: when they are, and who takes the title at one.

use jiff::Timestamp;

use sealed_pools::Gain;

use super::bars::{derived_bar, entry_floor};
use super::draw::{DrawKind, Measured, OverParent, Round};
use super::entry::{Entry, Hold, Stage};
use super::event::Event;
use super::evidence::Pooled;
use super::ids::EntryId;
use super::settings::{SlotRules, TrackRules};
use super::state::State;
use crate::common::{Code, after, before};

/// The first slot after `time` that the commit cutoff lets the entry play.
pub(crate) fn next(entry: &Entry, rules: &SlotRules, time: Timestamp) -> Timestamp {
    rules.next_after(time.max(before(after(entry.made, rules.cutoff_s), 1)))
}

/// The next slot; or the one just past, if only our queue kept the confirmation from it.
pub(crate) fn for_confirmation(
    state: &State,
    entry: &Entry,
    due: Timestamp,
    rules: &SlotRules,
    now: Timestamp,
) -> Timestamp {
    let in_time = before(after(due, rules.overdue_lead_s), 1);
    let owed = next(entry, rules, in_time.max(before(now, rules.grace_s)));
    let has_begun = state
        .latest_slot
        .as_ref()
        .is_some_and(|(latest, _)| *latest >= owed);
    if owed <= now && !has_begun {
        owed
    } else {
        next(entry, rules, now)
    }
}

/// Within its grace, a slot waits for every confirmation that would still play it, and for the review
/// of every flagged entry that is confirmed for it.
pub(crate) fn is_held(state: &State, slot: Timestamp, rules: &SlotRules, now: Timestamp) -> bool {
    let is_in_grace = now < after(state.begun(slot), rules.grace_s);
    awaited(state).any(|entry| match entry.stage {
        Stage::PendingConfirm { due } => for_confirmation(state, entry, due, rules, now) == slot,
        Stage::Confirmed { slot: own } => own == slot && entry.hold.is_some() && is_in_grace,
        _ => false,
    })
}

/// The entries that a slot waits for. One review holds up one slot at most, and failures none.
pub(crate) fn awaited(state: &State) -> impl Iterator<Item = &Entry> {
    state.all_active().filter(|entry| match entry.hold {
        None => true,
        Some(Hold::Flagged(_)) => !entry.is_review_overdue,
        Some(Hold::Failures) => false,
    })
}

fn confirmed_for(state: &State, slot: Timestamp) -> impl Iterator<Item = &Entry> {
    state
        .all_active()
        .filter(move |entry| entry.stage == Stage::Confirmed { slot })
}

/// The earliest slot that has come and has entries. Also those that may play it, in commitment order.
pub(crate) fn due(state: &State, now: Timestamp) -> Option<(Timestamp, Vec<&Entry>)> {
    let slots = awaited(state).filter_map(|entry| match entry.stage {
        Stage::Confirmed { slot } => Some(slot),
        _ => None,
    });
    let slot = slots.min().filter(|&slot| slot <= now)?;
    let mut members: Vec<_> = confirmed_for(state, slot)
        .filter(|entry| entry.hold.is_none())
        .collect();
    members.sort_by_key(|entry| entry.commitment_order());
    Some((slot, members))
}

/// For an entry that is back after a review or an absence. It keeps its slot unless that has gone on
/// without it.
pub(super) fn resume(
    state: &State,
    entry: &Entry,
    rules: &SlotRules,
    now: Timestamp,
) -> Vec<Event> {
    let Stage::Confirmed { slot } = entry.stage else {
        return Vec::new();
    };
    let is_overtaken = state
        .latest_slot
        .as_ref()
        .is_some_and(|(latest, _)| *latest > slot);
    let is_decided = state.crownings.last().is_some_and(|last| last.0 >= slot);
    let has_played = |round: &Round| round.scores.iter().any(|(id, _)| *id == entry.id);
    let has_time = now < after(state.begun(slot), rules.grace_s)
        || confirmed_for(state, slot).any(|other| other.id != entry.id && other.hold.is_none());
    let mut open_groups = state.open_draw.iter().map(|open| &open.group);
    let is_left_out = open_groups.any(|group| {
        group.kind == DrawKind::SlotRound { slot } && !group.members.contains(&entry.id)
    });
    let has_every_round = !is_left_out && state.rounds(slot).iter().all(has_played);
    if !is_overtaken && !is_decided && has_time && has_every_round {
        return Vec::new();
    }
    let missed = Event::SlotMissed {
        entry: entry.id,
        slot,
    };
    let is_news = !is_overtaken && !state.has_missed(entry, slot);
    let moved = Event::Confirmed {
        entry: entry.id,
        slot: next(entry, rules, now),
    };
    is_news
        .then_some(missed)
        .into_iter()
        .chain([moved])
        .collect()
}

/// Several entries always get one round, however late, and more while they are not separated.
pub(crate) fn needs_round(
    members: usize,
    rounds: usize,
    begun: Timestamp,
    rules: &SlotRules,
    now: Timestamp,
) -> bool {
    members > 1 && (rounds == 0 || (rounds < rules.max_rounds && now < after(begun, rules.grace_s)))
}

fn mean_score(entry: EntryId, rounds: &[Round]) -> f64 {
    let scores = rounds
        .iter()
        .flat_map(|round| &round.scores)
        .filter(|(id, _)| *id == entry);
    scores.map(|(_, score)| score).sum::<f64>() / rounds.len().max(1) as f64
}

/// The highest mean score. `members` are in commitment order, which settles equal means.
fn leader(members: &[EntryId], rounds: &[Round]) -> Option<EntryId> {
    members.iter().copied().reduce(|best, other| {
        if mean_score(other, rounds) > mean_score(best, rounds) {
            other
        } else {
            best
        }
    })
}

/// Who leaves after the last of `rounds`. `played` also holds those that failed in it.
pub(crate) fn after_round(
    played: &[&Entry],
    answered: Vec<(&Entry, &Measured)>,
    rounds: &[Round],
    rules: &TrackRules,
) -> Vec<Event> {
    let is_first = rounds.len() == 1;
    let mut events = Vec::new();
    let mut left_in = Vec::new();
    for (entry, measured) in answered {
        let bars = entry_floor(mean_score(entry.id, rounds), rules).and_then(|()| {
            // A parent that is no member was beaten on the entry's own draws.
            let is_bar = |over: &&OverParent| {
                is_first && played.iter().any(|member| member.id == over.parent)
            };
            derived_bar(measured.over_parents.iter().filter(is_bar), rules.stage)
        });
        match bars {
            Ok(()) => left_in.push(entry.id),
            Err(reason) => events.push(Event::not_better(entry.id, reason)),
        }
    }
    for mut of_one in by_holder(played).into_iter().filter(|_| is_first) {
        of_one.retain(|entry| left_in.contains(entry));
        let best = leader(&of_one, rounds);
        for entry in of_one.into_iter().filter(|&entry| Some(entry) != best) {
            left_in.retain(|&other| other != entry);
            let reason =
                Code::HolderHasBetterEntry.because("its holder has a better entry in the slot");
            events.push(Event::not_better(entry, reason));
        }
    }
    events.extend(separate(&left_in, rounds, rules));
    events
}

/// Entries have one holder if a chain of shared coldkeys and Hub accounts joins them.
fn by_holder(entries: &[&Entry]) -> Vec<Vec<EntryId>> {
    let is_linked = |a: &Entry, b: &Entry| {
        let a = &a.commitment;
        let b = &b.commitment;
        a.coldkey == b.coldkey
            || a.model
                .repo
                .owner()
                .eq_ignore_ascii_case(b.model.repo.owner())
    };
    let mut holders: Vec<Vec<&Entry>> = Vec::new();
    for &entry in entries {
        let linked =
            holders.extract_if(.., |them| them.iter().any(|other| is_linked(other, entry)));
        let mut joined: Vec<_> = linked.flatten().chain([entry]).collect();
        joined.sort_by_key(|entry| entry.commitment_order());
        holders.push(joined);
    }
    holders
        .iter()
        .map(|them| them.iter().map(|entry| entry.id).collect())
        .collect()
}

/// Whoever trails the leader by the margin leaves.
fn separate(members: &[EntryId], rounds: &[Round], rules: &TrackRules) -> Vec<Event> {
    let Some(leader) = leader(members, rounds) else {
        return Vec::new();
    };
    let leaves = |&entry: &EntryId| {
        let gain = mean_score(leader, rounds) - mean_score(entry, rounds);
        let pairs = rounds.iter().flat_map(|round| &round.pair_se);
        let with_leader = pairs.filter(|p| [[leader, entry], [entry, leader]].contains(&p.entries));
        let behind = Pooled::of(with_leader.map(|pair| Gain { gain, se: pair.se }))?;
        behind
            .clears(rules.slot.margin_se, rules.stage.min_gain)
            .then(|| trailed(entry, gain))
    };
    members.iter().filter_map(leaves).collect()
}

fn trailed(entry: EntryId, points: f64) -> Event {
    let text = format!("it trailed the slot's leader by {points:.2}");
    Event::not_better(entry, Code::TrailedLeader.because(text))
}

/// Crowns the leader, and with it whoever is within the tie gap after the last round.
pub(crate) fn crown(state: &State, rules: &SlotRules, now: Timestamp) -> Vec<Event> {
    let Some((slot, members)) = due(state, now) else {
        return Vec::new();
    };
    let members: Vec<_> = members.iter().map(|entry| entry.id).collect();
    let rounds = state.rounds(slot);
    if members.len() > 1 && rounds.is_empty() {
        return Vec::new();
    }
    let mut events: Vec<_> = confirmed_for(state, slot)
        .filter(|entry| entry.hold.is_some())
        .map(|entry| Event::SlotMissed {
            entry: entry.id,
            slot,
        })
        .collect();
    let Some(leader) = leader(&members, rounds) else {
        return events;
    };

    let mut holders = vec![leader];
    for &entry in members.iter().filter(|&&entry| entry != leader) {
        let behind = mean_score(leader, rounds) - mean_score(entry, rounds);
        if rounds.len() >= rules.max_rounds && behind <= rules.tie_gap {
            holders.push(entry);
        } else {
            events.push(trailed(entry, behind));
        }
    }
    events.push(Event::Crowned { slot, holders });

    // Evidence against the beaten holders says nothing about the new ones.
    let under_way = state.all_active().filter(|entry| {
        (entry.is_under_way() || matches!(entry.stage, Stage::Confirmed { .. }))
            && !members.contains(&entry.id)
    });
    events.extend(under_way.map(|entry| Event::Restarted { entry: entry.id }));
    events
}
