//! Scores and paired statistics.
//!
//! Answers are marked once. A score is then a function of the marks and one weight for each item,
//! so a bootstrap resample only changes the weights. Everything is computed for two models at once,
//! because they share the weights and the baselines.

mod bootstrap;
mod marks;
mod of_draw;
pub(crate) mod part;
pub(crate) mod task;
pub(crate) mod v4;
pub(crate) mod v5;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use marks::{Answered, Pair};
use serde::{Deserialize, Serialize};

use crate::panel::Panel;
use crate::rules::ScoreRules;
use crate::taxonomy::AreaWeights;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// S; under v4, before the gap penalty.
    pub total: f64,
    pub t_eq: Option<f64>,
    pub n_eq: Option<f64>,
    pub public: Option<f64>,
    /// The unscaled areas of part T; under v4, the categories.
    pub areas: BTreeMap<String, f64>,
    /// Under v4, S over the rows that are not `proc_sealed`.
    pub non_procedural: Option<f64>,
}

/// A difference of two scores, with its bootstrap standard error.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gain {
    pub gain: f64,
    pub se: f64,
}

/// Whether an entry gains more over its base on public items than on private ones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GapCheck {
    pub g: f64,
    pub se: f64,
    pub allowance: f64,
    /// `None` if the panel has no statistics for public items, so that the two gains have no
    /// common scale.
    pub flag: Option<bool>,
}

/// The v4 gap penalty, from the gaps of all of an entry's draws so far.
pub fn v4_penalty(gaps: &[Gain], rules: &ScoreRules) -> f64 {
    if gaps.is_empty() {
        return 0.0;
    }
    let draws = gaps.len() as f64;
    let gap = gaps.iter().map(|gap| gap.gain).sum::<f64>() / draws;
    let se = (gaps.iter().map(|gap| gap.se.powi(2)).sum::<f64>() / draws).sqrt();
    let allowance = rules.v4_gap_floor.max(rules.v4_gap_se_multiple * se);
    let excess = (gap - rules.v4_median_gap - allowance).max(0.0);
    rules.v4_max_penalty.min(rules.v4_penalty_slope * excess)
}

/// All that a score depends on besides items and answers.
#[derive(Clone, Debug)]
pub(crate) struct Scoring {
    pub rules: ScoreRules,
    pub area_weights: AreaWeights,
    /// `None` leaves scores unscaled.
    pub panel: Option<Panel>,
    pub variants: Variants,
}

impl Scoring {
    pub fn new(rules: ScoreRules) -> Self {
        let (area_weights, variants) = (AreaWeights::PUBLISHED, Variants::default());
        Self {
            rules,
            area_weights,
            panel: None,
            variants,
        }
    }
}

/// Departures from the competition's formulas, which only the offline scorer offers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variants {
    /// Corrects ordinary types for chance only, not for always giving the commonest answer.
    pub no_constant_baseline: bool,
    /// Scores `omniscience` as this much accuracy, and the rest as the share of misses abstained on.
    pub omniscience_accuracy_weight: Option<f64>,
    /// Scores `wildguard` by F1 without correcting for always answering yes.
    pub raw_wildguard: bool,
    /// Task types on which the entry scores at most what its base does.
    pub excluded_types: BTreeSet<String>,
}
