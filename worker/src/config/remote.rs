//! The `[remote]` table of `worker.toml`: the files that validators read.

use std::num::NonZeroU32;
use std::path::PathBuf;

use ed25519_dalek::VerifyingKey;
use reax_rules::approval::OWNER_KEY;
use serde::Deserialize;

pub const APPROVALS_FILE: &str = "approvals.json";
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RemoteSettings {
    /// Where the two state files are kept.
    pub dir: PathBuf,
    pub heartbeat_s: NonZeroU32,
    /// The approvals file, which may be absent. The worker keeps the awards that are on hold out of it.
    pub approvals: PathBuf,
    /// The public key that must have signed an approval for the API's shares to count it.
    pub approval_key: String,
}

impl Default for RemoteSettings {
    fn default() -> Self {
        Self {
            dir: "state".into(),
            heartbeat_s: const { NonZeroU32::new(300).unwrap() },
            approvals: APPROVALS_FILE.into(),
            approval_key: OWNER_KEY.into(),
        }
    }
}

pub fn parse_key(text: &str) -> Result<VerifyingKey, &'static str> {
    let key = hex::FromHex::from_hex(text)
        .ok()
        .and_then(|key| VerifyingKey::from_bytes(&key).ok());
    key.ok_or("it must be an Ed25519 public key of 64 hex digits")
}
