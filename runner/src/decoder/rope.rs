//! Rotary position tables, always in F32: BF16 cannot tell positions past 256 apart.

use std::f32::consts::TAU;

use crate::config::{RopeConfig, RopeScaling};

/// One row per position of a prompt: the cosine of each channel pair's angle, then the sines. It
/// also serves the shorter prompts of the same [`RopeConfig::regime`].
pub fn table(config: &RopeConfig, prompt_tokens: usize) -> Vec<f32> {
    let frequencies = frequencies(config, prompt_tokens);
    let mut table = Vec::with_capacity(prompt_tokens * config.channels);
    for position in 0..prompt_tokens {
        let angles = frequencies
            .iter()
            .map(|frequency| position as f32 * frequency);
        table.extend(angles.clone().map(|angle| angle.cos() * config.amplitude));
        table.extend(angles.map(|angle| angle.sin() * config.amplitude));
    }
    table
}

/// Radians per position.
fn frequencies(config: &RopeConfig, prompt_tokens: usize) -> Vec<f32> {
    let channels = config.channels as f32;
    let theta = match config.scaling {
        RopeScaling::Dynamic { factor, positions } if prompt_tokens > positions => {
            let growth = factor * prompt_tokens as f32 / positions as f32 - (factor - 1.0);
            config.theta * growth.powf(channels / (channels - 2.0))
        }
        _ => config.theta,
    };
    (0..config.channels)
        .step_by(2)
        .map(|channel| 1.0 / theta.powf(channel as f32 / channels))
        .enumerate()
        .map(|(pair, frequency)| scaled(pair, frequency, &config.scaling, prompt_tokens))
        .collect()
}

fn scaled(pair: usize, frequency: f32, scaling: &RopeScaling, prompt_tokens: usize) -> f32 {
    match *scaling {
        RopeScaling::None | RopeScaling::Dynamic { .. } => frequency,
        RopeScaling::Linear { factor } => frequency / factor,
        RopeScaling::LongRope {
            ref long,
            positions,
            ..
        } if prompt_tokens > positions => frequency / long[pair],
        RopeScaling::LongRope { ref short, .. } => frequency / short[pair],
        RopeScaling::Yarn {
            factor,
            ramp_start,
            ramp_end,
        } => {
            let divided = ((pair as f32 - ramp_start) / (ramp_end - ramp_start)).clamp(0.0, 1.0);
            divided * frequency / factor + (1.0 - divided) * frequency
        }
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
            amplitude: 1.0,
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
