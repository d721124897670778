//! The hashes by which exact copies of a model are found.

use reax_protocol::fingerprint::Hashes;
use serde::{Deserialize, Serialize};

use crate::common::ModelRef;

/// What admission keeps of an entry's fingerprint in the events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FingerprintHashes {
    pub hashes: Hashes,
    /// Of the declared base.
    pub base_hashes: Hashes,
    pub nearest_base: NearestBase,
}

/// Among the owner's known bases, and those that the entry or an earlier one declares.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NearestBase {
    pub model: ModelRef,
    pub hashes: Hashes,
}
