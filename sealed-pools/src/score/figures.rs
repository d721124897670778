//! The figures that scoring gives, and the v4 penalty that follows from them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::rules::ScoreRules;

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
