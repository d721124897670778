//! The `approve` command: makes the owner's key, and signs, lists, revokes and verifies award approvals.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use ed25519_dalek::{SigningKey, VerifyingKey};
use reax_common::text::{error_chain, sanitize};
use reax_rules::Hotkey;
use reax_rules::approval::{Award, OWNER_KEY};
use reqwest::Url;

use super::config_arg::ConfigArg;
use super::order::OrderFlags;
use super::output::{print, print_json};
use super::signals::{until_done, until_signal};
use crate::config::{FILE_NAME, parse_key};
use crate::exit;
use crate::owner::{
    Authorisation, ENTRY_HELP, ListedApproval, Standing, approve_clear_awards, check_at_api,
    check_in_folder, list_approvals, make_key, new_award, read_approvals, read_key, revocation,
    sign_into,
};
use crate::validator::{Client, parse_url};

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
    Sign(Box<Sign>),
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
        /// It is published
        #[arg(long, default_value = "by the owner's decision")]
        reason: String,
        #[command(flatten)]
        flags: OrderFlags,
        #[command(flatten)]
        config: ConfigArg,
    },
    /// Keep signing each award whose review shows no concern. Run it beside the worker
    Auto(Auto),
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
    /// Check the award against this worker's entries [default: a worker.toml beside --approvals, or here]
    #[arg(long, value_name = "FILE", conflicts_with = "url")]
    config: Option<PathBuf>,
    /// Check it against this worker's API
    #[arg(long, value_parser = parse_url)]
    url: Option<Url>,
    /// Holds that API's bearer token
    #[arg(long, value_name = "FILE", requires = "url")]
    token_file: Option<PathBuf>,
    /// Sign an award that no worker knows, such as one of another track
    #[arg(long, conflicts_with_all = ["config", "url"])]
    unchecked: bool,
}

#[derive(clap::Args)]
struct Auto {
    /// The approval key
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// Look once and exit
    #[arg(long)]
    once: bool,
    /// The time between two looks
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=3600))]
    every_s: u64,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    match args.command {
        Command::Keygen { out } => print(hex::encode(make_key(&out)?)),
        Command::Sign(args) => sign(*args),
        Command::Auto(args) => auto(args),
        Command::List { json, config } => match list_approvals(&config.open()?)? {
            listed if json => print_json(&listed),
            listed if listed.is_empty() => print("There is no approval."),
            listed => listed.iter().zip(1..).map(listed_line).try_for_each(print),
        },
        Command::Revoke {
            entry,
            reason,
            flags,
            config,
        } => {
            let mut context = config.open()?;
            let act = revocation(&context, &entry)?;
            flags.give(&mut context, act, &reason).map(drop)
        }
        Command::Verify { approvals, pubkey } => verify(&approvals, &pubkey),
        Command::Key(new) => print(Authorisation::sign(new.from, new.to, &read_key(&new.key)?)),
    }
}

impl Sign {
    fn worker_config(&self) -> Option<PathBuf> {
        let beside = self
            .approvals
            .iter()
            .map(|path| path.with_file_name(FILE_NAME));
        let found = beside.chain([FILE_NAME.into()]).find(|path| path.exists());
        self.config.clone().or(found)
    }

    /// Returns the award as it is to be signed.
    fn check(&self, award: Award, key: &SigningKey) -> anyhow::Result<Award> {
        if self.unchecked {
            Ok(award)
        } else if let Some(url) = &self.url {
            let client = Client::new(url.clone(), self.token_file.as_deref())?;
            until_done(check_at_api(&client, &award, &self.hotkey))?;
            Ok(award)
        } else if let Some(config) = self.worker_config() {
            let context = ConfigArg { config }.open()?;
            let read = &context.config.remote.approvals;
            if let Some(path) = &self.approvals
                && !is_same_file(path, read)
            {
                tracing::warn!(
                    "the worker reads {}, and not {}",
                    read.display(),
                    path.display()
                );
            }
            check_in_folder(&context, award, key)
        } else {
            tracing::warn!(
                "no worker's entries confirm this award; --config or --url would check it"
            );
            Ok(award)
        }
    }
}

/// Neither need exist yet.
fn is_same_file(one: &Path, other: &Path) -> bool {
    let real = |path: &Path| {
        path.canonicalize()
            .or_else(|_| std::path::absolute(path))
            .ok()
    };
    real(one) == real(other)
}

fn auto(args: Auto) -> anyhow::Result<()> {
    let key = read_key(&args.key)?;
    let mut told = Vec::new();
    let mut look = || {
        let outcome = approve_clear_awards(args.config.load()?, &key)?;
        for why in outcome.left.iter().filter(|why| !told.contains(*why)) {
            tracing::info!("{}", sanitize(why));
        }
        told = outcome.left;
        outcome.signed.iter().try_for_each(print_approved)
    };
    let watch = async {
        // Only the first failure is fatal, so that a wrong key or config shows at once.
        look()?;
        if args.once {
            return Ok(());
        }
        loop {
            tokio::time::sleep(Duration::from_secs(args.every_s)).await;
            if let Err(error) = look() {
                tracing::error!("cannot look for awards: {}", error_chain(&*error));
            }
        }
    };
    until_signal(watch).map(drop)
}

fn sign(args: Sign) -> anyhow::Result<()> {
    let award = new_award(
        args.track.clone(),
        &args.hotkey,
        args.submission.clone(),
        args.expires_days,
    )?;
    let key = read_key(&args.key)?;
    let award = args.check(award, &key)?;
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
            "{bad} of {} approvals are bad, by the key {pubkey}",
            results.len()
        ))),
    }
}

fn listed_line((listed, number): (&ListedApproval, usize)) -> String {
    let standing = match listed.standing {
        Standing::Valid => "valid",
        Standing::Held => "held",
        Standing::Revoked => "revoked",
        Standing::Expired => "expired",
        Standing::NoEntry => "no entry",
        Standing::Bad => "bad",
    };
    let uid = listed
        .uid
        .map(|uid| format!("UID {uid}"))
        .unwrap_or_default();
    let award = listed.award.as_ref().map(award_line);
    let award = award.unwrap_or(format!(
        "number {number} is malformed, or is not signed by remote.approval_key"
    ));
    format!("{standing:8}  {uid:7}  {award}")
}

fn award_line(award: &Award) -> String {
    sanitize(&format!(
        "{} {} {}",
        award.track_id, award.hotkey, award.submission_id
    ))
}
