//! The public facts of the generalist track's entries.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use reax_rules::model::{
    Bar, DrawKind, DrawNumber, DrawResult, Entry, Pooled, Provenance, Stage, Turn,
};
use reax_rules::owner::Subject;
use reax_rules::{Competition, Hotkey, ModelRef, Rules};
use serde::Serialize;
use utoipa::ToSchema;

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

#[derive(Serialize, ToSchema)]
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

/// Every entry, oldest first, and every result, newest first.
pub fn model_views(
    facts: &Facts,
    turns: &[Turn],
    shares: &SharesView,
    reviews: &Reviews,
) -> (Vec<ModelEntry>, Vec<ResultRow>) {
    let state = facts.state;
    let rules = facts.rulebook.at(facts.now);
    let turns: HashMap<_, _> = turns
        .iter()
        .zip(1..)
        .map(|(turn, place)| (turn.entry.id, (place, turn)))
        .collect();
    let mut entries = Vec::new();
    let mut rows = Vec::new();
    for entry in state.model.entries.values() {
        let results = entry
            .results
            .iter()
            .map(|result| Arc::new(result_view(facts, entry, result)));
        let mut results = results.collect::<Vec<_>>();
        let identity = Arc::new(Identity::of(entry));
        rows.extend(results.iter().map(|result| ResultRow {
            entry: identity.clone(),
            result: result.clone(),
        }));
        results.drain(..results.len().saturating_sub(MAX_RESULTS));

        let is_near = |holder: &&Entry| entry.copies.near.contains(&holder.id);
        let is_titled = matches!(entry.stage, Stage::Champion | Stage::FormerChampion);
        let is_live = facts.chain.is_none_or(|chain| {
            let commits = |neuron: &reax_rules::Neuron| {
                neuron.hotkey == identity.hotkey && neuron.model() == Some(&identity.model)
            };
            (is_titled || entry.stage.is_open()) && chain.neurons.iter().any(commits)
        });
        let package = entry.package.as_ref();
        entries.push(ModelEntry {
            next: messages::next(entry, turns.get(&entry.id).copied(), rules, facts.now),
            pay: shares.pay_message(
                Competition::Generalist,
                is_live.then_some(identity.uid),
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
            results,
        });
    }
    rows.sort_by_key(|row| std::cmp::Reverse((row.result.draw, row.result.at)));
    (entries, rows)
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
