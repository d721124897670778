//! Which GPU a sandbox's runs get, and how Docker is asked for one.

use std::sync::OnceLock;

use bollard::models::DeviceRequest;

use super::error::SandboxError;

pub const FIRST_CARD: &str = "0";
pub const VISIBLE_CARDS: &str = "CUDA_VISIBLE_DEVICES";

/// An index can come to mean another card, as when one falls off the bus. So only the first run
/// gets its card by the configured name, and every later one by the UUID that the first reported.
pub struct CardChoice {
    /// An index or a UUID. Empty if the environment hides every card.
    named: String,
    uuid: OnceLock<String>,
}

impl CardChoice {
    /// [`FIRST_CARD`] stands for the first that `CUDA_VISIBLE_DEVICES` lists, if that is set.
    pub fn new(setting: &str) -> Self {
        let visible = std::env::var(VISIBLE_CARDS)
            .ok()
            .filter(|_| setting == FIRST_CARD);
        let first_visible = visible.as_deref().and_then(|cards| cards.split(',').next());
        Self {
            named: first_visible.unwrap_or(setting).trim().into(),
            uuid: OnceLock::new(),
        }
    }

    pub fn is_pinned(&self) -> bool {
        self.uuid.get().is_some()
    }

    /// Only the first call counts. Returns the UUID that is pinned.
    pub fn pin(&self, uuid: &str) -> &str {
        self.uuid.get_or_init(|| uuid.into())
    }

    pub fn name(&self) -> Result<&str, SandboxError> {
        match self.uuid.get().unwrap_or(&self.named).as_str() {
            "" | "-1" => Err(SandboxError::CardsHidden),
            name => Ok(name),
        }
    }
}

/// `card` is an index or a UUID.
pub fn device_request(card: &str) -> DeviceRequest {
    DeviceRequest {
        device_ids: Some(vec![card.into()]),
        capabilities: Some(vec![vec!["gpu".into()]]),
        ..Default::default()
    }
}
