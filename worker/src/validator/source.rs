//! One worker that a validator follows: its files, checked against its key and its log.

use std::collections::BTreeMap;

use anyhow::ensure;
use ed25519_dalek::VerifyingKey;
use reax_common::text::error_chain;
use reax_rules::audit::LOGIC_VERSION;
use serde_json::Value;

use super::client::Client;
use super::log::Defect;
use super::memory::AuditStatus;
use super::mirror::Mirror;
use super::state_file::{Unfounded, check_file, require_fresh};
use super::verifier::Trust;
use crate::publish::{Signed, Stamp};

/// The newest stamp of each key and file, so that no restart lets an old file back in.
pub type Stamps = BTreeMap<String, Stamp>;

#[derive(Clone)]
pub struct Offer {
    pub file: Signed,
    /// What workers must agree on.
    pub standings: Value,
}

pub struct Source {
    pub client: Client,
    trust: Trust,
    mirror: Option<Mirror>,
    /// The files that have passed.
    held: BTreeMap<&'static str, Offer>,
    /// By what has failed the audit: a file, or the log.
    failures: BTreeMap<String, String>,
}

const LOG: &str = "the log";

impl Source {
    pub fn new(
        client: Client,
        trust: Trust,
        mirror: Option<Mirror>,
        failures: BTreeMap<String, String>,
    ) -> Self {
        Self {
            client,
            trust,
            mirror,
            held: BTreeMap::new(),
            failures,
        }
    }

    /// The key that the validator has given.
    pub fn name(&self) -> String {
        hex::encode(self.trust.worker_key)
    }

    /// The name of a file's stamp.
    pub fn slot(&self, name: &str) -> String {
        format!("{}/{name}", hex::encode(self.key()))
    }

    fn key(&self) -> VerifyingKey {
        let mirror = self.mirror.as_ref();
        mirror.map_or(self.trust.worker_key, |mirror| mirror.verifier().key)
    }

    /// `None` if it is not audited.
    pub fn status(&self) -> Option<AuditStatus> {
        let verifier = self.mirror.as_ref()?.verifier();
        verifier.auditor.as_ref().map(|auditor| AuditStatus {
            worker: self.client.name(),
            head: verifier.head,
            other_keys: verifier.other_keys.clone(),
            logic: LOGIC_VERSION,
            failures: self.failures.clone(),
            older_records: auditor.counts.older_logic,
            is_behind: verifier.is_behind(),
            notice: verifier.notice(),
        })
    }

    /// `None` if the worker publishes no such file.
    pub async fn offer(
        &mut self,
        name: &'static str,
        stamps: &Stamps,
        max_age_s: i64,
    ) -> anyhow::Result<Option<Offer>> {
        let held = self.held.get(name).cloned();
        let fetched = self.client.file(name, held.as_ref().map(|held| &held.file));
        let Some(file) = fetched.await? else {
            // A file that has passed before and is gone now goes stale.
            self.failures.remove(name);
            return Ok(None);
        };
        let standings = match held
            .filter(|held| held.file.etag() == file.etag() && held.file.body == file.body)
        {
            Some(held) => Ok(held.standings),
            None => self.check(name, &file).await,
        };
        let standings = self.note(name, standings)?;
        let seen = stamps.get(&self.slot(name));
        ensure!(
            !seen.is_some_and(|seen| file.stamp.rolls_back(seen)),
            "it is older than one already seen: a rollback"
        );
        require_fresh(file.stamp.saved_at, max_age_s)?;
        let offer = Offer { file, standings };
        self.held.insert(name, offer.clone());
        Ok(Some(offer))
    }

    /// For a worker that has no file to name the end of its log.
    pub async fn copy_rest_of_log(&mut self) -> anyhow::Result<()> {
        let Some(mirror) = &mut self.mirror else {
            return Ok(());
        };
        let extended = mirror.extend(&self.client, u64::MAX).await;
        self.note(LOG, extended)
    }

    async fn check(&mut self, name: &str, file: &Signed) -> anyhow::Result<Value> {
        let Some(mirror) = &mut self.mirror else {
            ensure!(
                file.is_signed_by(&self.trust.worker_key, name),
                Unfounded::unsigned()
            );
            return check_file(name, file, None);
        };
        let end = file.stamp.log;
        let mut extended = mirror.extend(&self.client, end.length).await;
        let is_signed = |mirror: &Mirror| file.is_signed_by(&mirror.verifier().key, name);
        if !is_signed(mirror) && mirror.follow_new_authority(&self.client, end).await? {
            self.held.clear();
            extended = Ok(());
        }
        extended?;
        ensure!(is_signed(mirror), Unfounded::unsigned());
        check_file(name, file, Some(mirror.verifier()))
    }

    /// An outage neither fails the audit nor ends its failure.
    fn note<T>(&mut self, what: &'static str, result: anyhow::Result<T>) -> anyhow::Result<T> {
        match &result {
            Ok(_) => self
                .failures
                .retain(|failed, _| failed != what && failed != LOG),
            Err(error) if error.is::<Defect>() || error.is::<Unfounded>() => {
                self.failures.insert(what.into(), error_chain(&**error));
            }
            Err(_) => {}
        }
        result
    }
}
