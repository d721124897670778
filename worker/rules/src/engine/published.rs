//! The published tracks and their values.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::{Digest, Params, Track};

/// The most options that a generated item has.
pub const MOST_GENERATED_OPTIONS: usize = 7;

#[derive(Deserialize)]
struct Published {
    tracks: Vec<Track>,
    pins: BTreeMap<String, Digest>,
}

pub fn tracks() -> &'static [Track] {
    static TRACKS: LazyLock<Vec<Track>> = LazyLock::new(read);
    &TRACKS
}

fn read() -> Vec<Track> {
    let Published { tracks, pins } =
        toml::from_str(include_str!("published.toml")).expect("a test reads the published tracks");
    tracks
        .into_iter()
        .map(|track| Track {
            pins: pins.clone(),
            ..track
        })
        .collect()
}

impl Default for Params {
    fn default() -> Self {
        Self {
            temperature: 2.07,
            concurrency: 16,
            timed_items: 256,
            runs: 2,
            warmup_items: 32,
            probe_pairs: 16,
            determinism_items: 32,
            latency_items: 24,
            holdout_items: 64,
            mean_tau: 0.10,
            item_tau: 1.0,
            min_top_agreement: 0.99,
            determinism_tau: 0.05,
            max_latency_ratio: 1.25,
            min_gain: 0.03,
            margin: 0.03,
            reference_noise_std: 0.00167,
            reference_drift: 0.12,
            eval_budget_s: 2700.0,
            start_timeout_s: 900.0,
            request_timeout_s: 60.0,
            settle_s: 0.5,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_margins_floors_and_budgets_follow_from_the_data() {
        let [single, composite] = tracks() else {
            panic!()
        };
        assert_eq!((single.validate(), composite.validate()), (Ok(()), Ok(())));
        assert_eq!(
            (single.margin(), single.floor(&single.models[0])),
            (0.03, None)
        );
        assert!((composite.margin() - 0.076_532).abs() < 1e-6);
        assert_eq!(composite.min_score(), 1.03);
        for (model, floor) in composite
            .models
            .iter()
            .zip([0.7747, 0.98, 0.9025, 0.895, 0.97])
        {
            assert!(
                (composite.floor(model).unwrap() - floor).abs() < 1e-9,
                "{}",
                model.name
            );
        }
        assert_eq!(
            composite
                .models
                .iter()
                .map(|it| it.params.eval_budget_s)
                .sum::<f64>(),
            8760.0
        );
    }
}
