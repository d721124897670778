//! What is to be measured, with what, and what comes of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use reax_protocol::engine::Decision;
use reax_rules::engine::{
    Comparison, EngineRules, Estimate, LogRatios, Notes, Params, ScreenedFile, Track, Verdict,
};
use reax_rules::{Blamed, Fault, Hotkey, ImageRef};
use sealed_pools::DrawSeed;
use sealed_pools::engine::Holdout;

use crate::sandbox::SandboxSettings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It is a host fault unless the host is as the track demands. The holdout shows only as passed
    /// or failed.
    Official,
    /// Takes the host as it is, and lists what it could not measure.
    Preview,
}

/// This machine's side of an evaluation.
pub struct HostSettings {
    pub workdir: PathBuf,
    /// An index or a UUID.
    pub gpu: String,
    pub runtime: Option<String>,
    pub memory_bytes: i64,
    pub cpus: f64,
    pub pull: bool,
    /// The pinned snapshots' folders, by model name.
    pub snapshots: BTreeMap<String, PathBuf>,
    pub pins: Option<PathBuf>,
    /// Where layers are listed.
    pub sandbox: SandboxSettings,
    /// Commands that stand in for images. With them, Docker is not used.
    pub commands: Option<std::collections::HashMap<String, Vec<String>>>,
}

pub struct EngineJob<'a> {
    pub mode: Mode,
    pub host: &'a HostSettings,
    pub rules: &'a EngineRules,
    pub track: &'a Track,
    pub candidate: &'a ImageRef,
    pub hotkey: Option<&'a Hotkey>,
    /// In place of the image's `models` label.
    pub models: Option<&'a [String]>,
    pub holdout: Option<&'a Holdout>,
    pub seed: &'a DrawSeed,
    /// Scores that decide something, besides the track's minimum. Near one, more pairs are timed.
    pub bars: &'a [f64],
    /// The models that the candidate declares, if the worker has pulled it already.
    pub pulled_with: Option<&'a [String]>,
    /// The pairs that the job's only model has had in an earlier job, to which this one adds.
    pub earlier: Option<&'a LogRatios>,
}

#[derive(Default)]
pub struct Report {
    /// The declared models' names, in the track's order.
    pub declared: Vec<String>,
    /// One for each model that was begun.
    pub parts: Vec<Part>,
    /// `None` if the image got a score.
    pub failure: Option<Blamed>,
    /// Whether the host is at fault because the label declares a model whose snapshot was not given.
    pub lacks_weights: bool,
    pub notes: Notes,
    pub files: Vec<ScreenedFile>,
    /// The checks and gates that a preview had to leave out.
    pub unmeasured: Vec<String>,
}

/// One model's figures, as far as its measurement came. The last three are private.
#[derive(Default)]
pub struct Part {
    pub model: String,
    pub weight: f64,
    pub failure: Option<Blamed>,
    pub ratios: LogRatios,
    /// Each timed run's decisions a second.
    pub rates: Vec<f64>,
    pub reference_rates: Vec<f64>,
    /// The reference's speed beside the candidate over its speed alone, where it has been slowed.
    /// The ratios have been multiplied by it.
    pub reference_slowdown: Option<f64>,
    pub latency_s: Option<f64>,
    pub reference_latency_s: Option<f64>,
    pub timed: Comparison,
    pub probe_max_distance: Option<f64>,
    pub determinism_max_distance: Option<f64>,
    pub holdout_passed: Option<bool>,
    pub memory_mib: Option<u64>,
    pub reference_memory_mib: Option<u64>,
    pub power_capped: Option<bool>,
    /// The items furthest from the reference, worst first. Empty in an official measurement.
    pub worst: Vec<WorstItem>,
    /// The candidate's speed over the reference's, on the holdout under load. An engine could spell out
    /// what it has seen in this figure.
    pub holdout_speedup: Option<f64>,
    /// The ids of the holdout's items that the reference refuses.
    pub refused_items: Vec<String>,
}

pub struct WorstItem {
    pub step: &'static str,
    pub item: Decision,
    /// `None`, like the answers, where the candidate gave no answer.
    pub distance: Option<f64>,
    pub candidate: Option<Vec<f64>>,
    pub reference: Option<Vec<f64>>,
}

impl Report {
    pub fn estimate(&self) -> Option<Estimate> {
        let parts: Vec<_> = self
            .parts
            .iter()
            .map(|part| (part.weight, &part.ratios))
            .collect();
        self.failure.is_none().then(|| Estimate::weighted(&parts))
    }

    /// `min_score` is the track's, or a higher one to beat.
    pub fn verdict(&self, min_score: f64) -> Verdict {
        match (&self.failure, self.estimate()) {
            (Some(failure), _) => match failure.fault {
                Fault::Miner => Verdict::Invalid,
                Fault::Unknown => Verdict::Inconclusive,
                Fault::Host => Verdict::Void,
            },
            (None, Some(estimate)) if estimate.score >= min_score => Verdict::Valid,
            (None, _) => Verdict::NoGain,
        }
    }
}

impl Part {
    /// Once four pairs have been timed.
    pub fn estimate(&self) -> Option<Estimate> {
        (self.ratios.0.len() >= Params::PAIRS).then(|| self.ratios.estimate())
    }
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}
