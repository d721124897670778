//! Replaces the worker's signing key, so that validators keep its log.

use std::fs;
use std::str::FromStr;

use anyhow::{Context, anyhow};
use ed25519_dalek::{SigningKey, VerifyingKey};
use jiff::Timestamp;
use reax_rules::audit::{Authority, Handover};
use reax_store::{Access, Journal, KeyChange};

use crate::config::{Config, parse_key, paths};
use crate::exit;

/// The approval key's part of a handover, short enough to carry by hand: `SECONDS:SIGNATURE`.
#[derive(Clone)]
pub struct Authorisation {
    signed_at: i64,
    signature: [u8; 64],
}

impl Authorisation {
    pub fn sign(from: VerifyingKey, to: VerifyingKey, approval_key: &SigningKey) -> String {
        let handover = Handover::signed(from, to, Timestamp::now().as_second(), approval_key);
        format!("{}:{}", handover.signed_at, hex::encode(handover.signature))
    }
}

impl FromStr for Authorisation {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (signed_at, signature) = text.trim().split_once(':')?;
            Some(Self {
                signed_at: signed_at.parse().ok()?,
                signature: hex::FromHex::from_hex(signature).ok()?,
            })
        };
        parse().ok_or("it must be the line that `approve key` prints")
    }
}

/// The present key and the next one, which this makes if there is none.
pub fn prepare_key(config: &Config) -> anyhow::Result<[VerifyingKey; 2]> {
    let present = paths::read_signer(config)?.key;
    Ok([present, next_key(config)?].map(|key| key.verifying_key()))
}

fn next_key(config: &Config) -> anyhow::Result<SigningKey> {
    // A replacement that was cut off has left it.
    if paths::next_signing_key(config)? == paths::read_signer(config)?.key {
        fs::remove_file(config.next_signing_key_path())?;
    }
    Ok(paths::next_signing_key(config)?)
}

/// Without an authorisation the present key hands over. Gives the new key.
pub fn replace_key(
    config: &Config,
    authorisation: Option<Authorisation>,
) -> anyhow::Result<VerifyingKey> {
    let _lock = paths::lock_worker(config).context("stop the worker first")?;
    let open = |signer| Journal::open(&config.store_path(), Access::Signing(signer));
    let mut signer = paths::read_signer(config)?;
    let after = open(signer.clone())?.log()?.head().length;
    let next = next_key(config)?;
    let [from, to] = [&signer.key, &next].map(SigningKey::verifying_key);
    let handover = match authorisation {
        None => Handover::signed(from, to, Timestamp::now().as_second(), &signer.key),
        Some(authorisation) => authorised(config, from, to, authorisation)?,
    };
    signer.key = next;
    signer.changes.push(KeyChange { after, handover });
    paths::write_signer(config, &signer).map_err(exit::host_fault)?;
    open(signer)?;
    fs::remove_file(config.next_signing_key_path())?;
    Ok(to)
}

/// A handover that validators refuse would end the log for them, so it is checked first.
fn authorised(
    config: &Config,
    from: VerifyingKey,
    to: VerifyingKey,
    authorisation: Authorisation,
) -> anyhow::Result<Handover> {
    let handover = Handover {
        from: from.into(),
        to: to.into(),
        signed_at: authorisation.signed_at,
        by: Authority::ApprovalKey,
        signature: authorisation.signature,
    };
    let approval_key = parse_key(&config.remote.approval_key);
    let approval_key = approval_key.map_err(|defect| anyhow!("remote.approval_key: {defect}"))?;
    if !handover.holds(&approval_key) {
        return Err(exit::refused(anyhow!(
            "remote.approval_key, which is {}, has not authorised a change from {} to {}; an \
             authorisation holds once, for the keys that `key prepare` has printed",
            config.remote.approval_key,
            hex::encode(from),
            hex::encode(to)
        )));
    }
    Ok(handover)
}
