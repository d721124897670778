//! The public log: signed records, each of which holds the hash of the one before it.

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use jiff::Timestamp;
use reax_protocol::fingerprint::Sha256 as Hash;
use reax_rules::audit::Record;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::keys::Keyring;

const MESSAGE_PREFIX: &str = "reax-log/1\n";

/// How far a log has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub length: u64,
    /// Of the last entry's text; zeros while there is none.
    pub hash: Hash,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogEntry<R> {
    /// From 1.
    pub number: u64,
    pub previous: Hash,
    pub at: Timestamp,
    pub record: R,
}

impl LogEntry<Record> {
    /// For a line of our own store. Its signature is not checked.
    pub fn of_line(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(serde_json::from_str::<LogLine>(text)?.entry.get())
    }
}

/// The signature covers the entry's very bytes.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogLine<'a> {
    #[serde(borrow)]
    pub entry: &'a RawValue,
    #[serde(with = "hex")]
    signature: [u8; 64],
}

#[derive(Debug, thiserror::Error)]
pub enum LineDefect {
    #[error("its signature is not this key's")]
    Signature,
    #[error(
        "it replaces the signing key; use the file of the new key, or a log that ends before it"
    )]
    KeyReplaced,
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
    #[error("it does not follow the entry before it")]
    OutOfOrder,
}

/// An entry that the key has signed, and that follows the one before it.
pub struct Verified {
    pub line: String,
    pub entry: LogEntry<Record>,
    /// Of the log that ends with it.
    pub head: Head,
}

impl<'a> LogLine<'a> {
    pub(crate) fn signed(entry: &'a RawValue, key: &SigningKey) -> Self {
        Self {
            entry,
            signature: key.sign(message(entry).as_bytes()).to_bytes(),
        }
    }

    /// Of the log that ends with this line.
    pub fn head(&self, number: u64) -> Head {
        Head {
            length: number,
            hash: Hash(Sha256::digest(self.entry.get()).into()),
        }
    }

    /// The entry's number. Its record is not parsed.
    pub(crate) fn number(&self) -> Option<u64> {
        let entry = serde_json::from_str::<LogEntry<IgnoredAny>>(self.entry.get());
        Some(entry.ok()?.number)
    }

    pub fn is_signed_by(&self, key: &VerifyingKey) -> bool {
        let signature = Signature::from_bytes(&self.signature);
        key.verify_strict(message(self.entry).as_bytes(), &signature)
            .is_ok()
    }

    /// The head of the log that ends with this text, if it is a line that the worker has signed.
    pub(crate) fn signed_head(text: &[u8], keys: &Keyring) -> Option<Head> {
        let line = serde_json::from_slice::<LogLine>(text).ok()?;
        let number = line
            .number()
            .filter(|&number| line.is_signed_by(keys.of_entry(number)))?;
        Some(line.head(number))
    }

    /// The entry, if it is the one after `previous`. Its signature is not checked.
    pub fn entry_after<R: DeserializeOwned>(
        &self,
        previous: Head,
    ) -> Result<LogEntry<R>, LineDefect> {
        let entry: LogEntry<R> = serde_json::from_str(self.entry.get())?;
        if entry.number != previous.length + 1 || entry.previous != previous.hash {
            return Err(LineDefect::OutOfOrder);
        }
        Ok(entry)
    }

    /// The entry, if the worker has signed it and it is the one after `previous`.
    pub fn verify(&self, keys: &Keyring, previous: Head) -> Result<Verified, LineDefect> {
        let entry = self.entry_after::<Record>(previous);
        if !self.is_signed_by(keys.of_entry(previous.length + 1)) {
            return Err(match entry.map(|entry| entry.record) {
                Ok(Record::Key(_)) => LineDefect::KeyReplaced,
                _ => LineDefect::Signature,
            });
        }
        let entry = entry?;
        Ok(Verified {
            line: serde_json::to_string(self)?,
            head: self.head(entry.number),
            entry,
        })
    }
}

fn message(entry: &RawValue) -> String {
    format!("{MESSAGE_PREFIX}{}", entry.get())
}
