//! The `audit` command: its flags, and the summary of a checked log.

use std::path::PathBuf;

use ed25519_dalek::VerifyingKey;
use reax_rules::audit::Tally;
use reqwest::Url;
use serde_json::json;

use super::output::print;
use super::signals::until_done;
use crate::config::parse_key;
use crate::validator::{Audited, audit_worker, check_revealed, parse_url};

#[derive(clap::Args)]
pub struct Args {
    /// The worker's address
    #[arg(long, value_parser = parse_url)]
    url: Url,
    /// The worker's public key [default: the one that it names itself]
    #[arg(long, value_name = "HEX", value_parser = parse_key)]
    key: Option<VerifyingKey>,
    /// Holds the bearer token
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Also check what `pool reveal` has written against the log's roots
    #[arg(long, value_name = "FILE")]
    revealed: Option<PathBuf>,
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let auditing = audit_worker(args.url, args.key, args.token_file.as_deref());
    let Audited { key, head, auditor } = until_done(auditing)?;
    let revealed = args
        .revealed
        .as_deref()
        .map(|path| check_revealed(path, &auditor))
        .transpose()?;
    let key = hex::encode(key);
    if auditor.tally.newer_logic > 0 {
        tracing::warn!("the log names a newer logic, whose decisions are not checked; upgrade");
    }
    if args.json {
        return print(
            json!({ "key": key, "log": head, "tally": auditor.tally, "revealed": revealed }),
        );
    }
    let Tally {
        decisions,
        draws,
        abandoned_draws,
        draws_on_known_blocks,
        rulebooks,
        corrections,
        slips,
        imported_events,
        older_logic,
        newer_logic,
    } = auditor.tally;
    print(format_args!(
        "The log of {key} holds: {} entries, ending in {}.\n\
         Decisions derived again: {decisions}. Corrections among them: {corrections}. Rulebooks: {rulebooks}. Imported events, taken on trust: {imported_events}.\n\
         Repairs after a wrong clock or block number: {slips}.\n\
         Draws: {draws}; abandoned: {abandoned_draws}; seeded by a block that was known beforehand: {draws_on_known_blocks}.\n\
         Records of another version of the logic, folded in but not derived again: {older_logic} older, {newer_logic} newer.\n\
         This checks order and arithmetic, not scores.",
        head.length,
        hex::encode(head.hash.0),
    ))?;
    revealed.map_or(Ok(()), |rows| {
        print(format_args!(
            "Revealed rows that a logged root proves: {rows}."
        ))
    })
}
