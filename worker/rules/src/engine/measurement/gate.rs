//! How far a candidate's answers are from the reference's, and how far they may be.

use super::track::Params;

const LOG_FLOOR: f64 = 1e-6;

/// The largest difference between two answers' centred logits.
pub fn distance(candidate: &[f64], reference: &[f64], temperature: f64) -> f64 {
    let log = |probability: &f64| probability.max(LOG_FLOOR).ln();
    let gaps = || {
        candidate
            .iter()
            .zip(reference)
            .map(|(p, q)| log(p) - log(q))
    };
    let mean = gaps().sum::<f64>() / reference.len() as f64;
    temperature * gaps().map(|gap| (gap - mean).abs()).fold(0.0, f64::max)
}

/// Of equal probabilities, the first.
fn top(probabilities: &[f64]) -> Option<usize> {
    let best = probabilities.iter().copied().fold(0.0, f64::max);
    probabilities
        .iter()
        .position(|&probability| probability == best)
}

/// A set of answers beside the reference's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Comparison {
    pub items: usize,
    pub max_distance: f64,
    total_distance: f64,
    agreeing: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Breach {
    #[error("item distance {0:.3} > {1}")]
    Item(f64, f64),
    #[error("mean distance {0:.3} > {1}")]
    Mean(f64, f64),
    #[error("top choice agrees on {:.1}% < {}%", .0 * 100.0, (.1 * 1000.0).round() / 10.0)]
    Agreement(f64, f64),
}

impl Comparison {
    /// Gives that item's distance.
    pub fn add(&mut self, candidate: &[f64], reference: &[f64], temperature: f64) -> f64 {
        let distance = distance(candidate, reference, temperature);
        self.items += 1;
        self.max_distance = self.max_distance.max(distance);
        self.total_distance += distance;
        self.agreeing += usize::from(top(candidate) == top(reference));
        distance
    }

    pub fn mean_distance(&self) -> f64 {
        self.total_distance / self.items as f64
    }

    pub fn top_agreement(&self) -> f64 {
        self.agreeing as f64 / self.items as f64
    }

    /// The item gate, which no further answer can undo.
    pub fn within_item_limit(&self, limit: f64) -> Result<(), Breach> {
        if self.max_distance > limit {
            Err(Breach::Item(self.max_distance, limit))
        } else {
            Ok(())
        }
    }

    /// The gate for a small set, in which one honest near tie would break the agreement.
    pub fn near(&self, params: &Params) -> Result<(), Breach> {
        self.within_item_limit(params.item_tau)?;
        let mean = self.mean_distance();
        if mean > params.mean_tau {
            Err(Breach::Mean(mean, params.mean_tau))
        } else {
            Ok(())
        }
    }

    /// The whole gate.
    pub fn agrees(&self, params: &Params) -> Result<(), Breach> {
        self.near(params)?;
        let share = self.top_agreement();
        let least = params.min_top_agreement;
        if share < least {
            Err(Breach::Agreement(share, least))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_and_top_choices_match_the_published_vectors() {
        type Answer = &'static [f64];
        let vectors: [(Answer, Answer, f64, f64, f64); 6] = [
            (&[0.7, 0.2, 0.1], &[0.7, 0.2, 0.1], 1.3, 0.0, 1.0),
            (
                &[0.68, 0.22, 0.1],
                &[0.7, 0.2, 0.1],
                1.3,
                0.095_163_422,
                1.0,
            ),
            (&[0.499, 0.501], &[0.501, 0.499], 1.0, 0.004_000_005, 0.0),
            (&[0.5, 0.5], &[0.6, 0.4], 1.9754, 0.400_477_887, 1.0),
            (&[1.0, 0.0], &[0.999_999_9, 1e-7], 1.0, 5e-8, 1.0),
            (
                &[0.9999, 0.0001],
                &[0.999_99, 1e-5],
                1.0,
                1.151_337_549,
                1.0,
            ),
        ];
        for (candidate, reference, temperature, expected, agreement) in vectors {
            let mut comparison = Comparison::default();
            assert!((comparison.add(candidate, reference, temperature) - expected).abs() < 1e-9);
            assert_eq!(comparison.top_agreement(), agreement);
        }
    }

    #[test]
    fn the_gates_are_taken_in_order_and_equality_passes() {
        let params = Params::default();
        let with = |max_distance, total_distance, agreeing| {
            Comparison {
                items: 100,
                max_distance,
                total_distance,
                agreeing,
            }
            .agrees(&params)
        };
        assert_eq!(with(1.0, 10.0, 99), Ok(()));
        assert_eq!(with(1.5, 20.0, 98), Err(Breach::Item(1.5, 1.0)));
        assert_eq!(with(1.0, 20.0, 98), Err(Breach::Mean(0.2, 0.1)));
        assert_eq!(
            with(1.0, 10.0, 98).unwrap_err().to_string(),
            "top choice agrees on 98.0% < 99%"
        );
    }
}
