//! The `audit` command: its flags, and the order of its checks.

use std::path::PathBuf;

use ed25519_dalek::VerifyingKey;
use jiff::Timestamp;
use reax_rules::model::SandboxKind;
use reqwest::Url;

use super::audit_report::{DisclosureReport, Report};
use super::output::print;
use super::signals::until_done;
use super::trust::TrustFlags;
use crate::chain::{BlockHash, ChainSettings, Endpoint};
use crate::config::parse_key;
use crate::miner::{DeviceChoice, LocalRun};
use crate::validator::{
    Audited, Claims, Rerun, audit_worker, check_chain, check_disclosure, check_revealed, parse_url,
    read_disclosure,
};

#[derive(clap::Args)]
pub struct Args {
    /// The worker's address
    #[arg(long, value_parser = parse_url)]
    url: Url,
    /// The worker's public key [default: the one that it names itself]
    #[arg(long, value_name = "HEX", value_parser = parse_key)]
    key: Option<VerifyingKey>,
    #[command(flatten)]
    trust: TrustFlags,
    /// Holds the bearer token
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Also check what `pool reveal` has written against the log's roots
    #[arg(long, value_name = "FILE")]
    revealed: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    chain: ChainFlags,
    #[command(flatten)]
    disclosure: DisclosureFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The chain")]
struct ChainFlags {
    /// Also check commitments and block hashes against this archive node
    #[arg(long, value_name = "URL", value_parser = |text: &str| Endpoint::try_from(text.to_owned()))]
    chain: Option<Endpoint>,
    /// Only for the records from this time on, such as 2027-01-04T00:00Z
    #[arg(long, value_name = "TIME", requires = "chain")]
    since: Option<Timestamp>,
    /// [default: 92]
    #[arg(long, requires = "chain")]
    netuid: Option<u16>,
    /// [default: Finney's]
    #[arg(long, value_name = "HASH", requires = "chain", value_parser = |text: &str| BlockHash::try_from(text.to_owned()))]
    genesis_hash: Option<BlockHash>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "A disclosure")]
struct DisclosureFlags {
    /// Also check what `disclose` has written, and compute the entry's scores again
    #[arg(long, value_name = "FILE")]
    disclosure: Option<PathBuf>,
    /// Have the models answer its opened items on this machine
    #[arg(long, requires = "disclosure")]
    rerun: bool,
    /// Look for the models in DIR/OWNER/NAME/REVISION before the Hub
    #[arg(long, value_name = "DIR", requires = "rerun")]
    models: Option<PathBuf>,
    /// How far a probability may be from the worker's
    #[arg(long, default_value_t = 0.05, value_parser = parse_tolerance, requires = "rerun")]
    tolerance: f64,
    #[arg(long, value_enum, default_value_t, requires = "rerun")]
    sandbox: SandboxKind,
    #[arg(long, value_enum, default_value_t, requires = "rerun")]
    device: DeviceChoice,
    /// A runner image that the Docker engine has [default: built from the local runner]
    #[arg(long, requires = "rerun")]
    image: Option<String>,
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|share| (0.0..1.0).contains(share));
    share.ok_or("it must be at least 0, and under 1")
}

impl ChainFlags {
    fn settings(&self) -> Option<ChainSettings> {
        let usual = ChainSettings::default();
        Some(ChainSettings {
            endpoints: vec![self.chain.clone()?],
            netuid: self.netuid.unwrap_or(usual.netuid),
            genesis_hash: self
                .genesis_hash
                .clone()
                .unwrap_or(usual.genesis_hash.clone()),
            ..usual
        })
    }
}

impl DisclosureFlags {
    fn rerun(self) -> Option<Rerun> {
        self.rerun.then_some(Rerun {
            run: LocalRun {
                device: self.device,
                sandbox: Some(self.sandbox),
                image: self.image,
            },
            models: self.models,
            tolerance: self.tolerance,
        })
    }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let as_json = args.json;
    let report = until_done(check(args))?;
    match as_json {
        true => print(serde_json::json!(report)),
        false => print(report.lines().join("\n")),
    }
}

async fn check(args: Args) -> anyhow::Result<Report> {
    let disclosure = args.disclosure.disclosure.as_deref();
    let disclosure = disclosure.map(read_disclosure).transpose()?;
    let chain = args.chain.settings();
    let mut claims = Claims::default();
    let keep_claims = |entry| {
        if chain.is_some() {
            claims.follow(entry)
        }
    };
    let TrustFlags {
        approval_key,
        max_ahead_s,
    } = args.trust;
    let token_file = args.token_file.as_deref();
    let Audited { key, head, auditor } = audit_worker(
        args.url,
        args.key,
        approval_key,
        max_ahead_s,
        token_file,
        keep_claims,
    )
    .await?;
    let revealed = args.revealed.as_deref();
    let mut report = Report {
        key: hex::encode(key),
        log: head,
        tally: auditor.tally(Timestamp::now()),
        revealed: revealed
            .map(|path| check_revealed(path, &auditor))
            .transpose()?,
        chain: None,
        disclosure: None,
    };
    if let Some(settings) = &chain {
        let since = args.chain.since.unwrap_or(Timestamp::MIN);
        report.chain = Some(check_chain(settings, claims, &auditor, since).await?);
    }
    if let Some(disclosure) = &disclosure {
        let findings = check_disclosure(disclosure, &auditor)?;
        let reran = match args.disclosure.rerun() {
            Some(rerun) => Some(rerun.of(&findings).await?),
            None => None,
        };
        report.disclosure = Some(DisclosureReport::new(findings, reran));
    }
    Ok(report)
}
