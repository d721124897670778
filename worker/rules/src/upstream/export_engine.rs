//! The engine track in the terms from which validators work out its pay.

use std::collections::{BTreeMap, HashSet};

use super::engine_file::{Challenger, Champion, EngineTrack, HISTORY_ROWS, Row, Verdict};
use super::listed;
use super::state_file::StateFile;
use crate::common::cut;
use crate::engine::{Ending, Entry, Reign, Stage, State};
use crate::rulebook::Rules;

pub(super) fn file(state: &State, rules: &Rules) -> StateFile<EngineTrack> {
    let setup = state.setup.as_ref();
    let name = setup.map_or(&rules.engine.title.track, |setup| &setup.track);
    StateFile::of(name, track(state, name))
}

fn track(state: &State, name: &str) -> EngineTrack {
    let mut track = EngineTrack {
        champion: state.champion().map(|(reign, entry)| Champion {
            digest: entry.digest().clone(),
            hotkey: entry.commitment.hotkey.clone(),
            uid: entry.commitment.uid,
            score: entry.held_score().unwrap_or(reign.score),
            crowned_block: reign.crowned_block,
        }),
        challenger: state.challenger().map(challenger),
        history: state
            .reigns
            .iter()
            .flat_map(|reign| rows(state, reign))
            .collect(),
        copy_paused_until: state
            .pauses
            .iter()
            .map(|(hotkey, pause)| (hotkey.clone(), pause.until_block))
            .collect(),
        ..EngineTrack::default()
    };
    track
        .history
        .drain(..track.history.len().saturating_sub(HISTORY_ROWS));

    let listed = listed::engines(state);
    let digests: HashSet<_> = (listed.iter())
        .filter_map(|id| Some(state.entries.get(id)?.digest()))
        .collect();

    // Results go by digest, and anyone can commit a digest: its owner's newest entry speaks for it.
    let mut speakers = BTreeMap::<_, &Entry>::new();
    for entry in state
        .entries
        .values()
        .filter(|entry| entry.commitment.track == name)
    {
        let digest = entry.digest();
        let hotkey = &entry.commitment.hotkey;
        // Only the owner gives strikes, so they all stay.
        if entry.is_struck() {
            track
                .copy_strikes
                .entry(hotkey.clone())
                .or_default()
                .push(digest.clone());
        }
        if !digests.contains(digest) {
            continue;
        }
        track
            .first_seen
            .entry(digest.clone())
            .or_insert((entry.commitment.block, hotkey.clone()));
        track
            .owners
            .extend(entry.is_owner.then(|| (digest.clone(), hotkey.clone())));
        let outranks = |speaker: &&Entry| match speaker.commitment.hotkey == *hotkey {
            // A wrong row has made the newer one, and the older one has returned.
            true => state.committed.contains(&speaker.id),
            false => speaker.is_owner || !entry.is_owner,
        };
        if matches!(entry.stage, Stage::NotOwner { .. }) {
            let row = || format!("{}:{}", digest.as_str(), hotkey.as_str());
            track.not_owner.extend(listed.contains(&entry.id).then(row));
        } else if !speakers.get(digest).is_some_and(outranks) {
            speakers.insert(digest, entry);
        }
    }
    let results = speakers
        .into_values()
        .filter_map(|entry| verdict(entry, name));
    track.results = results
        .map(|verdict| (verdict.digest.clone(), verdict))
        .collect();
    track
}

/// `None` for an entry that still waits, which validators keep alive.
fn verdict(entry: &Entry, track: &str) -> Option<Verdict> {
    let latest = entry.measurements.last();
    let reason = match &entry.stage {
        Stage::Invalid { reason } | Stage::OverLimit { reason } => Some(reason.clone()),
        Stage::Rejected { reason } | Stage::Copy { reason } => Some(reason.clone()),
        _ => latest?.reason.clone(),
    };
    Some(Verdict {
        digest: entry.digest().clone(),
        track: track.into(),
        ok: reason.is_none(),
        score: Some(
            latest
                .and_then(|measurement| measurement.score())
                .filter(|_| reason.is_none())
                .unwrap_or(0.0),
        ),
        block: latest.map_or(entry.commitment.block, |measurement| measurement.block),
        reason: cut(&reason.unwrap_or_default()),
    })
}

fn challenger(entry: &Entry) -> Challenger {
    let measurements = entry.measurements.iter();
    Challenger {
        digest: entry.digest().clone(),
        hotkey: entry.commitment.hotkey.clone(),
        uid: entry.commitment.uid,
        measurements: measurements
            .filter_map(|measurement| {
                Some((
                    measurement.block,
                    measurement.score()?,
                    measurement.session.to_string(),
                ))
            })
            .collect(),
        slot_utc: if let Stage::Confirmed { slot } = entry.stage {
            Some(slot.into())
        } else {
            None
        },
    }
}

/// No other kind of row is written, as each would push a crowning out of the validators' window.
fn rows(state: &State, reign: &Reign) -> Vec<Row> {
    let Some(entry) = state.entries.get(&reign.entry) else {
        return Vec::new();
    };
    let digest = entry.digest().clone();
    let hotkey = entry.commitment.hotkey.clone();
    let vacated = reign.end.filter(|end| end.how == Ending::Vacated);
    let vacated = vacated.map(|end| Row::Vacated {
        block: end.block,
        digest: digest.clone(),
        hotkey: hotkey.clone(),
    });
    let crowned = Row::Crowned {
        block: reign.crowned_block,
        digest,
        hotkey,
        score: reign.score,
        slot_utc: Some(reign.slot.into()),
    };
    [crowned].into_iter().chain(vacated).collect()
}
