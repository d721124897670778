//! The `[chain]` table of `worker.toml`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;

use super::endpoint::Endpoint;
use super::snapshot::BlockHash;

const FINNEY_GENESIS: &str = "0x2f0555cc76fc2840a25a6ea3b9637146806f1f44b090c175ffde2a7e5ab36c03";

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChainSettings {
    /// Read only if there is no endpoint.
    pub snapshot: PathBuf,
    /// Subtensor nodes, tried in this order.
    pub endpoints: Vec<Endpoint>,
    pub netuid: u16,
    pub genesis_hash: BlockHash,
    /// For one whole read from one node, less the waits between its requests.
    pub timeout_s: NonZeroU32,
    /// The least time between two requests to one node. By default only public gateways have one.
    pub request_gap_ms: Option<u32>,
    /// How old a node's finalised block may be.
    pub max_lag_s: u32,
}

impl Default for ChainSettings {
    fn default() -> Self {
        Self {
            snapshot: "commitments.json".into(),
            endpoints: Vec::new(),
            netuid: 92,
            genesis_hash: FINNEY_GENESIS.to_owned().try_into().expect("it is a hash"),
            timeout_s: const { NonZeroU32::new(60).unwrap() },
            request_gap_ms: None,
            max_lag_s: 600,
        }
    }
}

impl ChainSettings {
    pub fn paths(&mut self) -> Vec<&mut PathBuf> {
        vec![&mut self.snapshot]
    }
}
