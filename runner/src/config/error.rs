//! Why a `config.json` is refused.

use reax_protocol::inspect::ReasonKind;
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
    #[error("auto_map is not allowed: a model's own code is never run")]
    OwnCode,
    #[error("quantization_config is set: quantised weights are not supported")]
    Quantised,
    /// Any defect of the key `architectures`.
    #[error(transparent)]
    Architecture(Box<ConfigError>),
    #[error("{place}model_type must be {wanted:?} for a readout head")]
    ReadoutBackbone {
        place: &'static str,
        wanted: &'static str,
    },
    #[error("layer {index}: {cause}")]
    InLayer {
        index: usize,
        cause: Box<ConfigError>,
    },
}

impl ConfigError {
    pub fn kind(&self) -> ReasonKind {
        match self {
            Self::OwnCode => ReasonKind::OwnCode,
            Self::Quantised => ReasonKind::Quantised,
            Self::Architecture(_) => ReasonKind::Architecture,
            Self::ReadoutBackbone { .. } => ReasonKind::ReadoutHead,
            _ => ReasonKind::Config,
        }
    }
}
