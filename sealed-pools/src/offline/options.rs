//! The offline scorer's settings.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::error::ScorerError;
use crate::jsonl::{self, Problem, ReadError};
use crate::rules::{ScoreRules, require};
use crate::score::panel::Panel;
use crate::score::{Scoring, Variants};

#[derive(Clone, Debug)]
pub struct ScorerOptions {
    pub items: Vec<PathBuf>,
    pub responses: PathBuf,
    pub base_responses: PathBuf,
    /// The published panel's version, a file or inline JSON. `None` leaves scores unscaled.
    pub panel_stats: Option<String>,
    /// A file or inline JSON: the task types on which the entry scores at most what its base does.
    pub exclude_types: Option<String>,
    pub seed: u64,
    pub rules: ScoreRules,
    /// For each type of T and N; 0 turns the check off.
    pub min_type_items: usize,
    pub allow_partial: bool,
    pub ignore_unscored_tiers: bool,
    pub no_const_baseline: bool,
    /// Whether `omniscience` is scored as `omni_acc_weight` of accuracy and the rest of abstention.
    pub omniscience_half_half: bool,
    pub omni_acc_weight: f64,
    pub raw_wildguard: bool,
    pub max_rows: usize,
}

impl ScorerOptions {
    /// Upstream's defaults, unscaled.
    pub fn new(items: Vec<PathBuf>, responses: PathBuf, base_responses: PathBuf) -> Self {
        Self {
            items,
            responses,
            base_responses,
            panel_stats: None,
            exclude_types: None,
            seed: 0,
            rules: ScoreRules {
                resamples: 400,
                ..ScoreRules::default()
            },
            min_type_items: 12,
            allow_partial: false,
            ignore_unscored_tiers: false,
            no_const_baseline: false,
            omniscience_half_half: false,
            omni_acc_weight: 0.5,
            raw_wildguard: false,
            max_rows: 200_000,
        }
    }

    pub(super) fn scoring(&self) -> Result<Scoring, ScorerError> {
        self.rules.validate()?;
        let is_share = (0.0..=1.0).contains(&self.omni_acc_weight);
        require(is_share, "omni_acc_weight", "from 0 to 1")?;
        let panel = |json: &str| Panel::parse(json, self.rules.w_n);
        let names = |json: &str| {
            serde_json::from_str::<BTreeSet<String>>(json)
                .map_err(|_| Problem::invalid("exclude-types", "a JSON list of task types"))
        };
        let variants = Variants {
            no_constant_baseline: self.no_const_baseline,
            omniscience_accuracy_weight: self.omniscience_half_half.then_some(self.omni_acc_weight),
            raw_wildguard: self.raw_wildguard,
            excluded_types: inline_or_file("--exclude-types", &self.exclude_types, names)?
                .unwrap_or_default(),
        };
        let published = Panel::built_in();
        let panel = match &self.panel_stats {
            Some(name) if name.eq_ignore_ascii_case(&published.pool_version) => Some(published),
            other => inline_or_file("--panel-stats", other, panel)?,
        };
        Ok(Scoring {
            panel,
            variants,
            ..Scoring::new(self.rules.clone())
        })
    }
}

fn inline_or_file<T>(
    flag: &str,
    argument: &Option<String>,
    parse: impl FnOnce(&str) -> Result<T, Problem>,
) -> Result<Option<T>, ReadError> {
    match argument.as_deref() {
        None => Ok(None),
        Some(json) if json.trim_start().starts_with(['{', '[']) => parse(json)
            .map(Some)
            .map_err(|problem| problem.at(Path::new(flag), None)),
        Some(path) => jsonl::read_document(Path::new(path), parse).map(Some),
    }
}
