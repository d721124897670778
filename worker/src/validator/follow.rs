//! A validator's side: fetch, verify, compare, and write what an unchanged validator reads.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use futures_util::future::join_all;
use reax_common::text::error_chain;
use serde_json::Value;

use super::memory::{AUDITS_FILE, Audits, replace_if_changed};
use super::source::{Offer, Source, Stamps};
use crate::config::APPROVALS_FILE;
use crate::exit;
use crate::publish::FILES;

pub(super) const STAMPS_FILE: &str = ".reax-follow.json";

pub struct Follower {
    pub(super) sources: Vec<Source>,
    pub(super) quorum: usize,
    pub(super) dir: PathBuf,
    pub(super) approvals: PathBuf,
    pub(super) max_age_s: i64,
    pub(super) stamps: Stamps,
    pub(super) warnings: Warnings,
}

/// What is failing now, and why.
#[derive(Default)]
pub(super) struct Warnings(BTreeMap<String, String>);

impl Warnings {
    /// Warns when something starts to fail or fails for a new reason, and logs when it works again.
    fn note<T>(&mut self, what: String, result: anyhow::Result<T>) -> Option<T> {
        match &result {
            Err(error) => {
                let why = error_chain(&**error);
                // An age that grows is no new reason.
                let reason = why.replace(char::is_numeric, "");
                if self.0.insert(what.clone(), reason.clone()) != Some(reason) {
                    tracing::warn!("{what}: {why}");
                }
            }
            Ok(_) if self.0.remove(&what).is_some() => tracing::info!("{what} is well again"),
            Ok(_) => {}
        }
        result.ok()
    }
}

impl Follower {
    /// Keeps the folder current. Without an `interval` it fetches once, and fails unless every file is
    /// current.
    pub async fn follow(mut self, interval: Option<Duration>) -> anyhow::Result<()> {
        loop {
            let is_current = self.round().await;
            let is_recorded = self.record_audits();
            match interval {
                Some(interval) => tokio::time::sleep(interval).await,
                None if is_current && is_recorded => return Ok(()),
                None => return Err(exit::refused(anyhow!("not every file is current"))),
            }
        }
    }

    /// Whether every file is current. One that is not stays as it was.
    async fn round(&mut self) -> bool {
        let mut is_current = true;
        let mut has_state = false;
        let mut lacks_files = vec![true; self.sources.len()];
        for name in FILES {
            let offers = self.offers(name, &mut lacks_files).await;
            // Each worker that failed has had its warning.
            let written = (offers.len() >= self.quorum).then(|| self.write(name, &offers));
            let written = written.and_then(|written| self.warnings.note(name.into(), written));
            is_current &= written.is_some();
            has_state |= written == Some(true) && name != APPROVALS_FILE;
        }
        for (source, _) in (self.sources.iter_mut().zip(lacks_files)).filter(|(_, lacks)| *lacks) {
            let copied = source.copy_rest_of_log().await;
            self.warnings
                .note(format!("the log of {}", source.client.name()), copied);
        }
        let found = (has_state || !is_current)
            .then_some(())
            .context("none is published at this address");
        self.warnings
            .note("the state files".into(), found)
            .is_some()
            && is_current
    }

    /// One for each worker whose answer has passed.
    async fn offers(&mut self, name: &'static str, lacks_files: &mut [bool]) -> Vec<Option<Offer>> {
        let sources = self.sources.iter_mut();
        let fetched =
            join_all(sources.map(|source| source.offer(name, &self.stamps, self.max_age_s))).await;
        let mut offers = Vec::new();
        for ((source, offer), lacks) in self.sources.iter().zip(fetched).zip(lacks_files) {
            *lacks &= matches!(offer, Ok(None));
            if let Ok(Some(offer)) = &offer {
                self.stamps.insert(source.slot(name), offer.file.stamp);
            }
            let what = format!("{name} of {}", source.client.name());
            offers.extend(self.warnings.note(what, offer));
        }
        offers
    }

    /// For `follow --check`, and for the next start. Gives whether that has worked.
    fn record_audits(&mut self) -> bool {
        let statuses =
            (self.sources.iter()).filter_map(|source| Some((source.name(), source.status()?)));
        let audits: Audits = statuses.collect();
        for status in audits.values() {
            let notice = status
                .notice
                .clone()
                .map_or(Ok(()), |notice| Err(anyhow!(notice)));
            self.warnings
                .note(format!("the audit of {}", status.worker), notice);
        }
        let text = serde_json::json!(audits).to_string();
        let written = replace_if_changed(&self.dir.join(AUDITS_FILE), text.as_bytes());
        self.warnings.note(AUDITS_FILE.into(), written).is_some()
    }

    /// Whether there is such a file. Of the workers that agree, the first gives it.
    fn write(&self, name: &str, offers: &[Option<Offer>]) -> anyhow::Result<bool> {
        // Approvals carry the owner's signatures, so a worker that has none gets no vote on them.
        let has_approvals = name == APPROVALS_FILE && offers.iter().any(Option::is_some);
        let offers: Vec<_> = offers
            .iter()
            .filter(|offer| offer.is_some() || !has_approvals)
            .collect();
        let quorum = self.quorum.min(offers.len());
        let claims: Vec<_> = offers
            .iter()
            .map(|offer| offer.as_ref().map(|offer| &offer.standings))
            .collect();
        let has_quorum = |claim: &Option<&Value>| {
            claims.iter().filter(|other| *other == claim).count() >= quorum
        };
        let Some(place) = claims.iter().position(has_quorum) else {
            bail!("fewer than {quorum} workers agree on it, so the last good one is kept");
        };
        ensure!(
            claims
                .iter()
                .all(|claim| !has_quorum(claim) || *claim == claims[place]),
            "two groups of workers disagree on it, so the last good one is kept"
        );
        let path = if name == APPROVALS_FILE {
            self.approvals.clone()
        } else {
            self.dir.join(name)
        };
        let Some(offer) = offers[place] else {
            // Approvals that no worker has ever sent are from somewhere else.
            let was_sent = self.stamps.keys().any(|slot| slot.ends_with(name));
            ensure!(
                !path.exists() || (name == APPROVALS_FILE && !was_sent),
                "it is no longer published, so the last good one is kept"
            );
            return Ok(false);
        };
        replace_if_changed(
            &self.dir.join(STAMPS_FILE),
            &serde_json::to_vec(&self.stamps)?,
        )?;
        replace_if_changed(&path, &offer.file.body).map(|()| true)
    }
}
