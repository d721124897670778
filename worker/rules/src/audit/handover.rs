//! The replacement of a worker's signing key.

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};

/// An Ed25519 public key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey(#[serde(with = "hex")] pub [u8; 32]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    FormerKey,
    /// The owner's offline key, which outranks whatever a stolen key has signed.
    ApprovalKey,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Handover {
    pub from: PublicKey,
    pub to: PublicKey,
    /// In Unix seconds. Of two logs, the one with the later handover by the approval key counts.
    pub signed_at: i64,
    pub by: Authority,
    #[serde(with = "hex")]
    pub signature: [u8; 64],
}

impl From<VerifyingKey> for PublicKey {
    fn from(key: VerifyingKey) -> Self {
        Self(key.to_bytes())
    }
}

impl PublicKey {
    /// `None` if the bytes are no key.
    pub fn parse(self) -> Option<VerifyingKey> {
        VerifyingKey::from_bytes(&self.0).ok()
    }
}

impl Handover {
    /// `key` is the former key or the approval key.
    pub fn signed(from: VerifyingKey, to: VerifyingKey, signed_at: i64, key: &SigningKey) -> Self {
        let mut handover = Self {
            from: from.into(),
            to: to.into(),
            signed_at,
            by: match key.verifying_key() == from {
                true => Authority::FormerKey,
                false => Authority::ApprovalKey,
            },
            signature: [0; 64],
        };
        handover.signature = key.sign(handover.message().as_bytes()).to_bytes();
        handover
    }

    /// Whether the key that it names has signed it.
    pub fn holds(&self, approval_key: &VerifyingKey) -> bool {
        let key = match self.by {
            Authority::FormerKey => self.from.parse(),
            Authority::ApprovalKey => Some(*approval_key),
        };
        let signature = Signature::from_bytes(&self.signature);
        key.is_some_and(|key| {
            key.verify_strict(self.message().as_bytes(), &signature)
                .is_ok()
        })
    }

    fn message(&self) -> String {
        let [from, to] = [self.from, self.to].map(|key| hex::encode(key.0));
        format!("reax-key/1\n{from}\n{to}\n{}\n", self.signed_at)
    }
}
