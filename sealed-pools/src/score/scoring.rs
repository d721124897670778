//! The settings under which answers are scored.

use std::collections::BTreeSet;

use super::panel::Panel;
use crate::rules::ScoreRules;
use crate::taxonomy::AreaWeights;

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
        let area_weights = AreaWeights::PUBLISHED;
        let variants = Variants::default();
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
