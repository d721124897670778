//! The public facts of the generalist track's entries.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use reax_rules::model::{
    Bar, DrawKind, DrawNumber, DrawResult, Entry, Pooled, Provenance, Stage, Turn,
};
use reax_rules::owner::Subject;
use reax_rules::{Competition, Hotkey, ModelRef, Rules};
use serde::Serialize;
use utoipa::ToSchema;

use super::decided_by::DecidedBy;
use super::messages;
use crate::facts::Facts;
use crate::reviews::{EntryReview, Reviews};
use crate::shares::SharesView;

/// A long-standing champion is scored on every challenger's draw.
const MAX_RESULTS: usize = 20;

#[derive(Clone, Serialize, ToSchema)]
pub struct Identity {
    pub uid: u16,
    #[schema(value_type = String)]
    pub hotkey: Hotkey,
    /// `OWNER/NAME@REVISION`
    #[schema(value_type = String)]
    pub model: ModelRef,
}

#[derive(Serialize, ToSchema)]
pub struct Summary {
    #[serde(flatten)]
    pub identity: Identity,
    pub status: &'static str,
    pub detail: String,
    /// On the latest draw.
    pub score: Option<f64>,
    pub evidence: Option<Evidence>,
    /// The bar that it has missed, or has cleared most narrowly. Null if no gain has decided where it stands.
    pub decided_by: Option<DecidedBy>,
}

/// Pooled over the attempt's first-stage and confirmation draws, against the harder bar.
#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct Evidence {
    /// `holder` or `base`.
    #[schema(value_type = String)]
    pub over: Bar,
    pub gain: f64,
    pub se: f64,
    pub z: f64,
    /// The least gain with which its latest draw would have passed, at this standard error.
    pub needed: f64,
}

#[derive(Serialize, ToSchema)]
pub struct ModelEntry {
    #[serde(flatten)]
    pub summary: Summary,
    /// What comes next and when, in words.
    pub next: String,
    /// What it earns now and why, in words.
    pub pay: String,
    #[serde(flatten)]
    pub owner: EntryReview,
    pub commit_block: u64,
    #[schema(value_type = String, format = DateTime)]
    pub first_seen: Timestamp,
    pub architecture: Option<String>,
    pub parameters: Option<u64>,
    #[schema(value_type = Option<String>)]
    pub base: Option<ModelRef>,
    /// The entries that it derives from.
    pub parents: Vec<Identity>,
    /// The title holders that it is very close to.
    pub near: Vec<Identity>,
    /// The latest 20, oldest first.
    pub results: Vec<Arc<ResultView>>,
}

#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct Gain {
    pub gain: f64,
    pub se: f64,
}

#[derive(Serialize, ToSchema)]
pub struct ResultView {
    /// 0 stands for a draw of upstream's worker.
    pub draw: u32,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub kind: &'static str,
    pub score: f64,
    pub t_eq: Option<f64>,
    pub n_eq: Option<f64>,
    pub public: Option<f64>,
    pub areas: Option<BTreeMap<String, f64>>,
    pub over_holder: Option<Gain>,
    pub over_base: Option<Gain>,
    pub gap_flag: Option<bool>,
    /// The files, runner, sandbox, device and pool version that made it. On a GPU, `card` names the
    /// card, its driver and cuBLAS.
    #[schema(value_type = Option<Object>)]
    pub run: Option<Arc<Provenance>>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct ResultRow {
    pub entry: Arc<Identity>,
    pub result: Arc<ResultView>,
}

impl Identity {
    pub fn of(entry: &Entry) -> Self {
        let commitment = &entry.commitment;
        Self {
            uid: commitment.uid,
            hotkey: commitment.hotkey.clone(),
            model: commitment.model.clone(),
        }
    }
}

/// Oldest first.
pub fn result_rows(facts: &Facts, entry: &Entry) -> Vec<ResultRow> {
    let identity = Arc::new(Identity::of(entry));
    let row = |result| ResultRow {
        entry: identity.clone(),
        result: result_view(facts, entry, result).into(),
    };
    entry.results.iter().map(row).collect()
}

/// `turn` is its place in the queue, if it has one.
pub fn model_entry(
    facts: &Facts,
    entry: &Entry,
    rows: &[ResultRow],
    turn: Option<(usize, &Turn)>,
    shares: &SharesView,
    reviews: &Reviews,
) -> ModelEntry {
    let state = facts.state;
    let rules = facts.rulebook.at(facts.now);
    let commitment = &entry.commitment;
    let latest = &rows[rows.len().saturating_sub(MAX_RESULTS)..];
    let is_near = |holder: &&Entry| entry.copies.near.contains(&holder.id);
    let is_titled = matches!(entry.stage, Stage::Champion | Stage::FormerChampion);
    let is_live = facts.chain.is_none_or(|chain| {
        let commits = |neuron: &reax_rules::Neuron| {
            neuron.hotkey == commitment.hotkey && neuron.model() == Some(&commitment.model)
        };
        (is_titled || entry.stage.is_open()) && chain.neurons.iter().any(commits)
    });
    let package = entry.package.as_ref();
    ModelEntry {
        next: messages::next(entry, turn, rules, facts.now),
        pay: shares.pay_message(
            Competition::Generalist,
            is_live.then_some(commitment.uid),
            is_titled,
        ),
        summary: Summary {
            identity: Identity::of(entry),
            status: messages::status(entry),
            detail: messages::detail(entry),
            score: entry
                .results
                .last()
                .map(|result| result.measured.score.total),
            decided_by: DecidedBy::of(&state.model, facts.rulebook, entry),
            evidence: evidence(
                entry,
                facts.rulebook.at(entry
                    .evidence()
                    .last()
                    .map_or(facts.now, |result| result.at)),
            ),
        },
        owner: reviews.of_entry(Subject::Model(entry.id)),
        commit_block: entry.commitment.block,
        first_seen: entry.first_seen,
        architecture: package.map(|package| package.architecture.clone()),
        parameters: package.map(|package| package.parameters),
        base: package.map(|package| package.base.clone()),
        parents: state.model.parents(entry).map(Identity::of).collect(),
        near: state
            .model
            .active(state.model.holders())
            .filter(is_near)
            .map(Identity::of)
            .collect(),
        results: latest.iter().map(|row| row.result.clone()).collect(),
    }
}

fn evidence(entry: &Entry, rules: &Rules) -> Option<Evidence> {
    let is_confirming = entry.evidence().last()?.kind == DrawKind::Confirmation;
    let z = if is_confirming {
        rules.stage.confirm_z
    } else {
        rules.stage.pass_z
    };
    let against = |(over, pooled): (Bar, Pooled)| Evidence {
        over,
        gain: pooled.gain,
        se: pooled.se,
        z: pooled.z(),
        needed: rules.stage.min_gain.max(z * pooled.se),
    };
    Pooled::against_bars(entry.evidence())
        .into_iter()
        .map(against)
        .min_by(|a, b| a.z.total_cmp(&b.z))
}

fn result_view(facts: &Facts, entry: &Entry, result: &DrawResult) -> ResultView {
    let measured = &result.measured;
    let kind = match result.kind {
        _ if result.draw == DrawNumber::UPSTREAM => "imported",
        _ if result.holders.contains(&entry.id) => "defence",
        kind => messages::draw_name(kind),
    };
    let gain = |gain: sealed_pools::Gain| Gain {
        gain: gain.gain,
        se: gain.se,
    };
    ResultView {
        draw: result.draw.0,
        at: result.at,
        kind,
        score: measured.score.total,
        t_eq: measured.score.t_eq,
        n_eq: measured.score.n_eq,
        public: measured.score.public,
        areas: facts
            .settings
            .area_scores
            .then(|| measured.score.areas.clone()),
        over_holder: measured.over_holder.map(gain),
        over_base: measured.over_base.map(gain),
        gap_flag: measured.gap_flag,
        run: facts.provenances.get(&(entry.id, result.draw)).cloned(),
    }
}
