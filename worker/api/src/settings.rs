//! The `[api]` table of `worker.toml`.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;

pub const DEFAULT_LISTEN: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8092);

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApiSettings {
    pub listen: SocketAddr,
    /// Whether results show a score for each area.
    pub area_scores: bool,
    /// Holds the bearer token, if one is asked for.
    pub token_file: Option<PathBuf>,
    pub max_connections: NonZeroU32,
    pub timeout_s: NonZeroU32,
    /// What the shares assume a typical inference miner earns, as only validators know it.
    pub typical_inference_share: f64,
}

impl Default for ApiSettings {
    fn default() -> Self {
        Self {
            listen: DEFAULT_LISTEN,
            area_scores: true,
            token_file: None,
            max_connections: const { NonZeroU32::new(512).unwrap() },
            timeout_s: const { NonZeroU32::new(30).unwrap() },
            typical_inference_share: 0.002,
        }
    }
}
