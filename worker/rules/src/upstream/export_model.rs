//! The model track in the terms from which validators work out its pay.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use reax_protocol::fingerprint::Sha256;
use sealed_pools::Evaluation;
use serde_json::{Map, Value, json};

use super::listed::{self, MAX_PAST, Newest};
use super::model_file::{
    FormerSet, ModelTrack, NO_WEIGHTS, NOT_FOUND, OTHER_REVISION, REPO_WAIT, SAME_AS_BASE,
    Standing, Status, Submission,
};
use super::state_file::Seconds;
use crate::common::{CATEGORY, Code, Fault, Neuron, after};
use crate::model::{
    self, DrawKind, DrawResult, Entry, EntryId, Hold, Stage, State, Title, WaitReason,
};
use crate::rulebook::Rules;

/// In place of the private score, on either side of any floor.
const NONPROC: [f64; 2] = [0.0, 100.0];

fn own_key(entry: &Entry) -> String {
    format!(
        "{}|{}",
        entry.commitment.hotkey.as_str(),
        entry.commitment.model.commitment_text()
    )
}

pub(super) fn track(state: &State, rules: &Rules, neurons: &[Neuron]) -> ModelTrack {
    let newest = Newest::of(state);
    let listed = listed::models(state, &newest, neurons, MAX_PAST);
    track_of(state, rules, &newest, listed)
}

/// For a reader who lacks the worker's view of the chain: each entry that must be listed whatever that
/// view is, and each other one that has one of these keys.
pub(super) fn track_with(state: &State, rules: &Rules, keys: &Map<String, Value>) -> ModelTrack {
    let newest = Newest::of(state);
    // In a full file, that view decides which of the past entries are left out.
    let max_past = if keys.len() < MAX_PAST { MAX_PAST } else { 0 };
    let mut listed = listed::models(state, &newest, &[], max_past);
    let is_named = |entry: &&Entry| newest.has(entry) && keys.contains_key(&own_key(entry));
    listed.extend(
        state
            .entries
            .values()
            .filter(is_named)
            .map(|entry| entry.id),
    );
    track_of(state, rules, &newest, listed)
}

fn track_of(
    state: &State,
    rules: &Rules,
    newest: &Newest,
    listed: BTreeSet<EntryId>,
) -> ModelTrack {
    // A holder that left and commits its model again is a new entry, and must not pass for the member.
    let key = |id: &EntryId| {
        let entry = state.entries.get(id)?;
        let key = own_key(entry);
        Some(if newest.has(entry) {
            key
        } else {
            format!("{key} (left {})", id.0)
        })
    };
    let keys = |title: &Title| title.members.iter().filter_map(key).collect::<Vec<_>>();
    let titles = state.former_titles.iter().chain(&state.title);
    let crowned: BTreeMap<_, _> = titles
        .flat_map(|title| title.members.iter().map(|&id| (id, title.crowned)))
        .collect();

    let listed = listed
        .into_iter()
        .chain(crowned.keys().copied())
        .filter_map(|id| state.entries.get(&id));
    let submission = |entry: &Entry| {
        let commitment = &entry.commitment;
        let key = key(&entry.id)?;
        let submission = Submission {
            key: key.clone(),
            uid: commitment.uid,
            hotkey: commitment.hotkey.clone(),
            coldkey: commitment.coldkey.clone(),
            track_id: CATEGORY.into(),
            repo: commitment.model.repo.to_string(),
            revision: commitment.model.revision.as_str().into(),
            first_seen_block: commitment.block,
            first_seen_ts: Seconds(entry.first_seen),
            standing: Standing {
                champion_since_ts: crowned.get(&entry.id).copied().map(Seconds),
                derived_from: state.parents(entry).next().map(own_key).unwrap_or_default(),
                ..standing(state, entry, rules)
            },
        };
        Some((key, submission))
    };
    let is_group = |title: &&Title| title.members.len() > 1;
    let group = state.title.as_ref().filter(is_group);
    let former_set = |title: &Title| FormerSet {
        keys: keys(title),
        since: Some(Seconds(title.crowned)),
    };
    ModelTrack {
        champion: state.holders().first().and_then(key).unwrap_or_default(),
        cochamps: group.map(keys).unwrap_or_default(),
        cochamps_since: group.map(|title| Seconds(title.crowned)),
        former_sets: state
            .former_titles
            .iter()
            .filter(is_group)
            .map(former_set)
            .collect(),
        submissions: listed.filter_map(submission).collect(),
        ..ModelTrack::default()
    }
}

fn standing(state: &State, entry: &Entry, rules: &Rules) -> Standing {
    // A score would end a waiting entry's provisional pay, and a screening decides nothing.
    let latest = entry
        .attempt()
        .iter()
        .rfind(|result| result.kind != DrawKind::Screening);
    let inherited_hold = entry
        .as_inherited()
        .and_then(|inherited| inherited.cutoff_hold);
    let latest = latest.filter(|_| entry.stage != Stage::Queued);
    let latest = latest.or(entry.results.last().filter(|_| inherited_hold.is_some()));
    let is_v5 = latest.is_some_and(|result| result.evaluation == Evaluation::V5);
    let nonproc = latest
        .and_then(|result| result.measured.score.non_procedural)
        .filter(|_| !is_v5);
    let inherited = entry.inherited.as_deref();
    let fingerprint = entry.fingerprint();
    let hashes = match fingerprint {
        Some(fingerprint) => fingerprint.hashes.all().map(Some),
        None => inherited.map_or([None; 3], |inherited| inherited.hashes),
    };
    let text = |hash: Option<Sha256>| hash.map(|hash| hex::encode(hash.0)).unwrap_or_default();
    let [hash_named, hash_unnamed, hash_backbone] = hashes.map(text);
    let draw1 = entry.first_draw().map(|result| result.draw.0.to_string());
    let confirm_after = match entry.stage {
        Stage::PendingConfirm { due } => Some(due),
        Stage::Confirmed { .. } => entry
            .passed
            .map(|passed| after(passed, rules.stage.confirm_after_s)),
        _ => None,
    };
    Standing {
        status: status(state, entry),
        score: latest.map(|result| result.measured.score.total),
        by_tier: ["T", "N"]
            .iter()
            .filter(|_| is_v5)
            .map(|&tier| (tier.into(), Some(0.0)))
            .collect(),
        delta_checked: entry.copy_of.is_none()
            && (entry.package.is_some() || entry.was_checked_upstream()),
        first_pass_ts: entry.passed.map(Seconds),
        confirm_after_ts: confirm_after.map(Seconds),
        cutoff_hold_until_ts: inherited_hold.or(cutoff_hold(entry, rules)).map(Seconds),
        chain_commit_block: Some(entry.commitment.block),
        chain_commit_ts: Some(Seconds(entry.made)),
        nonproc: nonproc
            .map(|points| NONPROC[usize::from(points > rules.keep_alive.v4_non_procedural_floor)]),
        params: entry
            .package
            .as_ref()
            .map(|package| package.parameters)
            .or(inherited.and_then(|inherited| inherited.parameters)),
        base_id: text(
            fingerprint
                .map(|fingerprint| fingerprint.base_hashes.named)
                .or(inherited.and_then(|inherited| inherited.base_id)),
        ),
        // Validators take a named hash to mean that the repo was fetched.
        hash_named,
        hash_unnamed,
        hash_backbone,
        close_draws: Vec::from_iter(
            (entry.stage == Stage::CloseCall).then(|| draw1.clone().unwrap_or("0".into())),
        ),
        draw1: draw1.unwrap_or_default(),
        first_gain: entry
            .first_draw()
            .and_then(|result| result.measured.over_holder.or(result.measured.over_base))
            .map(|over| over.gain),
        reason: reason(entry),
        wait_kind: match entry.wait.as_ref().map(|wait| &wait.reason) {
            None => "",
            Some(WaitReason::TitleHolder | WaitReason::Fault(Fault::Host)) => "infra",
            Some(_) => "miner",
        }
        .into(),
        history: history(entry),
        ..Standing::default()
    }
}

/// One holder has the seat, and validators know the others by `cochamps`.
fn status(state: &State, entry: &Entry) -> Status {
    let lacks_base = matches!(
        entry.wait.as_ref().map(|wait| &wait.reason),
        Some(WaitReason::Base(_))
    );
    match entry.stage {
        Stage::Queued if lacks_base && entry.package.is_none() => Status::PendingVerification,
        Stage::Queued | Stage::CloseCall => Status::Queued,
        Stage::Champion if state.holders().first() == Some(&entry.id) => Status::Champion,
        Stage::PendingConfirm { .. } | Stage::Confirmed { .. } | Stage::Champion => {
            Status::PendingConfirm
        }
        Stage::FormerChampion => Status::FormerChampion,
        Stage::NotBetter { .. } => Status::NotBetter,
        Stage::Rejected { .. } => Status::Rejected,
        Stage::Withdrawn => Status::Withdrawn,
    }
}

/// The slot that an entry waits for, if only the commit cutoff keeps it from an earlier one.
fn cutoff_hold(entry: &Entry, rules: &Rules) -> Option<Timestamp> {
    let from = match entry.stage {
        Stage::PendingConfirm { due } => due,
        Stage::Confirmed { .. } => entry.results.last()?.at,
        _ => return None,
    };
    Some(model::slot::next(entry, &rules.slot, from))
        .filter(|&slot| slot > rules.slot.next_after(from))
}

/// Validators search it for words, so it never holds any of a miner's.
fn reason(entry: &Entry) -> String {
    let waits_for_repo = entry
        .wait
        .as_ref()
        .is_some_and(|wait| wait.reason == WaitReason::Repo);
    match &entry.stage {
        Stage::Rejected { .. } if entry.not_a_model => match entry.rejected_for {
            Some(Code::NoWeights) => NO_WEIGHTS.into(),
            Some(Code::SameAsBase) => SAME_AS_BASE.into(),
            // Also for a revision that stayed missing.
            _ => OTHER_REVISION.into(),
        },
        _ if entry.not_a_model => format!("{REPO_WAIT}: {NOT_FOUND}"),
        _ if waits_for_repo => format!("{REPO_WAIT}: not public"),
        _ => String::new(),
    }
}

/// A restart counts only as the last row.
fn history(entry: &Entry) -> Vec<Value> {
    let scored = entry
        .evidence()
        .filter(|result| result.evaluation == Evaluation::V5 && entry.stage.is_open());
    let mut rows: Vec<_> = scored.map(scored_row).collect();
    if let Stage::Confirmed { slot } = entry.stage {
        let confirmation = entry
            .attempt()
            .iter()
            .rfind(|result| result.kind == DrawKind::Confirmation);
        let confirmed = confirmation.map(|result| (result.at, result.at > slot));
        let confirmed = confirmed.or(entry
            .inherited
            .as_ref()
            .and_then(|inherited| inherited.confirmed));
        let (at, is_late) = confirmed.unwrap_or((entry.first_seen, false));
        let row = rows
            .push_mut(json!({ "kind": "crown_pending", "ts": Seconds(at), "slot": Seconds(slot) }));
        if is_late {
            row["k1a"] = true.into();
        }
    }
    let flag = |hold: &Hold| {
        if *hold == Hold::Failures {
            "failures"
        } else {
            "review"
        }
    };
    let flags: Vec<_> = entry
        .hold
        .iter()
        .chain(&entry.next_hold)
        .map(flag)
        .collect();
    if !flags.is_empty() {
        rows.push(
            json!({ "kind": "review_flag", "ts": Seconds(entry.first_seen), "flags": flags }),
        );
    }
    let restarted = entry.restarted.filter(|_| entry.stage == Stage::Queued);
    rows.extend(restarted.map(|at| json!({ "kind": "slot_restart", "ts": Seconds(at) })));
    rows
}

fn scored_row(result: &DrawResult) -> Value {
    let kind = match result.kind {
        DrawKind::Confirmation => "confirm",
        _ => "first",
    };
    let score = result.measured.score.total;
    json!({
        "kind": kind,
        "ts": Seconds(result.at),
        "scoring_regime": "v5",
        "s_v51": score,
        "incumbent": result.measured.over_holder.map(|over| score - over.gain),
    })
}
