//! Typed, bounded access to a config object, with errors that name the key.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::error::ConfigError;

pub const MAX_VOCABULARY: usize = 1 << 22;
/// Of the residual stream.
pub const MAX_HIDDEN: usize = 1 << 14;
/// Of any other activation. With the token limit, it bounds a batch's memory.
pub const MAX_WIDTH: usize = 1 << 16;
pub const MAX_LAYERS: usize = reax_protocol::fingerprint::MAX_LAYERS;
pub const MAX_HEADS: usize = 1024;
pub const MAX_HEAD_DIM: usize = 1024;
pub const MAX_POSITIONS: usize = 1 << 30;
pub const MAX_EXPERTS: usize = 1024;
/// Experts of all layers together.
pub const MAX_ALL_EXPERTS: usize = 1 << 16;
pub const MAX_TOP_K: usize = 32;
pub const MAX_DELTA_DIM: usize = 256;
/// Values in one recurrent state. No weight's size bounds it.
pub const MAX_DELTA_STATE: usize = 1 << 21;
pub const MAX_TAPS: usize = 8;

/// A key whose value is `null` counts as absent.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a Map<String, Value>);

impl<'a> Fields<'a> {
    pub fn get(&self, key: &str) -> Option<&'a Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    pub fn optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, ConfigError> {
        self.get(key)
            .map(T::deserialize)
            .transpose()
            .map_err(|cause| ConfigError::WrongType {
                key: key.into(),
                cause,
            })
    }

    pub fn required<T: DeserializeOwned>(&self, key: &str) -> Result<T, ConfigError> {
        self.optional(key)?
            .ok_or_else(|| ConfigError::Missing(key.into()))
    }

    /// A copy in which `defaults` stands in for absent keys. A key set to `null` stays so.
    pub fn or(&self, defaults: Value) -> Map<String, Value> {
        let mut merged = defaults.as_object().cloned().unwrap_or_default();
        merged.extend(self.0.clone());
        merged
    }

    /// A copy of these keys alone.
    pub fn only(&self, keys: &[&str]) -> Map<String, Value> {
        keys.iter()
            .filter_map(|&key| Some((key.into(), self.get(key)?.clone())))
            .collect()
    }

    /// Refuses a key that is set to anything but one of these values.
    pub fn expect(&self, key: &str, supported: &[Value]) -> Result<(), ConfigError> {
        match self.get(key) {
            Some(value) if !supported.contains(value) => Err(ConfigError::UnsupportedValue {
                key: key.into(),
                value: Box::new(value.clone()),
            }),
            _ => Ok(()),
        }
    }

    /// False when absent.
    pub fn flag(&self, key: &str) -> Result<bool, ConfigError> {
        Ok(self.optional(key)?.unwrap_or(false))
    }

    pub fn section(&self, key: &str) -> Result<Option<Self>, ConfigError> {
        let section = |value: &'a Value| value.as_object().map(Self);
        let not_object = || ConfigError::NotObject(key.into());
        self.get(key)
            .map(|value| section(value).ok_or_else(not_object))
            .transpose()
    }

    pub fn size(&self, key: &str, max: usize) -> Result<usize, ConfigError> {
        bounded(key, self.required(key)?, max)
    }

    pub fn size_or(&self, key: &str, default: usize, max: usize) -> Result<usize, ConfigError> {
        bounded(key, self.optional(key)?.unwrap_or(default), max)
    }

    pub fn positive(&self, key: &str) -> Result<Option<f32>, ConfigError> {
        match self.optional::<f32>(key)? {
            Some(value) if !(value.is_finite() && value > 0.0) => Err(ConfigError::NotPositive {
                key: key.into(),
                value,
            }),
            value => Ok(value),
        }
    }

    pub fn required_positive(&self, key: &str) -> Result<f32, ConfigError> {
        self.positive(key)?
            .ok_or_else(|| ConfigError::Missing(key.into()))
    }
}

fn bounded(key: &str, value: usize, max: usize) -> Result<usize, ConfigError> {
    if (1..=max).contains(&value) {
        Ok(value)
    } else {
        Err(ConfigError::OutOfRange {
            key: key.into(),
            value,
            max,
        })
    }
}
