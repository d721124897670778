//! `approve`: the owner's key, and the signed approvals that validators pay by.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use ed25519_dalek::SigningKey;
use ed25519_dalek::pkcs8::{DecodePrivateKey, EncodePrivateKey, KeypairBytes};
use hex::FromHex;
use rand::TryRngCore;
use reax_rules::approval::{ApprovalFile, Award, MAX_FILE_BYTES, OWNER_KEY};
use reax_rules::engine::Digest;
use reax_rules::{Hotkey, ModelRef};

use super::print;
use crate::common::files;
use crate::common::text::sanitize;
use crate::exit;
use crate::validator::parse_key;

const MAX_KEY_BYTES: usize = 16 << 10;
const MAX_DAYS: f64 = 36_500.0;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a signing key, and print its public key
    Keygen {
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Approve one entry's award
    Sign(Sign),
    /// Check every signature in a file; expiry is not tested
    Verify {
        #[arg(long, value_name = "FILE")]
        approvals: PathBuf,
        #[arg(long, value_name = "HEX", env = "REAX_AWARD_APPROVAL_PUBKEY", default_value = OWNER_KEY)]
        pubkey: String,
    },
}

#[derive(clap::Args)]
struct Sign {
    /// A PKCS#8 PEM key, which may be encrypted, or a seed of 64 hex digits
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// Such as generalist or dm-all
    #[arg(long)]
    track: String,
    #[arg(long, value_parser = |text: &str| Hotkey::try_from(text.to_owned()))]
    hotkey: Hotkey,
    /// REPO@REVISION, or sha256:DIGEST for an engine
    #[arg(long)]
    submission: String,
    #[arg(long, value_name = "DAYS")]
    expires_days: Option<f64>,
    /// Add the approval to this file, instead of printing it
    #[arg(long, value_name = "FILE")]
    approvals: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    match args.command {
        Command::Keygen { out } => keygen(&out),
        Command::Sign(args) => sign(args),
        Command::Verify { approvals, pubkey } => verify(&approvals, &pubkey),
    }
}

fn keygen(out: &Path) -> anyhow::Result<()> {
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
    print(hex::encode(
        SigningKey::from_bytes(&secret_key).verifying_key(),
    ))
}

fn sign(args: Sign) -> anyhow::Result<()> {
    let Sign {
        key,
        track,
        hotkey,
        submission,
        expires_days,
        approvals,
    } = args;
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
    let key = read_key(&key)?;
    let now = jiff::Timestamp::now().as_second();
    let award = Award {
        approved_at: now,
        expires_at: expires_days.map(|days| now + (days * 86_400.0) as i64),
        hotkey: hotkey.as_str().into(),
        submission_id: submission,
        track_id: track,
    };
    match approvals {
        Some(path) => sign_into(&path, award, &key),
        None => print(format_args!("{:#}", award.sign(&key)?)),
    }
}

pub fn sign_into(path: &Path, award: Award, key: &SigningKey) -> anyhow::Result<()> {
    let (line, entry) = (award_line(&award), award.sign(key)?);
    append(path, entry).with_context(|| format!("cannot add to {}", path.display()))?;
    print(format_args!("approved {line}"))
}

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

/// A reader sees the old file or the new one, and two signers take turns.
fn append(path: &Path, entry: serde_json::Value) -> anyhow::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let dir = path.parent().context("it is not a file")?;
    let lock = File::open(dir)?;
    lock.lock()?;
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

fn verify(path: &Path, pubkey: &str) -> anyhow::Result<()> {
    let key = parse_key(pubkey).map_err(|defect| anyhow!("--pubkey: {defect}"))?;
    let read = || {
        anyhow::Ok(ApprovalFile::parse(&files::read_text(
            path,
            MAX_FILE_BYTES,
        )?)?)
    };
    let results = read()
        .with_context(|| format!("cannot read {}", path.display()))?
        .verify(&key);
    for (result, number) in results.iter().zip(1..) {
        match result {
            Ok(award) => print(format_args!("OK  {}", award_line(award)))?,
            Err(why) => print(format_args!(
                "BAD entry {number}: {}",
                sanitize(&why.to_string())
            ))?,
        }
    }
    match results.iter().filter(|result| result.is_err()).count() {
        0 => Ok(()),
        bad => Err(exit::refused(anyhow!(
            "{bad} of {} approvals are bad",
            results.len()
        ))),
    }
}

fn award_line(award: &Award) -> String {
    sanitize(&format!(
        "{} {} {}",
        award.track_id, award.hotkey, award.submission_id
    ))
}
