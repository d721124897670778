//! The rulebook's settings for draws and scores. Every default is the published value.

use serde::{Deserialize, Serialize};

/// Keeps a mistyped setting from exhausting memory or time.
const MAX_COUNT: usize = 1_000_000;

/// A setting has a value that is not allowed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{setting}` must be {allowed}")]
pub struct OutOfRange {
    pub setting: &'static str,
    pub allowed: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Evaluation {
    #[default]
    V5,
    V4,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DrawRules {
    pub t_items: usize,
    pub n_items: usize,
    pub public_items: usize,
    pub min_per_type: usize,
    pub v4_items_per_category: usize,
    /// Whether v4 draws hold cross-author rows.
    pub v4_cross_author: bool,
    pub v5_use_limit: u32,
    pub v4_use_limit: u32,
    /// How long a drawn item waits before it can be drawn again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reuse_cooldown_s: Option<u64>,
    /// The largest share of a task type's items in one draw that may have the same `source`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_source_share: Option<f64>,
}

impl Default for DrawRules {
    fn default() -> Self {
        Self {
            t_items: 540,
            n_items: 360,
            public_items: 90,
            min_per_type: 12,
            v4_items_per_category: 90,
            v4_cross_author: true,
            v5_use_limit: 12,
            v4_use_limit: 24,
            reuse_cooldown_s: None,
            max_source_share: None,
        }
    }
}

impl DrawRules {
    pub fn validate(&self) -> Result<(), OutOfRange> {
        count("t_items", self.t_items, 2)?;
        count("n_items", self.n_items, 0)?;
        count("public_items", self.public_items, 0)?;
        count("min_per_type", self.min_per_type, 0)?;
        count("v4_items_per_category", self.v4_items_per_category, 1)?;
        require(self.v5_use_limit > 0, "v5_use_limit", "at least 1")?;
        require(self.v4_use_limit > 0, "v4_use_limit", "at least 1")?;
        let share = self.max_source_share.unwrap_or(1.0);
        require(
            share > 0.0 && share <= 1.0,
            "max_source_share",
            "above 0 and at most 1",
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScoreRules {
    pub resamples: usize,
    /// The weight of part N in the total.
    #[serde(alias = "w_N")]
    pub w_n: f64,
    /// The weight of a gold task type in its area, for quotas and for scores.
    pub gold_weight: f64,
    /// The gap check's allowance is the larger of this floor and `gap_se_multiple` standard errors.
    pub gap_floor: f64,
    pub gap_se_multiple: f64,
    pub v4_median_gap: f64,
    pub v4_gap_floor: f64,
    pub v4_gap_se_multiple: f64,
    pub v4_penalty_slope: f64,
    pub v4_max_penalty: f64,
}

impl Default for ScoreRules {
    fn default() -> Self {
        Self {
            resamples: 2000,
            w_n: 0.4,
            gold_weight: 1.2,
            gap_floor: 1.5,
            gap_se_multiple: 2.0,
            v4_median_gap: 14.84,
            v4_gap_floor: 8.0,
            v4_gap_se_multiple: 2.0,
            v4_penalty_slope: 0.5,
            v4_max_penalty: 10.0,
        }
    }
}

impl ScoreRules {
    pub fn validate(&self) -> Result<(), OutOfRange> {
        count("resamples", self.resamples, 2)?;
        require((0.0..=1.0).contains(&self.w_n), "w_n", "from 0 to 1")?;
        require(self.gold_weight > 0.0, "gold_weight", "above 0")?;
        [
            ("gold_weight", self.gold_weight),
            ("gap_floor", self.gap_floor),
            ("gap_se_multiple", self.gap_se_multiple),
            ("v4_median_gap", self.v4_median_gap),
            ("v4_gap_floor", self.v4_gap_floor),
            ("v4_gap_se_multiple", self.v4_gap_se_multiple),
            ("v4_penalty_slope", self.v4_penalty_slope),
            ("v4_max_penalty", self.v4_max_penalty),
        ]
        .into_iter()
        .try_for_each(|(name, value)| {
            require(
                value.is_finite() && value >= 0.0,
                name,
                "finite and not negative",
            )
        })
    }
}

fn count(name: &'static str, value: usize, least: usize) -> Result<(), OutOfRange> {
    require(
        (least..=MAX_COUNT).contains(&value),
        name,
        &format!("from {least} to {MAX_COUNT}"),
    )
}

pub(crate) fn require(holds: bool, setting: &'static str, allowed: &str) -> Result<(), OutOfRange> {
    if holds {
        Ok(())
    } else {
        Err(OutOfRange {
            setting,
            allowed: allowed.into(),
        })
    }
}
