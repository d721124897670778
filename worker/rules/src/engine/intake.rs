//! New, withdrawn and returning entries, and a change of what they are measured against.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::entry::{Commitment, Entry, EntryId, Stage};
use super::event::Event;
use super::reinstate::reinstate;
use super::settings::TrackRules;
use super::standing;
use super::state::{State, TrackSetup};
use crate::common::{Coldkey, ImageRef, Metagraph, Neuron, Quota, Submission};

pub(crate) fn intake(
    state: &State,
    chain: &Metagraph,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let Some(track) = rules.engine.live_track() else {
        return Vec::new();
    };
    let hash = track.setup_hash();
    match &state.setup {
        Some(setup) if track.has_setup(&setup.hash) => {
            let rehashed = (setup.hash != hash).then_some(Event::SetupRehashed(hash));
            let changes = follow(state, chain, &setup.track, rules, now);
            return rehashed.into_iter().chain(changes).collect();
        }
        Some(setup) if state.awaits_confirmation_of(track, now) => {
            return follow(state, chain, &setup.track, rules, now);
        }
        None if entrants(chain, &track.name).is_empty() => return Vec::new(),
        _ => {}
    }
    let setup = TrackSetup {
        track: track.name.clone(),
        hash,
        since: now,
        block: chain.block,
    };
    let event = Event::SetupChanged(setup);
    let mut changed = state.clone();
    changed.apply(now, &event);
    [
        vec![event],
        follow(&changed, chain, &track.name, rules, now),
    ]
    .concat()
}

/// Those that commit to this track, the earliest first. The subnet's owner does not compete.
fn entrants<'a>(chain: &'a Metagraph, name: &str) -> Vec<(&'a Neuron, &'a ImageRef)> {
    let miners = chain
        .neurons
        .iter()
        .filter(|neuron| Some(&neuron.hotkey) != chain.owner.as_ref());
    let mut entrants: Vec<_> = miners
        .filter_map(|neuron| match &neuron.submission {
            Some(Submission::Engine { track, image }) if track == name => Some((neuron, image)),
            _ => None,
        })
        .collect();
    entrants.sort_by_key(|(neuron, _)| (neuron.since_block(), neuron.uid));
    entrants
}

fn follow(
    state: &State,
    chain: &Metagraph,
    track: &str,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let mut staying = BTreeSet::new();
    let mut changes = Vec::new();
    let mut new = Vec::new();
    for (neuron, image) in entrants(chain, track) {
        match known(state, neuron, track, image) {
            Some(entry) => {
                staying.insert(entry.id);
                changes.extend(stay(state, entry, neuron, image, rules));
            }
            None => new.push((neuron, image)),
        }
    }
    let mut events = Vec::new();
    for entry in state.committed_entries() {
        if staying.contains(&entry.id) {
            continue;
        }
        let mut neurons = chain.neurons.iter();
        let neuron = neurons.find(|neuron| neuron.hotkey == entry.commitment.hotkey);
        if neuron.is_some_and(|neuron| neuron.hides_commitment_of(entry.written_block)) {
            staying.insert(entry.id);
            continue;
        }
        let left = Event::Left {
            entry: entry.id,
            may_return: true,
        };
        events.extend(standing::remove(entry, chain.block, left));
    }
    events.extend(changes);

    let mut quotas = HashMap::new();
    let first_id = state
        .entries
        .keys()
        .next_back()
        .map_or(1, |last| last.0 + 1);
    for ((neuron, image), entry) in new.into_iter().zip((first_id..).map(EntryId)) {
        let Neuron {
            uid,
            hotkey,
            coldkey,
            ..
        } = neuron.clone();
        let track = track.to_owned();
        let image = image.clone();
        let block = neuron.since_block();
        let made = chain.time_of(block, now).min(now);
        let commitment = Commitment {
            uid,
            hotkey,
            coldkey,
            track,
            image,
            block,
        };
        events.push(Event::Committed {
            entry,
            commitment,
            made,
            seen_block: Some(chain.block),
        });
        let coldkey = &neuron.coldkey;
        let quota = quotas
            .entry(coldkey)
            .or_insert_with(|| quota(state, coldkey, &staying));
        if let Err(reason) = quota.take(made, rules.queue) {
            events.push(Event::OverLimit {
                entry,
                reason: reason.text,
                code: Some(reason.code),
            });
        }
    }
    events
}

/// What has changed about a commitment that continues this entry.
fn stay(
    state: &State,
    entry: &Entry,
    neuron: &Neuron,
    image: &ImageRef,
    rules: &TrackRules,
) -> Vec<Event> {
    let mut events = Vec::new();
    let is_same = entry.commitment.uid == neuron.uid && entry.commitment.image == *image;
    if !is_same || !state.committed.contains(&entry.id) {
        events.push(Event::Recommitted {
            entry: entry.id,
            uid: neuron.uid,
            coldkey: neuron.coldkey.clone(),
            image: image.clone(),
        });
    }
    if has_never_left(entry, neuron) {
        events.extend(reinstate(state, entry, rules.engine));
    }
    let block = neuron.since_block();
    if block != entry.written_block {
        events.push(Event::Rewritten {
            entry: entry.id,
            block,
        });
    }
    events
}

/// Whether its commitment is back, and was not written since it was last seen. Upstream's files do
/// not have every UID.
fn has_never_left(entry: &Entry, neuron: &Neuron) -> bool {
    entry.can_return()
        && (entry.uids.contains(&neuron.uid) || entry.is_inherited)
        && neuron.is_unchanged_since(entry.written_block)
}

/// The entry that a commitment continues. A decided one stays decided, so committing the same
/// digest again buys no new attempt.
///
/// A wrong row may have made a newer entry of the digest. That one gives way only to an entry of the
/// row's very block, and only if it has won no title.
fn known<'a>(
    state: &'a State,
    neuron: &Neuron,
    track: &str,
    image: &ImageRef,
) -> Option<&'a Entry> {
    let is_same =
        |entry: &&Entry| *entry.digest() == image.digest && entry.commitment.track == track;
    let oldest_first: Vec<_> = state.entries_of(&neuron.hotkey).filter(is_same).collect();
    let entries = || oldest_first.iter().copied();
    let is_undecided =
        |entry: &&Entry| matches!(entry.stage, Stage::Withdrawn | Stage::OverLimit { .. });
    let has_won = |entry: &&Entry| {
        entry.stage.is_active() && state.reigns.iter().any(|reign| reign.entry == entry.id)
    };
    let returning = entries()
        .take_while(is_undecided)
        .find(|entry| has_never_left(entry, neuron) && entry.written_block == neuron.since_block());
    let is_back = |entry: &&Entry| match entry.stage {
        Stage::OverLimit { .. } => neuron.is_unchanged_since(entry.written_block),
        _ => has_never_left(entry, neuron),
    };
    entries()
        .find(has_won)
        .or(returning)
        .or_else(|| entries().rfind(|entry| state.committed.contains(&entry.id)))
        .or_else(|| entries().rfind(|entry| !is_undecided(entry)))
        .or_else(|| entries().next_back().filter(is_back))
}

fn quota(state: &State, coldkey: &Coldkey, staying: &BTreeSet<EntryId>) -> Quota {
    let mut quota = Quota::default();
    for entry in state.of_coldkey(coldkey) {
        if !matches!(entry.stage, Stage::OverLimit { .. }) {
            let before_end = entry.stage_before_end.as_ref();
            let before_end = before_end.filter(|_| entry.stage == Stage::Withdrawn);
            let is_open = before_end.unwrap_or(&entry.stage).is_open();
            quota.count(entry.made, is_open && staying.contains(&entry.id));
        }
    }
    quota
}
