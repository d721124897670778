//! Rotary settings, under `rope_parameters` or under the older `rope_theta` and `rope_scaling`.

use serde_json::Map;

use super::error::ConfigError;
use super::fields::Fields;

const DEFAULT_THETA: f32 = 10_000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RopeConfig {
    /// How many of a head's leading channels rotate. Even.
    pub channels: usize,
    pub theta: f32,
    pub scaling: RopeScaling,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RopeScaling {
    None,
    Linear {
        factor: f32,
    },
    Llama3 {
        factor: f32,
        low_freq_factor: f32,
        high_freq_factor: f32,
        original_positions: f32,
    },
    /// Only the first `pairs` of channels turn, at the frequencies they have in a whole head.
    Proportional {
        factor: f32,
        pairs: usize,
    },
}

impl RopeConfig {
    /// For a model whose layers all rotate alike.
    pub(super) fn parse(config: &Fields, head_dim: usize) -> Result<Self, ConfigError> {
        let theta = config.positive("rope_theta")?.unwrap_or(DEFAULT_THETA);
        let share = config.optional("partial_rotary_factor")?.unwrap_or(1.0);
        let read = |section: Fields| Self::read(&section, head_dim, theta, share);
        let new = config.section("rope_parameters")?.map(read).transpose()?;
        let old = config.section("rope_scaling")?.map(read).transpose()?;
        match (new, old) {
            (Some(new), Some(old)) if new != old => Err(ConfigError::UnsupportedModel(
                "rope_parameters and rope_scaling disagree".into(),
            )),
            (Some(rope), _) | (None, Some(rope)) => Ok(rope),
            (None, None) => read(Fields(&Map::new())),
        }
    }

    /// `theta` and `share`, the part of a head that rotates, hold unless the section has its own.
    pub(super) fn read(
        rope: &Fields,
        head_dim: usize,
        theta: f32,
        share: f64,
    ) -> Result<Self, ConfigError> {
        if let Some((key, _)) = rope.0.iter().find(|(_, value)| value.is_object()) {
            return Err(ConfigError::UnsupportedModel(format!(
                "rope settings per layer type ({key:?}) are not supported"
            )));
        }
        let theta = rope.positive("rope_theta")?.unwrap_or(theta);
        let share = rope.optional("partial_rotary_factor")?.unwrap_or(share);
        let channels = (head_dim as f64 * share) as usize;
        if !(2..=head_dim).contains(&channels) {
            return Err(ConfigError::UnsupportedModel(format!(
                "partial_rotary_factor {share} does not fit the head size"
            )));
        }
        let kind = rope
            .optional::<String>("rope_type")?
            .or(rope.optional("type")?);
        let scaling = match kind.as_deref() {
            None | Some("default") => RopeScaling::None,
            Some("linear") => RopeScaling::Linear {
                factor: rope.required_positive("factor")?,
            },
            Some("llama3") => llama3(rope)?,
            Some("proportional") => {
                let factor = rope.positive("factor")?.unwrap_or(1.0);
                let scaling = RopeScaling::Proportional {
                    factor,
                    pairs: channels / 2,
                };
                return Ok(Self {
                    channels: head_dim,
                    theta,
                    scaling,
                });
            }
            Some(other) => {
                return Err(ConfigError::UnsupportedModel(format!(
                    "rope type {other:?} is not supported"
                )));
            }
        };
        if !channels.is_multiple_of(2) {
            return Err(ConfigError::UnsupportedModel(format!(
                "partial_rotary_factor {share} leaves a channel without a pair"
            )));
        }
        Ok(Self {
            channels,
            theta,
            scaling,
        })
    }

    /// For the families whose attention rotates whole heads only.
    pub(super) fn whole(self, head_dim: usize) -> Result<Self, ConfigError> {
        let partial = "partial_rotary_factor is not supported for this architecture";
        if self.channels == head_dim {
            Ok(self)
        } else {
            Err(ConfigError::UnsupportedModel(partial.into()))
        }
    }
}

fn llama3(rope: &Fields) -> Result<RopeScaling, ConfigError> {
    Ok(RopeScaling::Llama3 {
        factor: rope.required_positive("factor")?,
        low_freq_factor: rope.required_positive("low_freq_factor")?,
        high_freq_factor: rope.required_positive("high_freq_factor")?,
        original_positions: rope.required_positive("original_max_position_embeddings")?,
    })
}
