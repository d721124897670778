//! Checks a worker's public log from its first entry to its last, and its state files against it.

use std::path::Path;

use anyhow::Context;
use ed25519_dalek::VerifyingKey;
use reax_rules::audit::{Auditor, Record};
use reax_store::{Head, LogEntry};
use reqwest::Url;

use super::client::Client;
use super::log::{Defect, fetch_log};
use super::state_file::{Unfounded, check_file};
use super::verifier::{Trust, Verifier};
use crate::config::parse_key;
use crate::exit;
use crate::publish::{FILES, Signed};

const MAX_STATE_BYTES: usize = 1 << 20;

pub struct Audited {
    /// The worker's present one.
    pub key: VerifyingKey,
    pub head: Head,
    pub auditor: Auditor,
}

/// Without `key`, the one that the worker names is trusted. `visit` is shown each entry that has passed.
pub async fn audit_worker(
    url: Url,
    key: Option<VerifyingKey>,
    approval_key: VerifyingKey,
    max_ahead_s: i64,
    token_file: Option<&Path>,
    mut visit: impl FnMut(LogEntry<Record>),
) -> anyhow::Result<Audited> {
    let client = Client::new(url, token_file)?;
    client.body("healthz", MAX_STATE_BYTES).await?;
    let worker_key = match key {
        Some(key) => key,
        None => own_key(&client).await.map_err(exit::bad_input)?,
    };
    let trust = Trust {
        worker_key,
        approval_key,
        max_ahead_s,
    };
    let mut verifier = Verifier::new(trust, true, 0);
    // The files are read first, so the log must lead to the head that each is signed with.
    for (name, file) in published_files(&client).await? {
        read_up_to(&client, &mut verifier, file.stamp.log.length, &mut visit).await?;
        let checked = match file.is_signed_by(&verifier.key, name) {
            true => check_file(name, &file, Some(&verifier)),
            false => Err(Unfounded::unsigned().into()),
        };
        checked.context(name).map_err(exit::refused)?;
    }
    read_up_to(&client, &mut verifier, u64::MAX, &mut visit).await?;
    verifier.require_past().map_err(exit::refused)?;
    if let Some(notice) = verifier.notice() {
        tracing::warn!("{notice}");
    }
    Ok(Audited {
        key: verifier.key,
        head: verifier.head,
        auditor: verifier.auditor.unwrap_or_default(),
    })
}

async fn own_key(client: &Client) -> anyhow::Result<VerifyingKey> {
    let state: serde_json::Value =
        serde_json::from_slice(&client.body("v1/state", MAX_STATE_BYTES).await?)?;
    tracing::warn!("trusting the key that the worker names; pass --key to be sure whose log it is");
    parse_key(state["public_key"].as_str().unwrap_or_default()).map_err(anyhow::Error::msg)
}

async fn published_files(client: &Client) -> anyhow::Result<Vec<(&'static str, Signed)>> {
    let mut files = Vec::new();
    for name in FILES {
        let file = client.file(name, None).await.context(name);
        files.extend(file.map_err(exit::refused)?.map(|file| (name, file)));
    }
    files.sort_by_key(|(_, file)| file.stamp.log.length);
    Ok(files)
}

async fn read_up_to(
    client: &Client,
    verifier: &mut Verifier,
    length: u64,
    visit: &mut impl FnMut(LogEntry<Record>),
) -> anyhow::Result<()> {
    let fetching = fetch_log(client, verifier.head.length..length, |line| {
        verifier.take(line)?.map(&mut *visit);
        Ok(())
    });
    let read = fetching.await.and_then(|()| Ok(verifier.require_proven()?));
    read.map_err(|error| match error.is::<Defect>() {
        true => exit::refused(error),
        false => error,
    })
}
