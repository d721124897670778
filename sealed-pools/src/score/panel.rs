//! Panel statistics, which put the parts of a v5 score on one scale.

use serde::{Deserialize, Serialize};

use super::figures::Score;
use crate::fields::Fields;
use crate::jsonl::Problem;

/// The panel's mean and spread on the common scale.
pub(crate) const COMMON: Spread = Spread {
    mean: 23.4973,
    sd: 16.539081,
};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Spread {
    pub mean: f64,
    pub sd: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Panel {
    pub pool_version: String,
    pub t: Spread,
    pub n: Option<Spread>,
    pub public: Option<Spread>,
}

impl Spread {
    pub fn equate(self, score: f64) -> f64 {
        COMMON.mean + COMMON.sd * (score - self.mean) / self.sd
    }

    fn parse(panel: &Fields<'_>, part: &'static str) -> Result<Self, Problem> {
        let fields = panel.object(part)?;
        let read = || {
            fields.allow_only(&["mean", "sd"])?;
            let mean = fields.get("mean", "a finite number")?;
            Ok(Self {
                mean,
                sd: fields.checked("sd", "a number above 0", |sd| *sd > 0.0)?,
            })
        };
        read().map_err(|problem: Problem| problem.within(part))
    }
}

impl Panel {
    /// The published statistics of pool `v0.1`.
    pub fn built_in() -> Self {
        Self {
            pool_version: "v0.1".into(),
            t: Spread {
                mean: 58.443470442129176,
                sd: 19.08197856407689,
            },
            n: Some(Spread {
                mean: 28.490328496088534,
                sd: 8.20230568361892,
            }),
            public: Some(Spread {
                mean: 46.68485197351358,
                sd: 19.22683663229349,
            }),
        }
    }

    pub fn parse(json: &str, w_n: f64) -> Result<Self, Problem> {
        let fields = Fields::parse(json)?;
        fields.allow_only(&["pool_version", "T", "N", "Pub"])?;
        let part = |name, required: bool| {
            (required || fields.has(name))
                .then(|| Spread::parse(&fields, name))
                .transpose()
        };
        Ok(Self {
            pool_version: fields.string("pool_version")?,
            t: Spread::parse(&fields, "T")?,
            n: part("N", w_n > 0.0)?,
            public: part("Pub", false)?,
        })
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the panel needs models that score differently on part {part}")]
pub struct NoSpread {
    pub part: &'static str,
}

/// The text of a panel file, from each model's [unscaled](crate::Pool::load_unscaled) scores on the
/// same draws. A model counts with its mean, and the spread is the sample deviation of the models.
pub fn panel_statistics(pool_version: &str, models: &[Vec<Score>]) -> Result<String, NoSpread> {
    type Of = fn(&Score) -> Option<f64>;
    let parts: [(_, Of); 3] = [
        ("T", |score| score.t_eq),
        ("N", |score| score.n_eq),
        ("Pub", |score| score.public),
    ];
    let mut panel = serde_json::json!({ "pool_version": pool_version });
    for (name, of) in parts {
        let mean = |draws: &Vec<Score>| {
            Some(draws.iter().map(of).sum::<Option<f64>>()? / draws.len() as f64)
        };
        let Some(scores) = models.iter().map(mean).collect::<Option<Vec<_>>>() else {
            continue;
        };
        let count = scores.len() as f64;
        let mean = scores.iter().sum::<f64>() / count;
        let sd = (scores
            .iter()
            .map(|score| (score - mean).powi(2))
            .sum::<f64>()
            / (count - 1.0))
            .sqrt();
        if !sd.is_finite() || sd < 1e-9 {
            return Err(NoSpread { part: name });
        }
        panel[name] = serde_json::json!(Spread { mean, sd });
    }
    Ok(format!("{panel:#}\n"))
}
