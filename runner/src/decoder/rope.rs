//! Rotary position tables, always in F32: BF16 cannot tell positions past 256 apart.

use std::f32::consts::TAU;

use crate::config::{RopeConfig, RopeScaling};

/// One row per position: the cosine of each channel pair's angle, then the sines.
pub fn table(config: &RopeConfig, positions: usize) -> Vec<f32> {
    let frequencies = frequencies(config);
    let mut table = Vec::with_capacity(positions * config.channels);
    for position in 0..positions {
        let angles = frequencies
            .iter()
            .map(|frequency| position as f32 * frequency);
        table.extend(angles.clone().map(f32::cos));
        table.extend(angles.map(f32::sin));
    }
    table
}

/// Radians per position.
fn frequencies(config: &RopeConfig) -> Vec<f32> {
    (0..config.channels)
        .step_by(2)
        .map(|channel| 1.0 / config.theta.powf(channel as f32 / config.channels as f32))
        .enumerate()
        .map(|(pair, frequency)| scaled(pair, frequency, config.scaling))
        .collect()
}

fn scaled(pair: usize, frequency: f32, scaling: RopeScaling) -> f32 {
    match scaling {
        RopeScaling::None => frequency,
        RopeScaling::Linear { factor } => frequency / factor,
        RopeScaling::Proportional { factor, pairs } if pair < pairs => frequency / factor,
        RopeScaling::Proportional { .. } => 0.0,
        RopeScaling::Llama3 {
            factor,
            low_freq_factor,
            high_freq_factor,
            original_positions,
        } => {
            let turns = original_positions / (TAU / frequency);
            if turns < low_freq_factor {
                frequency / factor
            } else if turns > high_freq_factor {
                frequency
            } else {
                let kept = (turns - low_freq_factor) / (high_freq_factor - low_freq_factor);
                (1.0 - kept) * frequency / factor + kept * frequency
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_past_256_keep_their_own_angles() {
        let config = RopeConfig {
            channels: 2,
            theta: 1e4,
            scaling: RopeScaling::None,
        };
        for (position, row) in table(&config, 8192).chunks(2).enumerate() {
            let (sine, cosine) = (position as f64).sin_cos();
            let error = (f64::from(row[0]) - cosine)
                .abs()
                .max((f64::from(row[1]) - sine).abs());
            assert!(error < 1e-6, "position {position}");
        }
    }
}
