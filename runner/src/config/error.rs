//! Why a `config.json` is refused.

use serde_json::Value;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("{0} is missing")]
    Missing(String),
    #[error("{key}: {cause}")]
    WrongType {
        key: String,
        cause: serde_json::Error,
    },
    #[error("{0} must be an object")]
    NotObject(String),
    #[error("{key} must be 1 to {max}, not {value}")]
    OutOfRange {
        key: String,
        value: usize,
        max: usize,
    },
    #[error("{key} must be positive and finite, not {value}")]
    NotPositive { key: String, value: f32 },
    #[error("{key} {value} is not supported")]
    UnsupportedValue { key: String, value: Box<Value> },
    /// Each key has the right type, but together they describe no model that the runner accepts.
    #[error("{0}")]
    UnsupportedModel(String),
    #[error("layer {index}: {cause}")]
    InLayer {
        index: usize,
        cause: Box<ConfigError>,
    },
}
