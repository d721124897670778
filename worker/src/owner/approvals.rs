//! The owner's key, and the signed approvals that validators pay by.

use std::io;
use std::path::Path;

use anyhow::{Context, ensure};
use ed25519_dalek::pkcs8::{DecodePrivateKey, EncodePrivateKey, KeypairBytes};
use ed25519_dalek::{SigningKey, VerifyingKey};
use hex::FromHex;
use rand::TryRngCore;
use reax_common::files;
use reax_rules::approval::{ApprovalFile, Award, MAX_FILE_BYTES};
use reax_rules::{Digest, Hotkey, ModelRef};

use crate::exit;
use crate::publish::lock_approvals;

const MAX_KEY_BYTES: usize = 16 << 10;

const MAX_DAYS: f64 = 36_500.0;

pub fn read_key(path: &Path) -> anyhow::Result<SigningKey> {
    let read = || parse_private_key(files::read_text(path, MAX_KEY_BYTES)?.trim());
    read().with_context(|| format!("cannot read the key {}", path.display()))
}
fn parse_private_key(text: &str) -> anyhow::Result<SigningKey> {
    Ok(if text.starts_with("-----BEGIN ENCRYPTED") {
        SigningKey::from_pkcs8_encrypted_pem(text, rpassword::prompt_password("Passphrase: ")?)?
    } else if text.starts_with("-----BEGIN") {
        SigningKey::from_pkcs8_pem(text)?
    } else {
        let seed = FromHex::from_hex(text)
            .ok()
            .context("it is neither PEM nor 64 hex digits")?;
        SigningKey::from_bytes(&seed)
    })
}

/// A reader sees the old file or the new one. The lock keeps two signers and the worker apart.
fn append(path: &Path, entry: serde_json::Value) -> anyhow::Result<()> {
    let (path, _lock) = lock_approvals(path)?;
    let mut file = match files::read_text(&path, MAX_FILE_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => ApprovalFile::default(),
        text => ApprovalFile::parse(&text?)?,
    };
    file.approvals.push(entry);
    let text = serde_json::to_string_pretty(&file)? + "\n";
    ensure!(
        text.len() <= MAX_FILE_BYTES,
        "validators refuse a file over {MAX_FILE_BYTES} bytes"
    );
    Ok(files::replace_public(&path, text.as_bytes())?)
}

/// Returns the new key's public half.
pub fn make_key(out: &Path) -> anyhow::Result<VerifyingKey> {
    let mut secret_key = [0; 32];
    rand::rngs::OsRng
        .try_fill_bytes(&mut secret_key)
        .map_err(exit::host_fault)?;
    // OpenSSL reads only the form without the public key.
    let pem = KeypairBytes {
        secret_key,
        public_key: None,
    }
    .to_pkcs8_pem(pkcs8::LineEnding::LF)?;
    files::create_private(out, pem.as_bytes())
        .with_context(|| format!("cannot make {}; a key is never replaced", out.display()))
        .map_err(exit::refused)?;
    Ok(SigningKey::from_bytes(&secret_key).verifying_key())
}

/// An award that is approved now.
pub fn new_award(
    track: String,
    hotkey: &Hotkey,
    submission: String,
    expires_days: Option<f64>,
) -> anyhow::Result<Award> {
    let is_valid = match submission.strip_prefix("sha256:") {
        Some(digest) => Digest::try_from(digest.to_owned()).is_ok(),
        None => submission.parse::<ModelRef>().is_ok(),
    };
    ensure!(
        is_valid,
        "--submission must be REPO@REVISION with 40 hex digits, or sha256: and 64"
    );
    ensure!(
        expires_days.is_none_or(|days| days > 0.0 && days <= MAX_DAYS),
        "--expires-days must be above 0 and at most {MAX_DAYS}"
    );
    let now = jiff::Timestamp::now().as_second();
    Ok(Award {
        approved_at: now,
        expires_at: expires_days.map(|days| now + (days * 86_400.0) as i64),
        hotkey: hotkey.as_str().into(),
        submission_id: submission,
        track_id: track,
    })
}

pub fn sign_into(path: &Path, award: &Award, key: &SigningKey) -> anyhow::Result<()> {
    append(path, award.clone().sign(key)?)
        .with_context(|| format!("cannot add to {}", path.display()))
}

pub fn read_approvals(path: &Path) -> anyhow::Result<ApprovalFile> {
    let read = || {
        anyhow::Ok(ApprovalFile::parse(&files::read_text(
            path,
            MAX_FILE_BYTES,
        )?)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
