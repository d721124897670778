//! What a change of the known bases lifts from an entry that was admitted before it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::bars::{derived_bar, near_champion_bar};
use super::copies::claims::{has_same_tensors, owns};
use super::entry::{CopyFindings, Entry, Hold, Stage};
use super::event::Event;
use super::hashes::NearestBase;
use super::ids::EntryId;
use super::review::{self, LATE_PARENT, Review};
use super::settings::TrackRules;
use super::state::State;
use crate::common::Code;

/// What the copy checks find of an entry with the bases that are known now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recheck {
    pub nearest_base: NearestBase,
    pub found: CopyFindings,
    /// Set if the entry has the weights of a known base. It is the reason that is published.
    pub refused: Option<String>,
    /// Whether an order of the owner's holds the entry, whatever becomes of its flags.
    pub is_held_by_order: bool,
}

/// An ordinary copy check follows it, and adds the new findings. It ends no title, since a slip in the
/// config must not. So a champion that is an upload of the base is only flagged.
pub(crate) fn decide(
    state: &State,
    entry: &Entry,
    recheck: &Recheck,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let id = entry.id;
    let mut after = entry.clone();
    after.set_nearest_base(&recheck.nearest_base);
    after.copies = remaining(state, entry, recheck);
    let mut events = Vec::from_iter((after != *entry).then(|| Event::Rechecked {
        entry: id,
        nearest_base: recheck.nearest_base.clone(),
        copies: after.copies.clone(),
    }));
    if let Some(reason) = &recheck.refused {
        if entry.stage.is_open() {
            events.push(Event::rejected(id, Code::SameAsBase.because(reason)));
        } else {
            let flagged = Review::Copies(CopyFindings {
                flags: vec![reason.clone()],
                ..CopyFindings::default()
            });
            events.extend(review::decide(state, &after, &flagged, rules, now));
        }
        return events;
    }
    if !recheck.is_held_by_order {
        events.extend(shorten_hold(state, entry, &after.copies, rules, now));
    }
    if is_no_copy_after_all(state, &after) {
        events.extend([
            Event::Requeued { entry: id },
            Event::Restarted { entry: id },
        ]);
    } else if lost_only_to_lifted_bars(entry, &after.copies, rules) {
        events.push(Event::Restarted { entry: id });
    }
    events
}

fn remaining(state: &State, entry: &Entry, recheck: &Recheck) -> CopyFindings {
    let found = &recheck.found;
    let old = &entry.copies;
    let stays = |earlier: &EntryId| {
        // A parent that a draw or upstream has found is in no fingerprint.
        let is_from_fingerprints = old.linked.contains(earlier) || old.disputes_with(*earlier);
        let is_explained = (state.entries.get(earlier))
            .is_some_and(|earlier| is_common_start(&recheck.nearest_base, entry, earlier));
        found.links().any(|link| link == *earlier) || !(is_from_fingerprints || is_explained)
    };
    let is_near = |earlier: &EntryId| {
        let mut disputes = found.disputes.iter();
        found.near.contains(earlier)
            || disputes.any(|dispute| dispute.earlier == *earlier && dispute.is_near)
    };
    let mut copies = old.clone();
    copies.parents.retain(stays);
    copies.linked.retain(stays);
    copies.near.retain(is_near);
    let is_found =
        |flag: &String| found.flags.contains(flag) || recheck.refused.as_ref() == Some(flag);
    copies.flags.retain(is_found);
    (copies.disputes).retain(|dispute| found.disputes.contains(dispute));
    copies
}

/// Whether both start from this base, which the entry's findings did not take into account.
fn is_common_start(base: &NearestBase, entry: &Entry, earlier: &Entry) -> bool {
    let both = entry.fingerprint().zip(earlier.fingerprint());
    both.is_some_and(|(ours, theirs)| {
        let is_new = !has_same_tensors(&base.hashes, &ours.nearest_base.hashes);
        has_same_tensors(&base.hashes, &theirs.nearest_base.hashes)
            && (is_new || base.hashes.backbone == theirs.hashes.backbone)
    })
}

/// Takes the dropped flags out of the entry's hold. Any other reason keeps the entry held.
fn shorten_hold(
    state: &State,
    entry: &Entry,
    remaining: &CopyFindings,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let Some(Hold::Flagged(text)) = entry.next_hold.as_ref().or(entry.hold.as_ref()) else {
        return Vec::new();
    };
    let has = |copies: &CopyFindings, reason: &str| {
        copies.flags.iter().any(|flag| flag == reason)
            || (reason == LATE_PARENT && !copies.parents.is_empty())
    };
    let stays = |reason: &&str| has(remaining, reason) || !has(&entry.copies, reason);
    let rest = text
        .split("; ")
        .filter(stays)
        .collect::<Vec<_>>()
        .join("; ");
    if rest == *text {
        Vec::new()
    } else if !rest.is_empty() {
        vec![Event::Held {
            entry: entry.id,
            hold: Hold::Flagged(rest),
        }]
    } else if entry.next_hold.is_some() {
        // Clearing would end its hold for failures instead.
        Vec::new()
    } else if entry.stage.is_active() {
        review::decide(state, entry, &Review::Clear, rules, now)
    } else {
        vec![Event::Cleared { entry: entry.id }]
    }
}

/// It was refused for a backbone that has turned out to be a known base's.
fn is_no_copy_after_all(state: &State, entry: &Entry) -> bool {
    let owner = entry.copy_of.and_then(|owner| state.entries.get(&owner));
    (owner.zip(entry.package.as_ref())).is_some_and(|(owner, package)| !owns(owner, package))
}

/// The bars of links are judged last, so an entry that lost to one had cleared the others on that draw.
fn lost_only_to_lifted_bars(entry: &Entry, remaining: &CopyFindings, rules: &TrackRules) -> bool {
    let has_lost = matches!(entry.stage, Stage::NotBetter { .. }) && entry.lost_to_link;
    let Some(last) = entry.attempt().last().filter(|_| has_lost) else {
        return false;
    };
    let mut measured = last.measured.clone();
    (measured.over_parents).retain(|over| remaining.parents.contains(&over.parent));
    (measured.over_near).retain(|over| remaining.near.contains(&over.holder));
    measured != last.measured
        && derived_bar(&measured.over_parents, rules.stage).is_ok()
        && near_champion_bar(&measured, rules.stage).is_ok()
}
