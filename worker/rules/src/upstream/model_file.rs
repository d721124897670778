//! A track of `spec-state.json`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::state_file::Seconds;
use crate::common::{Coldkey, Hotkey, ModelRef};

/// The start of a `reason` by which validators know that the last fetch failed.
pub(super) const REPO_WAIT: &str = "waiting for the repo";
/// After [`REPO_WAIT`], it marks a fake.
pub(super) const NOT_FOUND: &str = "404";
// In a rejection's `reason`, each of these marks a fake. Validators search for them, so never reword them.
pub(super) const NO_WEIGHTS: &str = "no safetensors weights listed";
pub(super) const OTHER_REVISION: &str = "hub revision does not match the committed revision";
pub(super) const SAME_AS_BASE: &str = "weights are identical to the declared base model";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelTrack {
    pub(super) champion: String,
    /// The tied group as it was crowned, those that have left included.
    pub(super) cochamps: Vec<String>,
    pub(super) cochamps_since: Option<Seconds>,
    pub(super) former_sets: Vec<FormerSet>,
    pub(super) submissions: BTreeMap<String, Submission>,
    #[serde(skip_serializing)]
    pub(super) hashes: BTreeMap<String, String>,
    #[serde(skip_serializing)]
    pub(super) used: BTreeMap<String, u32>,
    #[serde(skip_serializing)]
    pub(super) draws: BTreeMap<String, UpstreamDraw>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FormerSet {
    pub keys: Vec<String>,
    pub since: Option<Seconds>,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct UpstreamDraw {
    pub item_ids: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    #[default]
    Queued,
    PendingVerification,
    PendingConfirm,
    Champion,
    FormerChampion,
    NotBetter,
    Rejected,
    Withdrawn,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Submission {
    pub key: String,
    pub uid: u16,
    pub hotkey: Hotkey,
    pub coldkey: Coldkey,
    pub track_id: String,
    pub repo: String,
    pub revision: String,
    pub first_seen_block: u64,
    pub first_seen_ts: Seconds,
    #[serde(flatten)]
    pub standing: Standing,
}

/// The fields that have a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Standing {
    pub status: Status,
    pub score: Option<f64>,
    pub by_tier: BTreeMap<String, Option<f64>>,
    pub delta_checked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub champion_since_ts: Option<Seconds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_pass_ts: Option<Seconds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirm_after_ts: Option<Seconds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cutoff_hold_until_ts: Option<Seconds>,
    pub chain_commit_block: Option<u64>,
    pub chain_commit_ts: Option<Seconds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nonproc: Option<f64>,
    pub params: Option<u64>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub base_id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hash_named: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hash_unnamed: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hash_backbone: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub derived_from: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub draw1: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_gain: Option<f64>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub wait_kind: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub close_draws: Vec<String>,
    /// Upstream has many kinds of row, so they are read field by field.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<serde_json::Value>,
    #[serde(skip_serializing)]
    pub confirm_draws: Vec<serde_json::Value>,
    #[serde(skip_serializing)]
    pub confirm_draw: String,
    #[serde(skip_serializing)]
    pub withdrawn_kind: String,
}

impl ModelTrack {
    /// The paid groups, the holders first. Times are left out: two workers never crown at one second.
    pub fn standings(&self) -> Vec<Vec<String>> {
        let mut titles: Vec<_> = self
            .titles()
            .into_iter()
            .rev()
            .take(3)
            .map(|title| title.1)
            .collect();
        for keys in &mut titles {
            keys.sort();
        }
        let has_left = |key: &String| {
            self.status(key)
                .is_none_or(|status| status == Status::Withdrawn)
        };
        titles
            .iter_mut()
            .flatten()
            .filter(|key| has_left(key))
            .for_each(String::clear);
        titles
    }

    /// Each challenger's score on its first draw, where it has had no other, and that draw's item ids.
    pub fn first_draws(&self) -> impl Iterator<Item = (ModelRef, f64, &[String])> {
        self.submissions.values().filter_map(|submission| {
            let Submission { repo, revision, .. } = submission;
            let standing = &submission.standing;
            let is_only = matches!(standing.status, Status::PendingConfirm | Status::NotBetter)
                && standing.close_draws.is_empty()
                && standing.confirm_draws.is_empty()
                && standing.confirm_draw.is_empty();
            let draw = self.draws.get(&standing.draw1).filter(|_| is_only)?;
            Some((
                format!("{repo}@{revision}").parse().ok()?,
                standing.score?,
                &draw.item_ids[..],
            ))
        })
    }

    pub(super) fn status(&self, key: &str) -> Option<Status> {
        self.submissions
            .get(key)
            .map(|submission| submission.standing.status)
    }

    /// Each title's time and keys, oldest first. The last is the sitting one, and has no key if vacant.
    pub(super) fn titles(&self) -> Vec<(Option<Seconds>, Vec<String>)> {
        let since = |key: &String| self.submissions.get(key)?.standing.champion_since_ts;
        let is_former = |key: &String| self.status(key) == Some(Status::FormerChampion);
        let sets = self
            .former_sets
            .iter()
            .filter(|set| set.keys.iter().any(is_former));
        let mut titles: Vec<_> = sets
            .map(|set| {
                (
                    set.since.or(set.keys.iter().find_map(since)),
                    set.keys.clone(),
                )
            })
            .collect();
        let is_alone = |key: &&String| self.former_sets.iter().all(|set| !set.keys.contains(key));
        let alone = self
            .submissions
            .keys()
            .filter(|key| is_former(key))
            .filter(is_alone);
        titles.extend(alone.map(|key| (since(key), vec![key.clone()])));
        titles.sort();

        let is_group = self.cochamps.contains(&self.champion);
        let others = self
            .cochamps
            .iter()
            .filter(|key| is_group && **key != self.champion);
        let holders = [&self.champion]
            .into_iter()
            .filter(|key| !key.is_empty())
            .chain(others);
        let crowned = self
            .cochamps_since
            .filter(|_| is_group)
            .or(since(&self.champion));
        titles.push((crowned, holders.cloned().collect()));
        titles
    }
}
