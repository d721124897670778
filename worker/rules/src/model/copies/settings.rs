//! The thresholds of the copy checks.

use serde::{Deserialize, Serialize};

use crate::common::SettingError;

const NOISE_COSINE: f64 = 0.1;
const NOISE_SHARE: f64 = 0.65;

/// The `near_*` values are the subnet's. The others were fixed with the copy benchmark.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CopyRules {
    /// Without it only exact hashes and declared bases count.
    pub by_likeness: bool,
    /// Between two models' changes from their base.
    pub derived_cosine: f64,
    /// The same, or between a model's change and a mix of earlier ones.
    pub review_cosine: f64,
    /// A model that holds the whole of another's change is reviewed from here on.
    pub carried_cosine: f64,
    /// How far from 1 its share of that change may be.
    pub carried_tolerance: f64,
    /// If the two also differ by less than this, which rounding to BF16 explains, it is derived.
    pub rounding_gap: f64,
    pub near_cosine: f64,
    pub near_distance: f64,
    pub near_carried_cosine: f64,
    pub near_carried_tolerance: f64,
    /// Between a model and its nearest base themselves. Under it, the model is reviewed.
    pub base_cosine: f64,
    /// The most by which twins' answers differ.
    pub twin_distance: f64,
    /// The same, as a share of the distance between the earlier twin and the base.
    pub twin_ratio: f64,
    /// A model that holds another's change under noise is reviewed from this cosine on.
    #[serde(skip_serializing_if = "is_usual_noise_cosine")]
    pub noise_cosine: f64,
    /// The least share of that change.
    #[serde(skip_serializing_if = "is_usual_noise_share")]
    pub noise_share: f64,
}

// A logged rulebook of version 0.1 lacks these two settings, and must serialise as it was read.
fn is_usual_noise_cosine(value: &f64) -> bool {
    *value == NOISE_COSINE
}

fn is_usual_noise_share(value: &f64) -> bool {
    *value == NOISE_SHARE
}

impl Default for CopyRules {
    fn default() -> Self {
        Self {
            by_likeness: true,
            derived_cosine: 0.93,
            review_cosine: 0.85,
            carried_cosine: 0.5,
            carried_tolerance: 0.1,
            rounding_gap: 0.006,
            near_cosine: 0.995,
            near_distance: 0.15,
            near_carried_cosine: 0.98,
            near_carried_tolerance: 0.05,
            base_cosine: 0.1,
            twin_distance: 0.05,
            twin_ratio: 0.15,
            noise_cosine: NOISE_COSINE,
            noise_share: NOISE_SHARE,
        }
    }
}

impl CopyRules {
    pub(crate) fn validate(&self) -> Result<(), SettingError> {
        let shares = [
            ("derived_cosine", self.derived_cosine),
            ("review_cosine", self.review_cosine),
            ("carried_cosine", self.carried_cosine),
            ("carried_tolerance", self.carried_tolerance),
            ("near_carried_tolerance", self.near_carried_tolerance),
            ("rounding_gap", self.rounding_gap),
            ("near_cosine", self.near_cosine),
            ("near_distance", self.near_distance),
            ("near_carried_cosine", self.near_carried_cosine),
            ("base_cosine", self.base_cosine),
            ("twin_distance", self.twin_distance),
            ("twin_ratio", self.twin_ratio),
            ("noise_cosine", self.noise_cosine),
            ("noise_share", self.noise_share),
        ];
        match shares
            .iter()
            .find(|(_, value)| !(0.0..=1.0).contains(value))
        {
            Some((name, _)) => Err(SettingError::must_be(
                format!("copies.{name}"),
                "from 0 to 1",
            )),
            None => Ok(()),
        }
    }
}
