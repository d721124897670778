//! A retired item with its proof, as the owner posts it and anyone can check it.

use reax_protocol::fingerprint::Sha256;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Revealed {
    /// The line of the pool's file.
    pub row: String,
    pub salt: Sha256,
    pub proof: Vec<Sha256>,
    pub root: Sha256,
}
