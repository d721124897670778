//! The `approve` command: makes the owner's key, and signs, lists, revokes and verifies award approvals.

use std::path::{Path, PathBuf};

use anyhow::anyhow;
use ed25519_dalek::VerifyingKey;
use reax_common::text::sanitize;
use reax_rules::Hotkey;
use reax_rules::approval::{Award, OWNER_KEY};

use super::config_arg::ConfigArg;
use super::output::{print, print_json};
use crate::config::parse_key;
use crate::exit;
use crate::owner::{
    Authorisation, ENTRY_HELP, ListedApproval, Standing, list_approvals, make_key, new_award,
    read_approvals, read_key, revoke_approval, sign_into,
};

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
    /// List a worker's approvals, and whether each counts
    List {
        /// Print the list as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        config: ConfigArg,
    },
    /// End an entry's approval, for followers too. It needs no key
    Revoke {
        #[arg(help = ENTRY_HELP)]
        entry: String,
        #[command(flatten)]
        config: ConfigArg,
    },
    /// Check every signature in a file; expiry is not tested
    Verify {
        #[arg(long, value_name = "FILE")]
        approvals: PathBuf,
        #[arg(long, value_name = "HEX", env = "REAX_AWARD_APPROVAL_PUBKEY", default_value = OWNER_KEY)]
        pubkey: String,
    },
    /// Authorise a worker's new signing key, after the old one was stolen
    Key(Box<NewKey>),
}

#[derive(clap::Args)]
struct NewKey {
    /// The approval key
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// The worker's present public key
    #[arg(long, value_name = "HEX", value_parser = parse_key)]
    from: VerifyingKey,
    /// Its next one
    #[arg(long, value_name = "HEX", value_parser = parse_key)]
    to: VerifyingKey,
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
        Command::Keygen { out } => print(hex::encode(make_key(&out)?)),
        Command::Sign(args) => sign(args),
        Command::List { json, config } => match list_approvals(&config.open()?)? {
            listed if json => print_json(&listed),
            listed if listed.is_empty() => print("There is no approval."),
            listed => listed.iter().map(listed_line).try_for_each(print),
        },
        Command::Revoke { entry, config } => {
            let award = revoke_approval(&config.open()?, &entry)?;
            print(format_args!("revoked {}", award_line(&award)))
        }
        Command::Verify { approvals, pubkey } => verify(&approvals, &pubkey),
        Command::Key(new) => print(Authorisation::sign(new.from, new.to, &read_key(&new.key)?)),
    }
}

fn sign(args: Sign) -> anyhow::Result<()> {
    let award = new_award(args.track, &args.hotkey, args.submission, args.expires_days)?;
    let key = read_key(&args.key)?;
    match args.approvals {
        Some(path) => {
            sign_into(&path, &award, &key)?;
            print_approved(&award)
        }
        None => print_json(&award.sign(&key)?),
    }
}

pub fn print_approved(award: &Award) -> anyhow::Result<()> {
    print(format_args!("approved {}", award_line(award)))
}

fn verify(path: &Path, pubkey: &str) -> anyhow::Result<()> {
    let key = parse_key(pubkey).map_err(|defect| anyhow!("--pubkey: {defect}"))?;
    let results = read_approvals(path)?.verify(&key);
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

fn listed_line(listed: &ListedApproval) -> String {
    let standing = match listed.standing {
        Standing::Valid => "valid",
        Standing::Held => "held",
        Standing::Expired => "expired",
        Standing::NoEntry => "no entry",
        Standing::Bad => "bad",
    };
    let uid = listed
        .uid
        .map(|uid| format!("UID {uid}"))
        .unwrap_or_default();
    let award = listed.award.as_ref().map(award_line);
    let award = award.unwrap_or("`approve verify` says why".into());
    format!("{standing:8}  {uid:7}  {award}")
}

fn award_line(award: &Award) -> String {
    sanitize(&format!(
        "{} {} {}",
        award.track_id, award.hotkey, award.submission_id
    ))
}
