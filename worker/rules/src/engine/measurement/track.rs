//! Tracks as data: their models, references and gates.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;

use blake2::{Blake2s256, Digest as _};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::common::{Digest, ImageRef, ModelRef, SettingError};

/// Two speeds differ once they are this many standard deviations apart.
const SIGMAS: f64 = 3.0;
const MIN_FLOOR_SLACK: f64 = 0.02;
/// The most options that a generated item has.
const MOST_GENERATED_OPTIONS: usize = 7;
const MAX_ITEMS: usize = 1 << 16;
const MAX_SECONDS: f64 = 86_400.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Track {
    pub name: String,
    /// In the order in which they are measured. With several, the track is a composite.
    pub models: Vec<TrackModel>,
    /// The only card that counts, as NVML names it. Without one, engines get no GPU.
    pub gpu: Option<String>,
    #[serde(default)]
    pub min_free_gpu_mib: u64,
    /// The only Docker runtime that counts.
    pub runtime: Option<String>,
    /// The kernel tuning files that engines are given, by name.
    #[serde(default)]
    pub pins: BTreeMap<String, Digest>,
    #[serde(default)]
    pub requires_holdout: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrackModel {
    /// As in the `models` label.
    pub name: String,
    /// The value of `REAX_MODEL`.
    pub id: Option<String>,
    pub snapshot: ModelRef,
    pub reference: ImageRef,
    #[serde(default = "whole")]
    pub weight: f64,
    /// Whether each item has a picture.
    #[serde(default)]
    pub vision: bool,
    #[serde(default = "letters")]
    pub max_options: usize,
    pub memory_mib: Option<u64>,
    #[serde(default)]
    pub params: Params,
}

fn whole() -> f64 {
    1.0
}

fn letters() -> usize {
    reax_protocol::MAX_OPTIONS
}

/// How one model is measured. The names are upstream's, and the defaults those of `s1-fast`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Params {
    pub temperature: f64,
    pub concurrency: usize,
    /// `runs` times `timed_items` items are timed, shared among four pairs of runs.
    pub timed_items: usize,
    pub runs: usize,
    pub warmup_items: usize,
    pub probe_pairs: usize,
    pub determinism_items: usize,
    pub latency_items: usize,
    pub holdout_items: usize,
    pub mean_tau: f64,
    pub item_tau: f64,
    pub min_top_agreement: f64,
    pub determinism_tau: f64,
    pub max_latency_ratio: f64,
    pub min_gain: f64,
    /// The least by which a challenger must beat the champion.
    pub margin: f64,
    pub reference_noise_std: f64,
    /// How much slower than alone the reference may be before the measurement is given up.
    pub reference_drift: f64,
    pub eval_budget_s: f64,
    pub start_timeout_s: f64,
    pub request_timeout_s: f64,
    /// The wait after an engine is frozen, for the work that it has queued on the GPU.
    pub settle_s: f64,
}

pub(crate) fn are_names<'a>(mut names: impl Iterator<Item = &'a String>) -> bool {
    let mut seen = HashSet::new();
    let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-');
    names.all(|name| {
        (1..=16).contains(&name.len()) && name.chars().all(is_allowed) && seen.insert(name)
    })
}

impl Track {
    pub fn is_composite(&self) -> bool {
        self.models.len() > 1
    }

    /// The score from which an image is valid.
    pub fn min_score(&self) -> f64 {
        1.0 + self
            .models
            .iter()
            .map(|model| model.params.min_gain)
            .fold(0.0, f64::max)
    }

    /// By how much a challenger must beat the champion, whichever models either declares.
    pub fn margin(&self) -> f64 {
        let variances = self
            .models
            .iter()
            .map(|model| (model.weight * model.params.reference_noise_std).powi(2));
        let least = self.models.iter().map(|model| model.params.margin);
        least.fold(SIGMAS * variances.sum::<f64>().sqrt(), f64::max)
    }

    /// The score under which one model fails a composite.
    pub fn floor(&self, model: &TrackModel) -> Option<f64> {
        let slack = MIN_FLOOR_SLACK.max(SIGMAS * model.params.reference_noise_std);
        self.is_composite().then_some(1.0 - slack)
    }

    /// A change to any of these drops every result and the title. Time limits, item counts, the noise
    /// and the margin are left out, since scores stay comparable across a change of theirs. So is the
    /// order of the models.
    pub(crate) fn setup_hash(&self) -> String {
        let mut models: Vec<_> = self.models.iter().collect();
        models.sort_by_key(|model| &model.name);
        self.hash_of(models)
    }

    /// A store of version 0.1 has the hash of the models as they were listed.
    pub(crate) fn has_setup(&self, hash: &str) -> bool {
        hash == self.setup_hash() || hash == self.hash_of(&self.models)
    }

    fn hash_of<'a>(&self, models: impl IntoIterator<Item = &'a TrackModel>) -> String {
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
        let models: Vec<_> = models.into_iter().map(of_model).collect();
        hex::encode(Blake2s256::digest(
            json!([self.name, self.gpu, models]).to_string(),
        ))
    }

    pub fn validate(&self) -> Result<(), SettingError> {
        let weights = || self.models.iter().map(|model| model.weight);
        if !are_names(self.models.iter().map(|model| &model.name)) {
            return Err(SettingError::ModelName);
        } else if !(weights().all(|weight| weight > 0.0)
            && (weights().sum::<f64>() - 1.0).abs() < 1e-9)
        {
            return Err(SettingError::must_be(
                "the models' weights",
                "positive and sum to 1",
            ));
        } else if self
            .models
            .iter()
            .any(|model| model.max_options < MOST_GENERATED_OPTIONS)
        {
            let allowed = format!("at least {MOST_GENERATED_OPTIONS}");
            return Err(SettingError::must_be("max_options", allowed));
        }
        self.models
            .iter()
            .try_for_each(|model| model.params.validate())
    }
}

impl Default for Params {
    fn default() -> Self {
        Self {
            temperature: 2.07,
            concurrency: 16,
            timed_items: 256,
            runs: 2,
            warmup_items: 32,
            probe_pairs: 16,
            determinism_items: 32,
            latency_items: 24,
            holdout_items: 64,
            mean_tau: 0.10,
            item_tau: 1.0,
            min_top_agreement: 0.99,
            determinism_tau: 0.05,
            max_latency_ratio: 1.25,
            min_gain: 0.03,
            margin: 0.03,
            reference_noise_std: 0.00167,
            reference_drift: 0.12,
            eval_budget_s: 2700.0,
            start_timeout_s: 900.0,
            request_timeout_s: 60.0,
            settle_s: 0.5,
        }
    }
}

impl Params {
    pub const PAIRS: usize = 4;
    /// Added to each engine's budget. The published budgets were set for sessions without a holdout.
    pub const HOLDOUT_S: f64 = 300.0;

    /// The items of one timed run.
    pub fn run_items(&self) -> usize {
        (self.runs * self.timed_items).div_ceil(Self::PAIRS)
    }

    fn validate(&self) -> Result<(), SettingError> {
        let counts = [
            ("concurrency", self.concurrency, 1, 256),
            ("timed_items", self.timed_items, 8, MAX_ITEMS),
            ("runs", self.runs, 1, 16),
            ("warmup_items", self.warmup_items, 1, MAX_ITEMS),
            ("probe_pairs", self.probe_pairs, 0, MAX_ITEMS),
            (
                "determinism_items",
                self.determinism_items,
                1,
                self.timed_items,
            ),
            ("latency_items", self.latency_items, 1, MAX_ITEMS),
            ("holdout_items", self.holdout_items, 1, MAX_ITEMS),
        ];
        check_ranges(&counts)?;
        let numbers = [
            ("temperature", self.temperature, 0.001, 100.0),
            ("item_tau", self.item_tau, 0.0, 100.0),
            ("mean_tau", self.mean_tau, 0.0, self.item_tau),
            ("min_top_agreement", self.min_top_agreement, 0.0, 1.0),
            ("determinism_tau", self.determinism_tau, 0.0, 100.0),
            ("max_latency_ratio", self.max_latency_ratio, 1.0, 1e6),
            ("min_gain", self.min_gain, 0.0, 100.0),
            ("margin", self.margin, 0.0, 100.0),
            ("reference_noise_std", self.reference_noise_std, 0.0, 0.3),
            ("reference_drift", self.reference_drift, 0.001, 0.999),
            ("eval_budget_s", self.eval_budget_s, 0.001, MAX_SECONDS),
            ("start_timeout_s", self.start_timeout_s, 0.001, MAX_SECONDS),
            (
                "request_timeout_s",
                self.request_timeout_s,
                0.001,
                MAX_SECONDS,
            ),
            ("settle_s", self.settle_s, 0.0, 60.0),
        ];
        check_ranges(&numbers)
    }
}

/// Each row has a setting's name, its value, and the least and the most that it may be.
fn check_ranges<T: PartialOrd + Display>(rows: &[(&str, T, T, T)]) -> Result<(), SettingError> {
    for (name, number, min, max) in rows {
        if !(min..=max).contains(&number) {
            return Err(SettingError::must_be(*name, format!("{min} to {max}")));
        }
    }
    Ok(())
}
