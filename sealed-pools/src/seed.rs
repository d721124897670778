//! The secret behind one draw, and the random streams derived from it.

use std::fmt;

use rand::SeedableRng;
use rand_chacha::ChaCha12Rng;
use sha2::{Digest, Sha256};

pub(crate) type Stream = ChaCha12Rng;

/// Whoever knows a seed and the pool knows the draw, so it cannot be printed or serialised.
#[derive(Clone)]
pub struct DrawSeed([u8; 32]);

impl DrawSeed {
    pub fn derive(secret: &[u8; 32], block_hash: &str, draw_number: u64) -> Self {
        Self(digest(&[
            b"reax-draw/1",
            secret,
            block_hash.as_bytes(),
            &draw_number.to_be_bytes(),
        ]))
    }

    /// A seed that anyone can repeat, for local commands and tests.
    pub fn from_number(n: u64) -> Self {
        Self(digest(&[b"reax-public-seed/1", &n.to_be_bytes()]))
    }

    /// It hides one item's leaves, and tells nothing of the seed or of another item's salt.
    pub(crate) fn salt(&self, item_id: &str) -> [u8; 32] {
        digest(&[&self.0, b"salt", item_id.as_bytes()])
    }

    /// Streams for different purposes, or for different subjects of one, are independent.
    pub(crate) fn stream(&self, purpose: &str, subject: &[u8]) -> Stream {
        Stream::from_seed(digest(&[&self.0, purpose.as_bytes(), subject]))
    }
}

impl fmt::Debug for DrawSeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DrawSeed(..)")
    }
}

/// Each part is hashed with its length, so that no two lists share an encoding.
pub(crate) fn digest(parts: &[&[u8]]) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}

/// The first 64 bits of [`digest`].
pub(crate) fn short_digest(parts: &[&[u8]]) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = digest(parts);
    u64::from_be_bytes([a, b, c, d, e, f, g, h])
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use rand::RngCore;

    use super::*;

    #[test]
    fn a_stream_depends_on_secret_block_number_purpose_and_subject() {
        let first = |secret, block, number, purpose, subject: &[u8]| {
            DrawSeed::derive(&[secret; 32], block, number)
                .stream(purpose, subject)
                .next_u64()
        };
        let values = [
            first(1, "0xab", 7, "cap", b"x"),
            first(2, "0xab", 7, "cap", b"x"),
            first(1, "0xac", 7, "cap", b"x"),
            first(1, "0xab", 8, "cap", b"x"),
            first(1, "0xab", 7, "ca", b"px"),
            first(1, "0xab", 7, "cap", b"y"),
        ];
        assert_eq!(HashSet::from(values).len(), values.len());
        assert_eq!(values[0], first(1, "0xab", 7, "cap", b"x"));
    }
}
