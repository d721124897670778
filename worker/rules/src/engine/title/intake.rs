//! New, withdrawn and returning entries, and a change of what they are measured against.

use std::collections::{BTreeSet, HashMap};

use blake2::{Blake2s256, Digest};
use jiff::Timestamp;
use serde_json::json;

use super::{Basis, Commitment, Competition, Entry, EntryId, Event, Stage, standing};
use crate::engine::{ImageRef, Params, Track, TrackModel};
use crate::intake::Quota;
use crate::{Coldkey, Metagraph, Neuron, Rules, Submission};

pub(crate) fn intake(
    competition: &Competition,
    chain: &Metagraph,
    rules: &Rules,
    now: Timestamp,
) -> Vec<Event> {
    let Some(track) = rules.engine.live_track() else {
        return Vec::new();
    };
    let entrants = entrants(chain, track);
    let hash = basis_hash(track);
    if competition
        .basis
        .as_ref()
        .map_or(entrants.is_empty(), |basis| basis.hash == hash)
    {
        return follow(competition, chain, &entrants, rules, now);
    }
    let basis = Basis {
        track: track.name.clone(),
        hash,
        since: now,
        block: chain.block,
    };
    let (event, mut rebased) = (Event::BasisSet(basis), competition.clone());
    rebased.apply(now, &event);
    [vec![event], follow(&rebased, chain, &entrants, rules, now)].concat()
}

/// A change to any of these drops every result and the title. Time limits, item counts, the noise
/// and the margin are left out, since scores stay comparable across a change of theirs.
pub(crate) fn basis_hash(track: &Track) -> String {
    let of_model = |model: &TrackModel| {
        let TrackModel {
            name,
            id,
            snapshot,
            reference,
            weight,
            vision,
            memory_mib,
            ..
        } = model;
        let Params {
            temperature,
            concurrency,
            mean_tau,
            item_tau,
            ..
        } = model.params;
        let Params {
            min_top_agreement,
            determinism_tau,
            max_latency_ratio,
            ..
        } = model.params;
        let gates = [
            mean_tau,
            item_tau,
            min_top_agreement,
            determinism_tau,
            max_latency_ratio,
        ];
        let load = (vision, memory_mib, temperature, concurrency);
        json!([
            name,
            id,
            snapshot.revision.as_str(),
            reference.digest,
            weight,
            load,
            gates
        ])
    };
    let models: Vec<_> = track.models.iter().map(of_model).collect();
    hex::encode(Blake2s256::digest(
        json!([track.name, track.gpu, models]).to_string(),
    ))
}

/// Those that commit to the live track, the earliest first. The subnet's owner does not compete.
fn entrants<'a>(chain: &'a Metagraph, live: &Track) -> Vec<(&'a Neuron, &'a ImageRef)> {
    let miners = chain
        .neurons
        .iter()
        .filter(|it| Some(&it.hotkey) != chain.owner.as_ref());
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
    competition: &Competition,
    chain: &Metagraph,
    entrants: &[(&Neuron, &ImageRef)],
    rules: &Rules,
    now: Timestamp,
) -> Vec<Event> {
    let track = &rules.engine.title.track;
    let (mut staying, mut returns, mut new) = (BTreeSet::new(), Vec::new(), Vec::new());
    for &(neuron, image) in entrants {
        let Some(entry) = known(competition, neuron, track, image) else {
            new.push((neuron, image));
            continue;
        };
        staying.insert(entry.id);
        let is_same = entry.commitment.uid == neuron.uid && entry.commitment.image == *image;
        if !is_same || !competition.committed.contains(&entry.id) {
            let (entry, uid, image) = (entry.id, neuron.uid, image.clone());
            returns.push(Event::Recommitted {
                entry,
                uid,
                coldkey: neuron.coldkey.clone(),
                image,
            });
        }
    }
    let gone = competition
        .committed_entries()
        .filter(|entry| !staying.contains(&entry.id));
    let leave = |it: &Entry| standing::remove(it, chain.block, Event::Left { entry: it.id });
    let mut events: Vec<_> = gone.flat_map(leave).chain(returns).collect();

    let mut quotas = HashMap::new();
    let first_id = competition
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
        let (track, image, block) = (track.clone(), image.clone(), neuron.since_block());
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
            .or_insert_with(|| quota(competition, coldkey, &staying));
        if let Err(reason) = quota.take(made, &rules.queue) {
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
    competition: &'a Competition,
    neuron: &Neuron,
    track: &str,
    image: &ImageRef,
) -> Option<&'a Entry> {
    let is_same = |it: &&Entry| *it.digest() == image.digest && it.commitment.track == track;
    let entry = competition.entries_of(&neuron.hotkey).rfind(is_same)?;
    let is_undecided = matches!(entry.stage, Stage::Withdrawn | Stage::OverLimit { .. });
    (!is_undecided || competition.committed.contains(&entry.id)).then_some(entry)
}

fn quota(competition: &Competition, coldkey: &Coldkey, staying: &BTreeSet<EntryId>) -> Quota {
    let mut quota = Quota::default();
    for entry in competition.of_coldkey(coldkey) {
        if !matches!(entry.stage, Stage::OverLimit { .. }) {
            quota.count(
                entry.made,
                entry.stage.is_open() && staying.contains(&entry.id),
            );
        }
    }
    quota
}
