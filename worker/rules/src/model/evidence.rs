//! An entry's gains, pooled over its draws against each model that it has to beat.

use super::settings::StageRules;
use std::fmt;

use sealed_pools::{Evaluation, Gain};
use serde::Serialize;

use super::draw::DrawResult;

const MAX_REPORTED_Z: f64 = 99.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bar {
    Holder,
    Base,
}

impl fmt::Display for Bar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Holder => "the title holder",
            Self::Base => "its base",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pooled {
    pub gain: f64,
    pub se: f64,
}

impl Pooled {
    /// The mean gain of independent draws, and its standard error.
    pub(crate) fn of(gains: impl Iterator<Item = Gain>) -> Option<Self> {
        let (draws, sum, squares) = gains.fold((0.0, 0.0, 0.0), |(n, sum, sq), g| {
            (n + 1.0, sum + g.gain, sq + g.se * g.se)
        });
        (draws > 0.0).then(|| Self {
            gain: sum / draws,
            se: f64::sqrt(squares) / draws,
        })
    }

    /// An attempt's evidence against each bar. Gains over the holder pool only across draws that
    /// had the same holders as the latest one. Under v4 the base is no bar.
    pub fn against_bars<'a>(attempt: impl IntoIterator<Item = &'a DrawResult>) -> Vec<(Bar, Self)> {
        let attempt: Vec<_> = attempt.into_iter().collect();
        let holders = attempt.last().map(|latest| &latest.holders);
        let over_holder = attempt
            .iter()
            .filter(|result| Some(&result.holders) == holders)
            .filter_map(|result| result.measured.over_holder);
        let under_v5 = attempt
            .iter()
            .filter(|result| result.evaluation == Evaluation::V5);
        let over_base = under_v5.filter_map(|result| result.measured.over_base);
        [
            (Bar::Holder, Self::of(over_holder)),
            (Bar::Base, Self::of(over_base)),
        ]
        .into_iter()
        .filter_map(|(bar, pooled)| Some((bar, pooled?)))
        .collect()
    }

    /// z as it is reported: within ±99, and 0 where it is undefined.
    pub fn z(self) -> f64 {
        let z = self.gain / self.se;
        if z.is_nan() {
            0.0
        } else {
            z.clamp(-MAX_REPORTED_Z, MAX_REPORTED_Z)
        }
    }

    /// The same answers twice give 0 ± 0, which reaches no z.
    pub(crate) fn reaches(self, z: f64) -> bool {
        self.gain > 0.0 && self.gain >= z * self.se
    }

    pub fn clears(self, z: f64, min_gain: f64) -> bool {
        self.reaches(z) && self.gain >= min_gain
    }

    pub fn is_close_call(self, rules: &StageRules) -> bool {
        self.reaches(rules.close_call_z) && !self.reaches(rules.pass_z)
    }
}
