//! New, withdrawn and returning entries, and a change of what they are measured against.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::entry::{Commitment, Entry, EntryId, Stage};
use super::event::Event;
use super::measurement::track::Track;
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
    let entrants = entrants(chain, track);
    let hash = track.setup_hash();
    if state
        .setup
        .as_ref()
        .map_or(entrants.is_empty(), |setup| setup.hash == hash)
    {
        return follow(state, chain, &entrants, rules, now);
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
    [vec![event], follow(&changed, chain, &entrants, rules, now)].concat()
}

/// Those that commit to the live track, the earliest first. The subnet's owner does not compete.
fn entrants<'a>(chain: &'a Metagraph, live: &Track) -> Vec<(&'a Neuron, &'a ImageRef)> {
    let miners = chain
        .neurons
        .iter()
        .filter(|neuron| Some(&neuron.hotkey) != chain.owner.as_ref());
    let mut entrants: Vec<_> = miners
        .filter_map(|neuron| match &neuron.submission {
            Some(Submission::Engine { track, image }) if *track == live.name => {
                Some((neuron, image))
            }
            _ => None,
        })
        .collect();
    entrants.sort_by_key(|(neuron, _)| (neuron.since_block(), neuron.uid));
    entrants
}

fn follow(
    state: &State,
    chain: &Metagraph,
    entrants: &[(&Neuron, &ImageRef)],
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let track = &rules.engine.title.track;
    let mut staying = BTreeSet::new();
    let mut returns = Vec::new();
    let mut new = Vec::new();
    for &(neuron, image) in entrants {
        let Some(entry) = known(state, neuron, track, image) else {
            new.push((neuron, image));
            continue;
        };
        staying.insert(entry.id);
        let is_same = entry.commitment.uid == neuron.uid && entry.commitment.image == *image;
        if !is_same || !state.committed.contains(&entry.id) {
            let entry = entry.id;
            let uid = neuron.uid;
            let image = image.clone();
            returns.push(Event::Recommitted {
                entry,
                uid,
                coldkey: neuron.coldkey.clone(),
                image,
            });
        }
    }
    let gone = state
        .committed_entries()
        .filter(|entry| !staying.contains(&entry.id));
    let leave =
        |entry: &Entry| standing::remove(entry, chain.block, Event::Left { entry: entry.id });
    let mut events: Vec<_> = gone.flat_map(leave).chain(returns).collect();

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
        let track = track.clone();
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

/// The entry that a commitment continues. A decided one stays decided, so committing the same
/// digest again buys no new attempt.
fn known<'a>(
    state: &'a State,
    neuron: &Neuron,
    track: &str,
    image: &ImageRef,
) -> Option<&'a Entry> {
    let is_same =
        |entry: &&Entry| *entry.digest() == image.digest && entry.commitment.track == track;
    let entry = state.entries_of(&neuron.hotkey).rfind(is_same)?;
    let is_undecided = matches!(entry.stage, Stage::Withdrawn | Stage::OverLimit { .. });
    (!is_undecided || state.committed.contains(&entry.id)).then_some(entry)
}

fn quota(state: &State, coldkey: &Coldkey, staying: &BTreeSet<EntryId>) -> Quota {
    let mut quota = Quota::default();
    for entry in state.of_coldkey(coldkey) {
        if !matches!(entry.stage, Stage::OverLimit { .. }) {
            quota.count(
                entry.made,
                entry.stage.is_open() && staying.contains(&entry.id),
            );
        }
    }
    quota
}
