//! The `follow` command: keeps a validator's state folder current.

use std::path::PathBuf;
use std::time::Duration;

use ed25519_dalek::VerifyingKey;
use reqwest::Url;

use super::output::print;
use super::signals::until_signal;
use super::trust::TrustFlags;
use crate::config::{APPROVALS_FILE, parse_key};
use crate::exit;
use crate::validator::{FollowOptions, Follower, check_folder, parse_url};

/// Validators reject a file that is older than 26 hours.
const LONGEST_AGE_S: i64 = 24 * 3600;

#[derive(clap::Args)]
pub struct Args {
    /// A worker's address. Repeat it, each with its --key
    #[arg(long, value_parser = parse_url, required_unless_present = "check")]
    url: Vec<Url>,
    /// That worker's public key
    #[arg(long, value_name = "HEX", value_parser = parse_key, required_unless_present = "check")]
    key: Vec<VerifyingKey>,
    /// The folder that the validator reads
    #[arg(long, value_name = "DIR", env = "REAX_COMPETITIONS_STATE_DIR")]
    state_dir: PathBuf,
    /// Where the approvals go [default: approvals.json in the state folder]
    #[arg(long, value_name = "FILE", env = "REAX_AWARD_APPROVALS")]
    approvals: Option<PathBuf>,
    #[command(flatten)]
    trust: TrustFlags,
    /// Holds the bearer token. With several workers give one for each; an empty file means none
    #[arg(long, value_name = "FILE")]
    token_file: Vec<PathBuf>,
    /// The copy of the first worker's public log [default: a hidden file in the state folder]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Install any file that the worker has signed, and keep a log only with --log
    #[arg(long)]
    no_audit: bool,
    /// How many workers must agree on holders and places [default: over half]
    #[arg(long)]
    quorum: Option<usize>,
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=3600))]
    interval_s: u64,
    /// A file that was saved longer ago is stale
    #[arg(long, default_value_t = 3600, value_parser = clap::value_parser!(i64).range(1..=LONGEST_AGE_S))]
    max_age_s: i64,
    /// Fetch once, and exit 1 unless every file is current
    #[arg(long)]
    once: bool,
    /// Fetch nothing, and exit 1 if a state file is stale, the approvals are missing or the audit has failed or is too old for the worker
    #[arg(long, conflicts_with = "once")]
    check: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let approvals = (args.approvals).unwrap_or_else(|| args.state_dir.join(APPROVALS_FILE));
    if args.check {
        let lines = check_folder(&args.state_dir, &approvals, args.max_age_s);
        return lines.map_err(exit::refused)?.iter().try_for_each(print);
    }
    let follower = Follower::new(FollowOptions {
        urls: args.url,
        keys: args.key,
        token_files: args.token_file,
        quorum: args.quorum,
        state_dir: args.state_dir,
        approvals,
        approval_key: args.trust.approval_key,
        max_ahead_s: args.trust.max_ahead_s,
        audits: !args.no_audit,
        log: args.log,
        max_age_s: args.max_age_s,
    })?;
    let interval = (!args.once).then(|| Duration::from_secs(args.interval_s));
    until_signal(follower.follow(interval)).map(drop)
}
