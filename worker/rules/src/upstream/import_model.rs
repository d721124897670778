//! Upstream's model track, as the events that would have led to it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use reax_protocol::fingerprint::Sha256;
use sealed_pools::{Evaluation, Gain, Score};
use serde::Deserialize;
use serde_json::Value;

use super::model_file::{
    ModelTrack, NO_WEIGHTS, NOT_FOUND, OTHER_REVISION, REPO_WAIT, SAME_AS_BASE, Standing, Status,
    Submission,
};
use super::state_file::Seconds;
use super::takeover::{Takeover, TakeoverError};
use crate::common::{Code, Fault, ModelRef, after, before, cut};
use crate::model::{
    Commitment, CopyFindings, Departure, DrawKind, DrawNumber, DrawResult, EntryId, Event, Hold,
    Inherited, Measured, Wait, WaitReason,
};
use crate::rulebook::Rules;

pub(super) fn add(
    track: &ModelTrack,
    rules: &Rules,
    now: Timestamp,
    to: &mut Takeover,
) -> Result<(), TakeoverError> {
    let mut imported = Vec::new();
    let mut order: Vec<_> = track.submissions.iter().collect();
    order.sort_by_key(|(_, submission)| (commit_block(submission), submission.uid));
    let ids: BTreeMap<_, _> = order
        .iter()
        .zip(1..)
        .map(|((key, _), id)| (key.as_str(), EntryId(id)))
        .collect();
    let id = |key: &String| {
        ids.get(key.as_str())
            .copied()
            .ok_or_else(|| TakeoverError::UnknownHolder(key.clone()))
    };
    let mut other_hashes = BTreeMap::<_, Vec<_>>::new();
    for (text, key) in &track.hashes {
        other_hashes
            .entry(key)
            .or_default()
            .extend(hash(text).ok().flatten());
    }
    for &(key, submission) in &order {
        let others = other_hashes.remove(key).unwrap_or_default();
        let events = arrival(id(key)?, submission, others)?;
        imported.extend(events.map(|event| (submission.first_seen_ts.0, event)));
        to.highest_block = to.highest_block.max(submission.first_seen_block);
    }

    // Those who left a title must leave before the next crowning, or they would get a former place.
    let titles = track.titles();
    let holders = titles
        .last()
        .into_iter()
        .flat_map(|(_, keys)| keys)
        .map(id)
        .collect::<Result<Vec<_>, _>>()?;
    let importer = Importer {
        rules,
        now,
        ids: &ids,
        hash_owners: &track.hashes,
        holders,
    };
    let mut titled = BTreeSet::new();
    for (place, (since, keys)) in titles.iter().enumerate() {
        let at = since.map_or(now, |since| since.0);
        let holders = keys.iter().map(id).collect::<Result<_, _>>()?;
        imported.push((at, Event::Crowned { slot: at, holders }));
        for key in keys {
            let submission = &track.submissions[key];
            let keeps_title = match submission.standing.status {
                Status::Champion | Status::PendingConfirm => place + 1 == titles.len(),
                status => status == Status::FormerChampion && place + 1 < titles.len(),
            };
            if keeps_title {
                titled.insert(key);
            } else {
                imported.push((
                    at,
                    Event::Withdrawn {
                        entry: id(key)?,
                        how: Departure::Changed,
                        may_return: false,
                    },
                ));
            }
        }
    }
    for &(key, submission) in &order {
        let is_titled = titled.contains(key);
        if submission.standing.status == Status::Champion && !is_titled {
            return Err(TakeoverError::UnnamedChampion(submission.uid));
        }
        imported.extend(importer.standing(id(key)?, submission, is_titled));
        if !is_titled
            && matches!(
                submission.standing.status,
                Status::Queued | Status::PendingConfirm
            )
        {
            let Standing {
                draw1,
                close_draws,
                confirm_draws,
                ..
            } = &submission.standing;
            let draws = close_draws.iter().chain([draw1]).map(String::as_str);
            let draws = draws.chain(confirm_draws.iter().filter_map(Value::as_str));
            to.items_seen.extend(
                draws
                    .filter_map(|draw| track.draws.get(draw))
                    .flat_map(|draw| draw.item_ids.clone()),
            );
        }
    }
    to.events.extend(
        imported
            .into_iter()
            .map(|(at, event)| (at, crate::event::Event::Model(event))),
    );
    Ok(())
}

fn hash(text: &str) -> Result<Option<Sha256>, hex::FromHexError> {
    let parsed = (!text.is_empty()).then(|| hex::FromHex::from_hex(text).map(Sha256));
    parsed.transpose()
}

fn commit_block(submission: &Submission) -> u64 {
    submission
        .standing
        .chain_commit_block
        .unwrap_or(submission.first_seen_block)
}

fn time(value: &Value) -> Option<Timestamp> {
    Seconds::deserialize(value).ok().map(|seconds| seconds.0)
}

fn arrival(
    entry: EntryId,
    submission: &Submission,
    other_hashes: Vec<Sha256>,
) -> Result<[Event; 2], TakeoverError> {
    let model = format!("{}@{}", submission.repo, submission.revision)
        .parse::<ModelRef>()
        .map_err(|cause| TakeoverError::Model {
            uid: submission.uid,
            cause,
        })?;
    let standing = &submission.standing;
    let hotkey = submission.hotkey.clone();
    let coldkey = submission.coldkey.clone();
    if standing.score.is_none()
        && matches!(standing.status, Status::Champion | Status::FormerChampion)
    {
        return Err(TakeoverError::TitleWithoutScore(submission.uid));
    }
    let commitment = Commitment {
        uid: submission.uid,
        hotkey,
        coldkey,
        model,
        block: commit_block(submission),
    };
    let made = standing
        .chain_commit_ts
        .unwrap_or(submission.first_seen_ts)
        .0;
    let pending = standing
        .history
        .iter()
        .rfind(|row| row["kind"] == "crown_pending");
    let tensor_hash = |text| hash(text).or(Err(TakeoverError::TensorHash(submission.uid)));
    let inherited = Inherited {
        hashes: [
            tensor_hash(&standing.hash_named)?,
            tensor_hash(&standing.hash_unnamed)?,
            tensor_hash(&standing.hash_backbone)?,
        ],
        other_hashes,
        parameters: standing.params,
        base_id: hash(&standing.base_id).ok().flatten(),
        confirmed: pending.and_then(|row| Some((time(&row["ts"])?, row["k1a"] == true))),
        cutoff_hold: standing.cutoff_hold_until_ts.map(|seconds| seconds.0),
        was_checked: standing.delta_checked,
        is_lost: false,
    };
    Ok([
        Event::Committed {
            entry,
            commitment,
            made,
            immune_until: None,
            seen_block: None,
        },
        Event::Inherited { entry, inherited },
    ])
}

struct Importer<'a> {
    rules: &'a Rules,
    now: Timestamp,
    ids: &'a BTreeMap<&'a str, EntryId>,
    hash_owners: &'a BTreeMap<String, String>,
    holders: Vec<EntryId>,
}

impl Importer<'_> {
    fn standing(
        &self,
        entry: EntryId,
        submission: &Submission,
        is_titled: bool,
    ) -> Vec<(Timestamp, Event)> {
        let standing = &submission.standing;
        let now = self.now;
        let wait_s = self.rules.stage.confirm_after_s;
        let row = |kinds: &[&str]| {
            standing
                .history
                .iter()
                .rfind(|row| kinds.iter().any(|kind| row["kind"] == *kind))
        };
        let passed = standing
            .first_pass_ts
            .map(|seconds| seconds.0)
            .or(standing.confirm_after_ts.map(|due| before(due.0, wait_s)));
        let scored_at = passed
            .or(standing.champion_since_ts.map(|seconds| seconds.0))
            .unwrap_or(submission.first_seen_ts.0);
        let is_close_call = standing.status == Status::Queued && !standing.close_draws.is_empty();
        let reason = |usual: &str| {
            cut(if standing.reason.is_empty() {
                usual
            } else {
                &standing.reason
            })
        };

        let mut events = Vec::new();
        let is_held = standing.cutoff_hold_until_ts.is_some() && standing.score.is_some();
        if standing.status != Status::Queued || is_close_call || is_held {
            let result = self.result(standing, scored_at, is_titled);
            events.extend(result.map(|result| (scored_at, Event::Scored { entry, result })));
        }
        if let Some(&parent) = self.ids.get(standing.derived_from.as_str()) {
            let copies = CopyFindings {
                parents: vec![parent],
                ..CopyFindings::default()
            };
            events.push((now, Event::CopiesChecked { entry, copies }));
        }
        let waits_for_repo = standing.reason.starts_with(REPO_WAIT);
        let fake_code = fake_code(standing);
        if (waits_for_repo && standing.reason.contains(NOT_FOUND))
            || (standing.status == Status::Rejected && fake_code.is_some())
        {
            events.push((now, Event::NotAModel { entry }));
        }
        match standing.status {
            _ if is_titled => {}
            Status::Queued if is_close_call => events.push((now, Event::CloseCall { entry })),
            Status::Queued | Status::PendingVerification => {
                let restart = row(&["slot_restart", "v5_restart"]).and_then(|row| time(&row["ts"]));
                let restart = restart.or(is_held.then_some(now));
                events.extend(restart.map(|at| (at, Event::Restarted { entry })));
            }
            Status::PendingConfirm => {
                let confirm_after = standing
                    .confirm_after_ts
                    .map_or(after(scored_at, wait_s), |seconds| seconds.0);
                events.push((
                    scored_at,
                    Event::Passed {
                        entry,
                        confirm_after,
                    },
                ));
                let wait = row(&["crown_pending", "crown_done", "slot_restart", "v5_restart"]);
                let slot = wait
                    .filter(|row| row["kind"] == "crown_pending")
                    .map(|row| time(&row["slot"]));
                let slot = slot.map(|slot| slot.unwrap_or(self.rules.slot.next_after(now)));
                events.extend(slot.map(|slot| (now, Event::Confirmed { entry, slot })));
            }
            Status::NotBetter => events.push((
                now,
                Event::NotBetter {
                    entry,
                    reason: reason("by upstream's worker"),
                    code: None,
                },
            )),
            Status::Rejected => {
                let reason = reason("by upstream's worker");
                let hashes = [
                    &standing.hash_named,
                    &standing.hash_unnamed,
                    &standing.hash_backbone,
                ];
                let owner = |hash| self.ids.get(self.hash_owners.get(hash)?.as_str());
                events.push(
                    match hashes
                        .into_iter()
                        .filter_map(owner)
                        .find(|&&owner| owner != entry)
                    {
                        Some(&of) => (now, Event::Copied { entry, of, reason }),
                        None => (
                            now,
                            Event::Rejected {
                                entry,
                                reason,
                                code: fake_code,
                            },
                        ),
                    },
                );
            }
            Status::Withdrawn | Status::Champion | Status::FormerChampion => {
                let how = if standing.withdrawn_kind == "pruned" {
                    Departure::Pruned
                } else {
                    Departure::Changed
                };
                events.push((
                    now,
                    Event::Withdrawn {
                        entry,
                        how,
                        may_return: false,
                    },
                ));
            }
        }
        if let Some(row) = row(&["review_flag"]) {
            let hold = Hold::Flagged(cut(&format!("upstream's worker flagged {}", row["flags"])));
            events.push((now, Event::Held { entry, hold }));
        }
        let reason = match standing.status {
            Status::PendingVerification => Some(WaitReason::Base(
                "upstream's worker could not verify it".into(),
            )),
            Status::Queued if waits_for_repo => Some(WaitReason::Repo),
            Status::Queued if standing.wait_kind == "infra" => Some(WaitReason::Fault(Fault::Host)),
            _ => None,
        };
        events.extend(reason.map(|reason| {
            (
                now,
                Event::Delayed {
                    entry,
                    wait: Wait { until: now, reason },
                    code: None,
                },
            )
        }));
        events
    }

    /// Upstream's file has a first draw's gain but not its standard error. It is given the largest one
    /// with which the entry would have got this far, so that no entry gains by the cut-over.
    fn result(&self, standing: &Standing, at: Timestamp, is_titled: bool) -> Option<DrawResult> {
        let z = match standing.status {
            Status::PendingConfirm if !is_titled => self.rules.stage.pass_z,
            Status::Queued => self.rules.stage.close_call_z,
            _ => 0.0,
        };
        let gain = standing
            .first_gain
            .filter(|gain| *gain > 0.0 && z > 0.0)
            .map(|gain| Gain { gain, se: gain / z });
        let is_v5 = standing.by_tier.keys().eq(["N", "T"]);

        let score = Score {
            total: standing.score?,
            t_eq: None,
            n_eq: None,
            public: None,
            areas: BTreeMap::new(),
            non_procedural: standing.nonproc.filter(|_| !is_v5),
        };
        let over_holder = gain.filter(|_| !self.holders.is_empty());
        Some(DrawResult {
            draw: DrawNumber::UPSTREAM,
            at,
            kind: DrawKind::First,
            evaluation: if is_v5 {
                Evaluation::V5
            } else {
                Evaluation::V4
            },
            pool_version: String::new(),
            holders: if is_titled {
                Vec::new()
            } else {
                self.holders.clone()
            },
            measured: Measured {
                over_holder,
                over_base: gain,
                ..Measured::score_only(score)
            },
        })
    }
}

/// Upstream's file has no codes. It marks a fake by the phrases that validators search for.
fn fake_code(standing: &Standing) -> Option<Code> {
    let phrases = [
        (NO_WEIGHTS, Code::NoWeights),
        (SAME_AS_BASE, Code::SameAsBase),
        (OTHER_REVISION, Code::OtherRevision),
    ];
    let found = phrases
        .into_iter()
        .find(|(phrase, _)| standing.reason.contains(phrase));
    found.map(|(_, code)| code)
}
