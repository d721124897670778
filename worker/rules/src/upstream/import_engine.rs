//! Upstream's engine track, as the events that would have led to it.
//!
//! The file knows an image by its digest alone. Its name, and its miner's UID and coldkey, come with
//! the first snapshot of the chain.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::engine_file::{EngineTrack, Row};
use super::takeover::Takeover;
use crate::common::{Coldkey, Digest, Hotkey, ImageRef, Metagraph, cut};
use crate::engine::{
    Commitment, CopyFindings, EntryId, Estimate, Event, InheritedLines, Measurement, Pause, Track,
    TrackSetup, Verdict,
};
use crate::rulebook::Rules;

type Claim = (Digest, Hotkey);

struct Importer<'a> {
    track: &'a EngineTrack,
    live: &'a Track,
    /// Stands for the chain at a block whose time is known.
    clock: Metagraph,
    ids: BTreeMap<Claim, EntryId>,
    events: Vec<(u64, Event)>,
}

/// The file has only blocks. `time` is when `block` was made, which dates all the others.
pub(super) fn add(
    track: &EngineTrack,
    live: &Track,
    rules: &Rules,
    block: u64,
    time: Timestamp,
    to: &mut Takeover,
) {
    let clock = Metagraph {
        block,
        time: Some(time),
        ..Metagraph::default()
    };
    let mut importer = Importer {
        track,
        live,
        clock,
        ids: BTreeMap::new(),
        events: Vec::new(),
    };
    let last = track.highest_block();
    let setup = TrackSetup {
        track: live.name.clone(),
        hash: live.setup_hash(),
        since: importer.time(last),
        block: last,
    };
    importer.events.push((last, Event::SetupChanged(setup)));
    importer.entries();
    importer.results();
    importer.lines();
    importer.reigns();
    importer.verdicts(rules);
    to.highest_block = to.highest_block.max(last);
    to.events
        .extend(importer.events.iter().map(|(block, event)| {
            (
                importer.time(*block),
                crate::event::Event::Engine(event.clone()),
            )
        }));
}

fn parent_claims(
    parents: &BTreeMap<Digest, Vec<Hotkey>>,
) -> impl Iterator<Item = (&Digest, &Hotkey)> {
    parents
        .iter()
        .flat_map(|(digest, hotkeys)| hotkeys.iter().map(move |hotkey| (digest, hotkey)))
}

impl Importer<'_> {
    fn time(&self, block: u64) -> Timestamp {
        self.clock.time_of(block, Timestamp::UNIX_EPOCH)
    }

    fn id(&self, digest: &Digest, hotkey: &Hotkey) -> Option<EntryId> {
        self.ids.get(&(digest.clone(), hotkey.clone())).copied()
    }

    fn owner(&self, digest: &Digest) -> Option<EntryId> {
        let track = self.track;
        let champion = track
            .champion
            .iter()
            .find(|champion| champion.digest == *digest)
            .map(|champion| &champion.hotkey);
        let first = track.first_seen.get(digest).map(|(_, hotkey)| hotkey);
        self.id(digest, track.owners.get(digest).or(champion).or(first)?)
    }

    fn not_owners(&self) -> impl Iterator<Item = Claim> + use<'_> {
        self.track.not_owner.iter().filter_map(|text| {
            let (digest, hotkey) = text.split_once(':')?;
            Some((
                digest.to_owned().try_into().ok()?,
                hotkey.to_owned().try_into().ok()?,
            ))
        })
    }

    fn entries(&mut self) {
        let track = self.track;
        let mut uids: BTreeMap<Claim, u16> = self.not_owners().map(|claim| (claim, 0)).collect();
        let mut claim = |digest: &Digest, hotkey: &Hotkey, uid| {
            uids.insert((digest.clone(), hotkey.clone()), uid)
        };
        let crowned = track.history.iter().filter_map(|row| match row {
            Row::Crowned { digest, hotkey, .. } => Some((digest, hotkey)),
            _ => None,
        });
        let struck = track
            .copy_strikes
            .iter()
            .flat_map(|(hotkey, all)| all.iter().map(move |digest| (digest, hotkey)));
        let seen = track
            .first_seen
            .iter()
            .map(|(digest, (_, hotkey))| (digest, hotkey));
        let parents = track.derived_hk.values().flat_map(parent_claims);
        let claims = seen.chain(&track.owners).chain(crowned).chain(struck);
        for (digest, hotkey) in claims.chain(parents) {
            claim(digest, hotkey, 0);
        }
        if let Some(challenger) = &track.challenger {
            claim(&challenger.digest, &challenger.hotkey, challenger.uid);
        }
        if let Some(champion) = &track.champion {
            claim(&champion.digest, &champion.hotkey, champion.uid);
        }

        let last = track.highest_block();
        let arrival = |(digest, hotkey): &Claim| {
            track
                .first_seen
                .get(digest)
                .map_or((last, true), |(block, first)| (*block, first != hotkey))
        };
        let mut claims: Vec<_> = uids.into_iter().collect();
        claims.sort_by_key(|(claim, _)| arrival(claim));
        for ((claim, uid), entry) in claims.into_iter().zip((1..).map(EntryId)) {
            let (digest, hotkey) = claim.clone();
            let block = arrival(&claim).0;
            let is_owner = track.owners.get(&digest) == Some(&hotkey);
            let coldkey = Coldkey::standing_for(&hotkey);
            let image = ImageRef::unnamed(digest);
            let commitment = Commitment {
                uid,
                hotkey,
                coldkey,
                track: self.live.name.clone(),
                image,
                block,
            };
            self.events.push((
                block,
                Event::Committed {
                    entry,
                    commitment,
                    made: self.time(block),
                    seen_block: None,
                },
            ));
            self.events
                .push((block, Event::Inherited { entry, is_owner }));
            self.ids.insert(claim, entry);
        }
    }

    /// An image that upstream has measured has passed its review.
    fn results(&mut self) {
        let track = self.track;
        let mut sessions = BTreeMap::<_, Vec<(u64, Result<f64, String>)>>::new();
        if let Some(champion) = &track.champion {
            sessions
                .entry(&champion.digest)
                .or_default()
                .push((champion.crowned_block, Ok(champion.score)));
        }
        if let Some(challenger) = &track.challenger {
            let scores = challenger
                .measurements
                .iter()
                .map(|&(block, score, _)| (block, Ok(score)));
            sessions
                .entry(&challenger.digest)
                .or_default()
                .extend(scores);
        }
        for (digest, verdict) in &track.results {
            let reason = || {
                cut(if verdict.reason.is_empty() {
                    "by upstream's worker"
                } else {
                    &verdict.reason
                })
            };
            let session = (
                verdict.block,
                verdict
                    .score
                    .filter(|score| verdict.ok && *score > 0.0)
                    .ok_or_else(reason),
            );
            let all = sessions.entry(digest).or_default();
            all.extend((all.last() != Some(&session)).then_some(session));
        }
        for (digest, sessions) in sessions {
            let Some(entry) = self.owner(digest) else {
                continue;
            };
            let copies = CopyFindings::default();
            for (block, score) in sessions {
                let measurement = self.measurement(block, score);
                self.events
                    .push((block, Event::SessionClosed { entry, measurement }));
            }
            let block = track.highest_block();
            self.events.extend([
                (block, Event::Reviewed { entry }),
                (block, Event::CopiesChecked { entry, copies }),
            ]);
        }
    }

    fn lines(&mut self) {
        let track = self.track;
        let block = track.highest_block();
        for ((digest, _), &entry) in &self.ids {
            let score = |scores: &BTreeMap<Digest, Option<f64>>| {
                let score = scores.get(digest).copied().flatten();
                score.filter(|score| *score > 0.0)
            };
            let by_digest = track.derived.get(digest).into_iter().flatten();
            let by_hotkey = track.derived_hk.get(digest).into_iter();
            let by_hotkey = by_hotkey.flat_map(parent_claims);
            let parents: BTreeSet<_> = by_digest
                .filter_map(|parent| self.owner(parent))
                .chain(by_hotkey.filter_map(|(parent, hotkey)| self.id(parent, hotkey)))
                .collect();
            let lines = InheritedLines {
                best_score: score(&track.held_scores),
                lowest_score: score(&track.low_scores),
                parents: parents.into_iter().collect(),
            };
            // Anyone can commit a digest, but its scores are its owner's.
            let is_owner = self.owner(digest).is_none_or(|owner| owner == entry);
            if is_owner && lines != InheritedLines::default() {
                self.events
                    .push((block, Event::LinesInherited { entry, lines }));
            }
        }
    }

    fn measurement(&self, block: u64, score: Result<f64, String>) -> Measurement {
        let verdict = match score {
            Ok(score) if score >= self.live.min_score() => Verdict::Valid,
            Ok(_) => Verdict::NoGain,
            Err(_) => Verdict::Invalid,
        };
        let estimate = score.as_ref().ok().map(|&score| Estimate {
            score,
            interval: [score; 2],
        });
        let at = self.time(block);
        let reason = score.err();
        let parts = Vec::new();
        let parent_runs = Vec::new();
        Measurement {
            session: 0,
            at,
            block,
            verdict,
            estimate,
            reason,
            parts,
            parent_runs,
        }
    }

    /// Whatever the history says, the track's `champion` ends up with the title.
    fn reigns(&mut self) {
        let track = self.track;
        let last = self.track.highest_block();
        let start = track
            .history
            .iter()
            .rposition(|row| matches!(row, Row::ContextChanged { .. }));
        let mut changes = Vec::new();
        for row in &track.history[start.unwrap_or(0)..] {
            match row {
                Row::Crowned {
                    block,
                    digest,
                    hotkey,
                    score,
                    ..
                } => changes.push((*block, self.id(digest, hotkey), *score)),
                Row::Vacated { block, .. } => changes.push((*block, None, 0.0)),
                Row::ContextChanged { .. } | Row::Other => {}
            }
        }
        let end = track.champion.as_ref().map(|champion| {
            (
                champion.crowned_block,
                self.id(&champion.digest, &champion.hotkey),
                champion.score,
            )
        });
        changes.pop_if(|(_, holder, _)| holder.is_some() && *holder == end.and_then(|end| end.1));
        let mut holder = None;
        for (block, next, score) in changes
            .into_iter()
            .chain([end.unwrap_or((last, None, 0.0))])
        {
            match (std::mem::replace(&mut holder, next), next) {
                (_, Some(entry)) => self.events.push((
                    block,
                    Event::Crowned {
                        entry,
                        score,
                        slot: track.slot_of(block).unwrap_or(self.time(block)),
                        block,
                    },
                )),
                (Some(entry), None) => {
                    let reason = "it vacated the title under upstream's worker".into();
                    self.events.extend([
                        (block, Event::Vacated { entry, block }),
                        (
                            block,
                            Event::Dropped {
                                entry,
                                reason,
                                code: None,
                            },
                        ),
                    ]);
                }
                (None, None) => {}
            }
        }
    }

    fn verdicts(&mut self, rules: &Rules) {
        let track = self.track;
        let mut events = Vec::new();
        let champion = track
            .champion
            .as_ref()
            .and_then(|champion| self.id(&champion.digest, &champion.hotkey));
        let other = |entry: Option<EntryId>| entry.filter(|_| entry != champion);
        if let Some(challenger) = &track.challenger
            && let Some(entry) = other(self.id(&challenger.digest, &challenger.hotkey))
        {
            events.push(Event::Contending { entry });
            let confirmed = challenger.measurements.get(rules.engine.title.sessions - 1);
            let slot = confirmed.map(|(block, ..)| rules.engine.title.slot_from(self.time(*block)));
            events.extend(slot.map(|slot| Event::Confirmed {
                entry,
                slot: challenger.slot_utc.map_or(slot, |own| own.0),
            }));
        }
        for (digest, verdict) in track.results.iter().filter(|(_, verdict)| !verdict.ok) {
            events.extend(other(self.owner(digest)).map(|entry| Event::Invalid {
                entry,
                reason: cut(&verdict.reason),
                code: None,
            }));
        }
        for (digest, hotkey) in self.not_owners() {
            let reason = "its image's label names another hotkey".into();
            events.extend(
                other(self.id(&digest, &hotkey)).map(|entry| Event::NotOwner { entry, reason }),
            );
        }
        for (hotkey, digests) in &track.copy_strikes {
            let paused = track.copy_paused_until.get(hotkey);
            let pause = paused.map(|&until_block| Pause {
                until: self.time(until_block),
                until_block,
            });
            let struck = digests
                .iter()
                .filter_map(|digest| other(self.id(digest, hotkey)));
            events.extend(struck.map(|entry| Event::Struck {
                entry,
                reason: "by upstream's review".into(),
                pause,
            }));
        }
        let last = track.highest_block();
        self.events
            .extend(events.into_iter().map(|event| (last, event)));
    }
}
