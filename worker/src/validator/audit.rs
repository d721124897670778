//! Checks a worker's public log from its first entry to its last.

use std::path::Path;

use anyhow::{Context, anyhow};
use ed25519_dalek::{SigningKey, VerifyingKey};
use reax_common::TextLines;
use reax_rules::audit::Auditor;
use reax_store::{Head, Verified};
use reqwest::Url;
use sealed_pools::{MAX_LINE_BYTES, tree};

use super::client::Client;
use super::log::{Defect, fetch_log};
use crate::config::parse_key;
use crate::exit;
use crate::pools::Revealed;
use crate::publish::FILES;

const MAX_STATE_BYTES: usize = 1 << 20;

pub struct Audited {
    pub key: VerifyingKey,
    pub head: Head,
    pub auditor: Auditor,
}

/// Without `key`, the one that the worker names is trusted.
pub async fn audit_worker(
    url: Url,
    key: Option<VerifyingKey>,
    token_file: Option<&Path>,
) -> anyhow::Result<Audited> {
    let unknown = SigningKey::from_bytes(&[0; 32]).verifying_key();
    let mut client = Client::new(url, key.unwrap_or(unknown), token_file)?;
    if key.is_none() {
        client.key = own_key(&client).await.map_err(exit::bad_input)?;
        tracing::warn!(
            "trusting the key that the worker names; pass --key to be sure whose log it is"
        );
    }
    let (auditor, head) = audit(&client).await?;
    Ok(Audited {
        key: client.key,
        head,
        auditor,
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
        promised.extend(signed.map(|file| file.stamp.log));
    }
    let mut auditor = Auditor::default();
    promised.retain(|named| *named != Head::default());
    let head = fetch_log(
        client,
        Head::default(),
        |Verified { entry, head, .. }| {
            promised.retain(|named| *named != head);
            Ok(auditor
                .check(entry.at, &entry.record)
                .map_err(|why| Defect {
                    number: entry.number,
                    why: why.to_string(),
                })?)
        },
    );
    let head = head.await.map_err(|error| {
        if error.is::<Defect>() {
            exit::refused(error)
        } else {
            error
        }
    })?;
    match promised.first() {
        Some(missing) => Err(exit::refused(anyhow!(
            "the state files name an entry {} that this log lacks",
            missing.length
        ))),
        None => Ok((auditor, head)),
    }
}

/// Checks each row that `pool reveal` wrote against the log's roots, and gives their number.
pub fn check_revealed(path: &Path, auditor: &Auditor) -> anyhow::Result<usize> {
    // A row is quoted, which at most doubles it.
    let mut lines = TextLines::open(path, 3 * MAX_LINE_BYTES)?;
    let mut rows = 0;
    while let Some(line) = lines.next_line()? {
        check_row(&line.text, auditor).context(line.place)?;
        rows += 1;
    }
    Ok(rows)
}

fn check_row(text: &str, auditor: &Auditor) -> anyhow::Result<()> {
    let Revealed {
        row,
        salt,
        proof,
        root,
    } = serde_json::from_str(text)?;
    let proof: Vec<_> = proof.iter().map(|hash| hash.0).collect();
    if tree::root_of(tree::leaf(&salt.0, &row), &proof) != root.0
        || !auditor.pools.contains_key(&root.0)
    {
        return Err(exit::refused(anyhow!("no root in the log proves this row")));
    }
    Ok(())
}
