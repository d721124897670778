//! A worker's signing key, and the keys that it had before.

use ed25519_dalek::{SigningKey, VerifyingKey};
use reax_rules::audit::Handover;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyChange {
    /// The last entry that the former key has signed. The next one is the handover.
    pub after: u64,
    pub handover: Handover,
}

#[derive(Clone)]
pub struct Signer {
    pub key: SigningKey,
    /// Oldest first. The last has led to `key`.
    pub changes: Vec<KeyChange>,
}

/// Which key has signed which entries of a worker's own log.
#[derive(Clone)]
pub struct Keyring {
    /// Each with its last entry, oldest first.
    former: Vec<(u64, VerifyingKey)>,
    present: VerifyingKey,
}

impl From<SigningKey> for Signer {
    fn from(key: SigningKey) -> Self {
        let changes = Vec::new();
        Self { key, changes }
    }
}

impl Signer {
    pub fn keyring(&self) -> Keyring {
        let former = |change: &KeyChange| Some((change.after, change.handover.from.parse()?));
        Keyring {
            former: self.changes.iter().filter_map(former).collect(),
            present: self.key.verifying_key(),
        }
    }
}

impl Keyring {
    pub fn of_entry(&self, number: u64) -> &VerifyingKey {
        let former = self.former.iter().find(|(last, _)| number <= *last);
        former.map_or(&self.present, |(_, key)| key)
    }

    /// It names the worker for good.
    pub fn first(&self) -> &VerifyingKey {
        self.of_entry(0)
    }
}
