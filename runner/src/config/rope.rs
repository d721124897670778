//! Rotary settings, under `rope_parameters` or under the older `rope_theta` and `rope_scaling`.

use std::sync::Arc;

use serde_json::Map;

use super::error::ConfigError;
use super::fields::Fields;

const DEFAULT_THETA: f32 = 10_000.0;
/// transformers' defaults for `max_position_embeddings`.
pub(super) const LLAMA_POSITIONS: usize = 2048;
pub(super) const QWEN_POSITIONS: usize = 32_768;
const GEMMA_POSITIONS: usize = 131_072;
const POSITIONS: &str = "max_position_embeddings";
const ORIGINAL_POSITIONS: &str = "original_max_position_embeddings";

#[derive(Clone, Debug, PartialEq)]
pub struct RopeConfig {
    /// How many of a head's leading channels rotate. Even.
    pub channels: usize,
    pub theta: f32,
    pub scaling: RopeScaling,
    /// Multiplies every cosine and sine.
    pub amplitude: f32,
}

#[derive(Clone, Debug, PartialEq)]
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
    /// Pairs up to `ramp_start` keep their frequency. Pairs from `ramp_end` on have it divided.
    Yarn {
        factor: f32,
        ramp_start: f32,
        ramp_end: f32,
    },
    /// The base grows with the length of a prompt that has more than `positions` tokens.
    Dynamic {
        factor: f32,
        positions: usize,
    },
    /// Each pair has a divisor, and another one in a prompt of more than `positions` tokens.
    LongRope {
        short: Arc<[f32]>,
        long: Arc<[f32]>,
        positions: usize,
    },
}

/// What a section of rope settings takes from the config around it.
#[derive(Clone, Copy)]
pub(super) struct Inherited<'a> {
    config: Fields<'a>,
    theta: f32,
    /// The part of a head that rotates.
    share: f64,
    default_positions: usize,
    /// Whether the section is one of several. transformers then ignores its `truncate`, and the
    /// config's own `original_max_position_embeddings`.
    is_per_layer_type: bool,
}

impl<'a> Inherited<'a> {
    /// For a Gemma, which has a section for each layer type.
    pub fn per_layer_type(config: &Fields<'a>, theta: f32) -> Self {
        Self {
            config: *config,
            theta,
            share: 1.0,
            default_positions: GEMMA_POSITIONS,
            is_per_layer_type: true,
        }
    }

    fn positions(&self) -> Result<usize, ConfigError> {
        Ok(length(&self.config, POSITIONS)?.unwrap_or(self.default_positions))
    }

    fn original_positions(&self, rope: &Fields) -> Result<usize, ConfigError> {
        let at_top = match self.is_per_layer_type {
            true => None,
            false => length(&self.config, ORIGINAL_POSITIONS)?,
        };
        let stated = at_top.or(length(rope, ORIGINAL_POSITIONS)?);
        stated.map_or_else(|| self.positions(), Ok)
    }

    /// How much longer the model's context is than the one that it was first trained for.
    fn extension(&self, rope: &Fields) -> Result<f64, ConfigError> {
        match rope.positive("factor")? {
            Some(factor) => Ok(factor.into()),
            None => Ok(self.positions()? as f64 / self.original_positions(rope)? as f64),
        }
    }
}

/// A number of tokens, which may be written as `8192.0`.
fn length(section: &Fields, key: &str) -> Result<Option<usize>, ConfigError> {
    Ok(section.positive(key)?.map(|tokens| tokens.ceil() as usize))
}

impl RopeConfig {
    /// For a model whose layers all rotate alike.
    pub(super) fn parse(
        config: &Fields,
        head_dim: usize,
        default_positions: usize,
    ) -> Result<Self, ConfigError> {
        let inherited = Inherited {
            config: *config,
            theta: config.positive("rope_theta")?.unwrap_or(DEFAULT_THETA),
            share: config.optional("partial_rotary_factor")?.unwrap_or(1.0),
            default_positions,
            is_per_layer_type: false,
        };
        let new = config.section("rope_parameters")?;
        Self::of_spellings(new, config.section("rope_scaling")?, head_dim, inherited)
    }

    /// `new` is the section under `rope_parameters` and `old` the one under `rope_scaling`.
    /// Releases of transformers differ in which one wins, so the two must agree.
    pub(super) fn of_spellings(
        new: Option<Fields>,
        old: Option<Fields>,
        head_dim: usize,
        inherited: Inherited,
    ) -> Result<Self, ConfigError> {
        let read = |section: Option<Fields>| {
            let section = section.filter(|section| !section.0.is_empty());
            section
                .map(|section| Self::read(&section, head_dim, inherited))
                .transpose()
        };
        match (read(new)?, read(old)?) {
            (Some(new), Some(old)) if new.theta != old.theta => {
                Err(ConfigError::UnsupportedModel(format!(
                    "rope_parameters and rope_scaling disagree: rope_theta is {} for the first and \
                     {} for the second. Put all rope settings in rope_parameters",
                    new.theta, old.theta
                )))
            }
            (Some(new), Some(old)) if new != old => Err(ConfigError::UnsupportedModel(
                "rope_parameters and rope_scaling disagree. Put all rope settings in \
                 rope_parameters"
                    .into(),
            )),
            (Some(rope), _) | (None, Some(rope)) => Ok(rope),
            (None, None) => Self::read(&Fields(&Map::new()), head_dim, inherited),
        }
    }

    pub(super) fn read(
        rope: &Fields,
        head_dim: usize,
        inherited: Inherited,
    ) -> Result<Self, ConfigError> {
        if let Some((key, _)) = rope.0.iter().find(|(_, value)| value.is_object()) {
            return Err(ConfigError::UnsupportedModel(format!(
                "rope settings per layer type ({key:?}) are not supported"
            )));
        }
        let share = rope.optional("partial_rotary_factor")?;
        let share = share.unwrap_or(inherited.share);
        let channels = (head_dim as f64 * share) as usize;
        if !(2..=head_dim).contains(&channels) {
            return Err(ConfigError::UnsupportedModel(format!(
                "partial_rotary_factor {share} does not fit the head size"
            )));
        }
        let plain = Self {
            channels,
            theta: rope.positive("rope_theta")?.unwrap_or(inherited.theta),
            scaling: RopeScaling::None,
            amplitude: 1.0,
        };
        let kind = rope
            .optional::<String>("rope_type")?
            .or(rope.optional("type")?);
        let scaled = match kind.as_deref() {
            None | Some("default") => plain,
            Some("linear") => plain.with(RopeScaling::Linear {
                factor: rope.required_positive("factor")?,
            }),
            Some("dynamic") => plain.dynamic(rope, inherited)?,
            Some("llama3") => plain.with(llama3(rope, inherited)?),
            Some("longrope") => plain.long_rope(rope, inherited)?,
            Some("yarn") => plain.yarn(rope, inherited)?,
            Some("proportional") => Self {
                channels: head_dim,
                ..plain.with(RopeScaling::Proportional {
                    factor: rope.positive("factor")?.unwrap_or(1.0),
                    pairs: channels / 2,
                })
            },
            Some(other) => {
                return Err(ConfigError::UnsupportedModel(format!(
                    "rope type {other:?} is not supported"
                )));
            }
        };
        if !scaled.channels.is_multiple_of(2) {
            return Err(ConfigError::UnsupportedModel(format!(
                "partial_rotary_factor {share} leaves a channel without a pair"
            )));
        }
        Ok(scaled)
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

    /// Two prompts have the same frequencies if their lengths have the same regime. The shortest
    /// prompts have regime 0, and a longer prompt never has a lower one.
    pub fn regime(&self, prompt_tokens: usize) -> usize {
        match self.scaling {
            RopeScaling::Dynamic { positions, .. } => prompt_tokens.saturating_sub(positions),
            RopeScaling::LongRope { positions, .. } => usize::from(prompt_tokens > positions),
            _ => 0,
        }
    }

    fn with(self, scaling: RopeScaling) -> Self {
        Self { scaling, ..self }
    }

    fn dynamic(self, rope: &Fields, inherited: Inherited) -> Result<Self, ConfigError> {
        if self.channels == 2 {
            let cause = "rope type \"dynamic\" needs more than one pair of channels";
            return Err(ConfigError::UnsupportedModel(cause.into()));
        }
        Ok(self.with(RopeScaling::Dynamic {
            factor: rope.required_positive("factor")?,
            positions: inherited.positions()?,
        }))
    }

    fn long_rope(self, rope: &Fields, inherited: Inherited) -> Result<Self, ConfigError> {
        let pairs = self.channels / 2;
        let divisors = |key| {
            let divisors: Vec<f32> = rope.required(key)?;
            if divisors.len() == pairs && divisors.iter().all(|&divisor| divisor > 0.0) {
                return Ok(divisors.into());
            }
            let cause = format!("{key} must hold {pairs} positive numbers");
            Err(ConfigError::UnsupportedModel(cause))
        };
        let positions = inherited.original_positions(rope)?;
        let growth = inherited.extension(rope)?.max(1.0).ln() / (positions.max(2) as f64).ln();
        let amplitude = rope.positive("attention_factor")?;
        Ok(Self {
            amplitude: amplitude.unwrap_or((1.0 + growth).sqrt() as f32),
            ..self.with(RopeScaling::LongRope {
                short: divisors("short_factor")?,
                long: divisors("long_factor")?,
                positions,
            })
        })
    }

    fn yarn(self, rope: &Fields, inherited: Inherited) -> Result<Self, ConfigError> {
        // As in transformers, 0 means that a setting is absent.
        let setting =
            |key| Ok::<_, ConfigError>(rope.optional::<f64>(key)?.filter(|&value| value != 0.0));
        let factor = inherited.extension(rope)?;
        let amplitude_at = |scale: f64| 0.1 * scale * factor.max(1.0).ln() + 1.0;
        let amplitude = match setting("mscale")?.zip(setting("mscale_all_dim")?) {
            Some((scale, of_all)) => amplitude_at(scale) / amplitude_at(of_all),
            None => amplitude_at(1.0),
        };

        let positions = inherited.original_positions(rope)? as f64;
        let channels = self.channels as f64;
        let pair_that_turns = |turns: f64| {
            let wavelength = positions / (turns * std::f64::consts::TAU);
            channels * wavelength.ln() / (2.0 * f64::from(self.theta).ln())
        };
        let mut start = pair_that_turns(setting("beta_fast")?.unwrap_or(32.0));
        let mut end = pair_that_turns(setting("beta_slow")?.unwrap_or(1.0));
        if ![amplitude, start, end].into_iter().all(f64::is_finite) {
            let cause = "rope type \"yarn\" has no value with this rope_theta, beta_fast, \
                         beta_slow and mscale_all_dim";
            return Err(ConfigError::UnsupportedModel(cause.into()));
        }
        // Python takes a null for false.
        if inherited.is_per_layer_type
            || !rope.0.contains_key("truncate")
            || rope.flag("truncate")?
        {
            start = start.floor();
            end = end.ceil();
        }
        let start = start.max(0.0);
        let end = end.min(channels - 1.0);
        let stated_amplitude = rope.positive("attention_factor")?;
        Ok(Self {
            amplitude: stated_amplitude.unwrap_or(amplitude as f32),
            ..self.with(RopeScaling::Yarn {
                factor: factor as f32,
                ramp_start: start as f32,
                ramp_end: if start == end { end + 0.001 } else { end } as f32,
            })
        })
    }
}

fn llama3(rope: &Fields, inherited: Inherited) -> Result<RopeScaling, ConfigError> {
    Ok(RopeScaling::Llama3 {
        factor: rope.required_positive("factor")?,
        low_freq_factor: rope.required_positive("low_freq_factor")?,
        high_freq_factor: rope.required_positive("high_freq_factor")?,
        original_positions: inherited.original_positions(rope)? as f32,
    })
}
