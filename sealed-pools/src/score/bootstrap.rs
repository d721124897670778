//! The paired bootstrap: how much a statistic varies when each group of items is resampled.

use rand::Rng;

use super::figures::Gain;
use crate::rules::ScoreRules;
use crate::seed::Stream;

/// How often each item counts, group by group.
pub(crate) type Weights<const GROUPS: usize> = [Vec<f64>; GROUPS];

/// The weights of the items as they were drawn.
pub(crate) fn once_each<const GROUPS: usize>(sizes: [usize; GROUPS]) -> Weights<GROUPS> {
    sizes.map(|size| vec![1.0; size])
}

/// The statistic on the items as drawn, and its sample deviation over resamples of each group.
pub(crate) fn estimate<const GROUPS: usize>(
    sizes: [usize; GROUPS],
    rules: &ScoreRules,
    mut stream: Stream,
    statistic: impl Fn(&Weights<GROUPS>) -> f64,
) -> Gain {
    let mut weights = once_each(sizes);
    let gain = statistic(&weights);
    let resampled = |_| {
        weights
            .iter_mut()
            .for_each(|group| resample(group, &mut stream));
        statistic(&weights)
    };
    let values: Vec<f64> = (0..rules.resamples).map(resampled).collect();
    let resamples = values.len() as f64;
    let mean = values.iter().sum::<f64>() / resamples;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    Gain {
        gain,
        se: (squares / (resamples - 1.0)).sqrt(),
    }
}

/// Scaling 32 random bits is uneven by a negligible `len / 2^32`, and much faster than rejecting.
fn resample(weights: &mut [f64], stream: &mut Stream) {
    let mut randoms = vec![0_u32; weights.len()];
    stream.fill(randoms.as_mut_slice());
    weights.fill(0.0);
    let len = weights.len() as u64;
    for random in randoms {
        weights[((u64::from(random) * len) >> 32) as usize] += 1.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seed::DrawSeed;

    #[test]
    fn the_error_of_a_share_matches_the_binomial_formula() {
        let stream = DrawSeed::from_number(1).stream("test", b"");
        let Gain { gain, se } = estimate(
            [0, 400, 7],
            &ScoreRules::default(),
            stream,
            |[_, items, others]| {
                assert_eq!(others.iter().sum::<f64>(), 7.0);
                items[..100].iter().sum::<f64>() / 400.0
            },
        );
        assert_eq!(gain, 0.25);
        let binomial = (0.25_f64 * 0.75 / 400.0).sqrt();
        assert!(
            (se / binomial - 1.0).abs() < 0.04,
            "{se} against {binomial}"
        );
    }
}
