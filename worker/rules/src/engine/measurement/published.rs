//! The published tracks and their values.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::track::Track;
use crate::common::Digest;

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
                .map(|model| model.params.eval_budget_s)
                .sum::<f64>(),
            8760.0
        );
    }
}
