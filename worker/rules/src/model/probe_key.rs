//! The key of a fingerprint.

use reax_protocol::fingerprint;
use sha2::{Digest, Sha256};

/// Picks a fingerprint's words and questions. The sandbox sees it, so it gives nothing else away.
pub struct ProbeKey(pub [u8; 32]);

impl ProbeKey {
    pub fn of_secret(secret: &[u8; 32]) -> Self {
        Self(
            Sha256::new_with_prefix("reax-fingerprint-key")
                .chain_update(secret)
                .finalize()
                .into(),
        )
    }

    /// A key that anyone can repeat.
    pub fn from_number(number: u64) -> Self {
        Self(Sha256::digest(format!("reax-public-fingerprint-key {number}")).into())
    }

    /// Equal for fingerprints that can be compared.
    pub fn tag(&self) -> String {
        format!(
            "{}/{:.16}",
            fingerprint::METHOD,
            hex::encode(Sha256::digest(self.0))
        )
    }
}
