//! From timed pairs to a score with its interval, and the verdicts.

use serde::{Deserialize, Serialize};

/// Student's t for a two-sided 97.5 % interval, by degrees of freedom. Two looks at that level err
/// at most 5 % of the time together.
const T_VALUES: [(f64, f64); 12] = [
    (1.0, 25.452),
    (2.0, 6.205),
    (3.0, 4.177),
    (4.0, 3.495),
    (5.0, 3.163),
    (6.0, 2.969),
    (7.0, 2.841),
    (8.0, 2.752),
    (10.0, 2.634),
    (15.0, 2.490),
    (20.0, 2.423),
    (30.0, 2.360),
];

const MAX_LOG_RATIO: f64 = 20.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Valid,
    /// Every gate is passed, but the score is too low.
    NoGain,
    /// The miner's fault.
    Invalid,
    /// Nobody can say whose fault. It uses up one of the miner's tries.
    Inconclusive,
    /// The host's fault. It costs the miner nothing.
    Void,
}

/// For each timed pair of one model, the log of the candidate's speed over the reference's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogRatios(pub Vec<f64>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub score: f64,
    /// At 97.5 %.
    pub interval: [f64; 2],
}

impl LogRatios {
    /// Whether they give a score and an interval. No two real speeds are as far apart as the limit.
    pub fn is_usable(&self) -> bool {
        self.0.len() >= 2 && self.0.iter().all(|ratio| ratio.abs() < MAX_LOG_RATIO)
    }

    fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    fn freedom(&self) -> f64 {
        self.0.len() as f64 - 1.0
    }

    /// The variance of their mean. It takes two pairs or more.
    pub fn variance(&self) -> f64 {
        let mean = self.mean();
        let squares: f64 = self.0.iter().map(|ratio| (ratio - mean).powi(2)).sum();
        squares / self.freedom() / self.0.len() as f64
    }

    pub fn estimate(&self) -> Estimate {
        Estimate::weighted(&[(1.0, self)])
    }
}

impl Estimate {
    /// The weighted geometric mean of the measured models. One that is left out counts as 1.
    pub fn weighted(models: &[(f64, &LogRatios)]) -> Self {
        let centre: f64 = models
            .iter()
            .map(|(weight, ratios)| weight * ratios.mean())
            .sum();
        let variances = || {
            models
                .iter()
                .map(|(weight, ratios)| (weight.powi(2) * ratios.variance(), ratios.freedom()))
        };
        let variance: f64 = variances().map(|(variance, _)| variance).sum();
        // Welch and Satterthwaite's degrees of freedom, rounded down to the table's.
        let freedom =
            variance.powi(2) / variances().map(|(v, freedom)| v * v / freedom).sum::<f64>();
        let (_, t) = T_VALUES
            .iter()
            .rfind(|row| row.0 <= freedom + 1e-9)
            .unwrap_or(&T_VALUES[0]);
        let reach = t * variance.sqrt();
        Self {
            score: centre.exp(),
            interval: [(centre - reach).exp(), (centre + reach).exp()],
        }
    }

    /// Whether more pairs might put the score on the other side of one of these bars.
    pub fn straddles(&self, bars: &[f64]) -> bool {
        bars.iter()
            .any(|&bar| self.interval[0] < bar && bar <= self.interval[1])
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    fn of(ratios: &[f64]) -> LogRatios {
        LogRatios(ratios.iter().map(|ratio| ratio.ln()).collect())
    }

    #[test]
    fn the_score_is_the_geometric_mean_and_an_undeclared_model_counts_as_one() {
        assert!((of(&[2.0, 0.5, 4.0, 0.25]).estimate().score - 1.0).abs() < 1e-12);
        let alone = Estimate::weighted(&[(0.37, &of(&[1.25; 4]))]);
        assert!((alone.score - 1.086_067_217_307_423_5).abs() < 1e-12);
        assert!(!alone.straddles(&[1.03, 1.09]));
        assert!(of(&[1.0, 1.05, 1.02, 1.04]).estimate().straddles(&[1.03]));
    }

    #[test]
    fn the_interval_misses_the_true_ratio_one_time_in_forty() {
        let mut generator = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut noise = || {
            (0..12)
                .map(|_| generator.random_range(-0.01..0.01))
                .sum::<f64>()
        };
        for pairs in [4, 8] {
            let mut misses = || {
                !LogRatios((0..pairs).map(|_| noise()).collect())
                    .estimate()
                    .straddles(&[1.0])
            };
            let missed = (0..8000).filter(|_| misses()).count();
            assert!((160..=240).contains(&missed), "{missed} with {pairs} pairs");
        }
    }
}
