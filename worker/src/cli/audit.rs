//! `audit`: checks a worker's public log from its first entry to its last.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use ed25519_dalek::{SigningKey, VerifyingKey};
use reax_rules::audit::{Auditor, Tally};
use reqwest::Url;
use sealed_pools::{MAX_LINE_BYTES, tree};
use serde_json::json;

use super::pool::Revealed;
use super::print;
use super::signals::until_done;
use crate::common::files;
use crate::config::FILES;
use crate::exit;
use crate::store::Head;
use crate::validator::{Client, Defect, Verified, log, parse_key, parse_url};

const MAX_STATE_BYTES: usize = 1 << 20;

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
    let unknown = SigningKey::from_bytes(&[0; 32]).verifying_key();
    let mut client = Client::new(
        args.url.clone(),
        args.key.unwrap_or(unknown),
        args.token_file.as_deref(),
    )?;
    let audited = until_done(async {
        if args.key.is_none() {
            client.key = own_key(&client).await.map_err(exit::bad_input)?;
            tracing::warn!(
                "trusting the key that the worker names; pass --key to be sure whose log it is"
            );
        }
        audit(&client).await
    });
    let (auditor, head) = audited?;
    let revealed = args
        .revealed
        .as_deref()
        .map(|path| check_revealed(path, &auditor))
        .transpose()?;
    let key = hex::encode(client.key);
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
        imported_events,
    } = auditor.tally;
    print(format_args!(
        "The log of {key} holds: {} entries, ending in {}.\n\
         Decisions derived again: {decisions}. Corrections among them: {corrections}. Rulebooks: {rulebooks}. Imported events, taken on trust: {imported_events}.\n\
         Draws: {draws}; abandoned: {abandoned_draws}; seeded by a block that was known beforehand: {draws_on_known_blocks}.\n\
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

async fn own_key(client: &Client) -> anyhow::Result<VerifyingKey> {
    let state: serde_json::Value =
        serde_json::from_slice(&client.body("v1/state", MAX_STATE_BYTES).await?)?;
    parse_key(state["public_key"].as_str().unwrap_or_default()).map_err(anyhow::Error::msg)
}

/// The state files are read first: the log must lead to the head that validators are given.
async fn audit(client: &Client) -> anyhow::Result<(Auditor, Head)> {
    client.body("healthz", MAX_STATE_BYTES).await?;
    let mut promised = Vec::new();
    for name in FILES {
        let signed = client
            .signed(name, None)
            .await
            .context(name)
            .map_err(exit::refused)?;
        promised.extend(signed.map(|it| it.stamp.log));
    }
    let mut auditor = Auditor::default();
    promised.retain(|it| *it != Head::default());
    let head = log::fetch(
        client,
        Head::default(),
        |Verified { entry, head, .. }| {
            promised.retain(|it| *it != head);
            Ok(auditor
                .check(entry.at, &entry.record)
                .map_err(|why| Defect {
                    number: entry.number,
                    why,
                })?)
        },
    );
    let head = head.await.map_err(|it| {
        if it.is::<Defect>() {
            exit::refused(it)
        } else {
            it
        }
    })?;
    match promised.first() {
        Some(it) => Err(exit::refused(anyhow!(
            "the state files name an entry {} that this log lacks",
            it.length
        ))),
        None => Ok((auditor, head)),
    }
}

fn check_revealed(path: &Path, auditor: &Auditor) -> anyhow::Result<usize> {
    let mut rows = 0;
    // A row is quoted, which at most doubles it.
    files::read_lines(path, 3 * MAX_LINE_BYTES, |line| {
        let it: Revealed = serde_json::from_str(line.text)?;
        let proof: Vec<_> = it.proof.iter().map(|hash| hash.0).collect();
        if tree::root_of(tree::leaf(&it.salt.0, &it.row), &proof) != it.root.0
            || !auditor.pools.contains_key(&it.root.0)
        {
            return Err(exit::refused(anyhow!("no root in the log proves this row")));
        }
        rows += 1;
        Ok(())
    })?;
    Ok(rows)
}
