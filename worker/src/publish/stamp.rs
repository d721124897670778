//! A published file's signature, and the headers that carry it.

use bytes::Bytes;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use hex::FromHex;
use hyper::HeaderMap;
use reax_api::ServedFile;
use reax_protocol::fingerprint::Sha256 as Hash;
use reax_rules::upstream::{ENGINES_FILE, MODELS_FILE};
use reax_store::Head;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::config::APPROVALS_FILE;

const SAVED_AT: &str = "x-reax-saved-at";
const LOG_LENGTH: &str = "x-reax-log-length";
const LOG_HEAD: &str = "x-reax-log-head";
const SIGNATURE: &str = "x-reax-signature";

/// When a file was published, and how far the public log had come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub saved_at: i64,
    pub log: Head,
}

#[derive(Clone)]
pub struct Signed {
    pub body: Bytes,
    pub stamp: Stamp,
    signature: Signature,
}

impl Stamp {
    /// It names the file, so that no file's signature passes for another's.
    fn message(&self, name: &str, body: &[u8]) -> String {
        let head = hex::encode(self.log.hash.0);
        let body = hex::encode(Sha256::digest(body));
        format!(
            "reax-remote/1\n{name}\n{}\n{}\n{head}\n{body}\n",
            self.saved_at, self.log.length
        )
    }

    /// Whether it is older than `seen`, or from a log that has been cut or rewritten.
    pub fn rolls_back(&self, seen: &Self) -> bool {
        self.saved_at < seen.saved_at
            || self.log.length < seen.log.length
            || (self.log.length == seen.log.length && self.log.hash != seen.log.hash)
    }
}

impl Signed {
    pub fn new(key: &SigningKey, name: &str, body: Bytes, stamp: Stamp) -> Self {
        Self {
            signature: key.sign(stamp.message(name, &body).as_bytes()),
            body,
            stamp,
        }
    }

    /// The signature covers all that can change, so it serves as the tag.
    pub fn etag(&self) -> String {
        format!("\"{:.32}\"", hex::encode(self.signature.to_bytes()))
    }

    pub fn headers(&self) -> [(&'static str, String); 5] {
        [
            ("etag", self.etag()),
            (SAVED_AT, self.stamp.saved_at.to_string()),
            (LOG_LENGTH, self.stamp.log.length.to_string()),
            (LOG_HEAD, hex::encode(self.stamp.log.hash.0)),
            (SIGNATURE, hex::encode(self.signature.to_bytes())),
        ]
    }

    /// `None` if a header is missing or malformed. The signature is not checked.
    pub fn of_reply(headers: &HeaderMap, body: Bytes) -> Option<Self> {
        let text = |header| headers.get(header)?.to_str().ok();
        let log = Head {
            length: text(LOG_LENGTH)?.parse().ok()?,
            hash: Hash(FromHex::from_hex(text(LOG_HEAD)?).ok()?),
        };
        let stamp = Stamp {
            saved_at: text(SAVED_AT)?.parse().ok()?,
            log,
        };
        Some(Self {
            body,
            stamp,
            signature: Signature::from_bytes(&FromHex::from_hex(text(SIGNATURE)?).ok()?),
        })
    }

    /// Whether this key has signed this very file, under this name.
    pub fn is_signed_by(&self, key: &VerifyingKey, name: &str) -> bool {
        let message = self.stamp.message(name, &self.body);
        key.verify_strict(message.as_bytes(), &self.signature)
            .is_ok()
    }
}

pub const FILES: [&str; 3] = [MODELS_FILE, ENGINES_FILE, APPROVALS_FILE];

/// Validators reject a file from further ahead.
pub const MAX_AHEAD_S: i64 = 600;

impl From<Signed> for ServedFile {
    fn from(signed: Signed) -> Self {
        Self {
            etag: signed.etag(),
            headers: signed.headers(),
            body: signed.body,
        }
    }
}
