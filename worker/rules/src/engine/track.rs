//! Tracks as data: their models, references and gates.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::title::TitleRules;
use super::{Digest, ImageRef, published};
use crate::ModelRef;

/// Two speeds differ once they are this many standard deviations apart.
const SIGMAS: f64 = 3.0;
const MIN_FLOOR_SLACK: f64 = 0.02;
const MAX_ITEMS: usize = 1 << 16;
const MAX_SECONDS: f64 = 86_400.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EngineRules {
    pub registries: Vec<String>,
    /// Public images whose failure shows that their registry is down, as a reference's does.
    pub control_images: Vec<ImageRef>,
    pub max_compressed_bytes: u64,
    pub max_unpacked_bytes: u64,
    pub pull_s: u32,
    /// The owner's tracks. One with a published track's name takes its place.
    pub tracks: Vec<Track>,
    pub title: TitleRules,
}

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

impl Default for EngineRules {
    fn default() -> Self {
        Self {
            registries: ["ghcr.io", "docker.io", "quay.io"].map(Into::into).into(),
            control_images: Vec::new(),
            max_compressed_bytes: 15_000_000_000,
            max_unpacked_bytes: 40_000_000_000,
            pull_s: 1800,
            tracks: Vec::new(),
            title: TitleRules::default(),
        }
    }
}

impl EngineRules {
    /// The owner's tracks, and the published ones that they do not replace.
    pub fn all_tracks(&self) -> Vec<Track> {
        let kept = |published: &&Track| self.tracks.iter().all(|own| own.name != published.name);
        published::tracks()
            .iter()
            .filter(kept)
            .chain(&self.tracks)
            .cloned()
            .collect()
    }

    /// The track whose title is at stake. A rulebook that has been read always has it.
    pub fn live_track(&self) -> Option<&Track> {
        self.tracks
            .iter()
            .chain(published::tracks())
            .find(|it| it.name == self.title.track)
    }

    pub fn track(&self, name: &str) -> Result<Track, String> {
        let tracks = self.all_tracks();
        let names: Vec<&str> = tracks.iter().map(|track| track.name.as_str()).collect();
        let found = tracks.iter().find(|track| track.name == name).cloned();
        found.ok_or_else(|| format!("there is no track {name:?}; there are {}", names.join(", ")))
    }

    pub(crate) fn validate(&self) -> Result<(), String> {
        if !are_names(self.tracks.iter().map(|track| &track.name)) {
            return Err(
                "each engine track needs a name of its own, 1 to 16 of a-z, 0-9 and -".into(),
            );
        }
        self.track(&self.title.track)
            .map_err(|cause| format!("engine.title.track: {cause}"))?;
        self.title.validate()?;
        let check = |it: &Track| {
            it.validate()
                .map_err(|cause| format!("track {}: {cause}", it.name))
        };
        self.tracks.iter().try_for_each(check)
    }
}

fn are_names<'a>(mut names: impl Iterator<Item = &'a String>) -> bool {
    let mut seen = HashSet::new();
    let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-');
    names.all(|it| (1..=16).contains(&it.len()) && it.chars().all(is_allowed) && seen.insert(it))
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
            .map(|it| (it.weight * it.params.reference_noise_std).powi(2));
        let least = self.models.iter().map(|model| model.params.margin);
        least.fold(SIGMAS * variances.sum::<f64>().sqrt(), f64::max)
    }

    /// The score under which one model fails a composite.
    pub fn floor(&self, model: &TrackModel) -> Option<f64> {
        let slack = MIN_FLOOR_SLACK.max(SIGMAS * model.params.reference_noise_std);
        self.is_composite().then_some(1.0 - slack)
    }

    pub fn validate(&self) -> Result<(), String> {
        let weights = || self.models.iter().map(|model| model.weight);
        if !are_names(self.models.iter().map(|model| &model.name)) {
            return Err("each model needs a name of its own, 1 to 16 of a-z, 0-9 and -".into());
        } else if !(weights().all(|it| it > 0.0) && (weights().sum::<f64>() - 1.0).abs() < 1e-9) {
            return Err("the models' weights must be positive and sum to 1".into());
        } else if self
            .models
            .iter()
            .any(|model| model.max_options < published::MOST_GENERATED_OPTIONS)
        {
            return Err(format!(
                "max_options must be at least {}",
                published::MOST_GENERATED_OPTIONS
            ));
        }
        self.models
            .iter()
            .try_for_each(|model| model.params.validate())
    }
}

impl Params {
    pub const PAIRS: usize = 4;

    /// The items of one timed run.
    pub fn run_items(&self) -> usize {
        (self.runs * self.timed_items).div_ceil(Self::PAIRS)
    }

    fn validate(&self) -> Result<(), String> {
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
        if let Some((name, _, min, max)) = counts.iter().find(|it| !(it.2..=it.3).contains(&it.1)) {
            return Err(format!("{name} must be {min} to {max}"));
        }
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
        match numbers.iter().find(|it| !(it.2..=it.3).contains(&it.1)) {
            Some((name, _, min, max)) => Err(format!("{name} must be {min} to {max}")),
            None => Ok(()),
        }
    }
}
