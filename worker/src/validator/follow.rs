//! A validator's side: fetch, verify, compare, and write what an unchanged validator reads.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use futures_util::future::join_all;
use jiff::Timestamp;
use reax_common::files;
use reax_common::text::error_chain;
use reax_rules::approval::ApprovalFile;
use reax_rules::upstream::{
    ENGINES_FILE, EngineTrack, MAX_FILE_BYTES, MODELS_FILE, ModelTrack, StateFile, VERSION,
};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::client::Client;
use super::log::Mirror;
use crate::config::APPROVALS_FILE;
use crate::exit;
use crate::publish::{FILES, MAX_AHEAD_S, Signed, Stamp};

/// The newest stamp of each key and file, so that no restart lets an old file back in.
const MEMORY_FILE: &str = ".reax-follow.json";
const MAX_MEMORY_BYTES: usize = 1 << 20;

pub struct Follower {
    pub workers: Vec<Client>,
    pub quorum: usize,
    pub dir: PathBuf,
    pub approvals: PathBuf,
    pub max_age_s: i64,
}

/// What is kept from one round to the next.
#[derive(Default)]
struct Memory {
    stamps: BTreeMap<String, Stamp>,
    held: BTreeMap<String, Signed>,
    failing: BTreeSet<String>,
}

impl Memory {
    /// Warns when something starts to fail, and logs when it works again.
    fn note<T>(&mut self, what: String, result: anyhow::Result<T>) -> Option<T> {
        match &result {
            Err(error) if self.failing.insert(what.clone()) => {
                tracing::warn!("{what}: {}", error_chain(&**error))
            }
            Ok(_) if self.failing.remove(&what) => tracing::info!("{what} is well again"),
            _ => {}
        }
        result.ok()
    }
}

impl Follower {
    /// Keeps the folder current, and a copy of the first worker's log if `log` names a file. Without an
    /// `interval` it fetches once, and fails unless every file is current.
    pub async fn follow(
        &self,
        log: Option<&Path>,
        interval: Option<Duration>,
    ) -> anyhow::Result<()> {
        let mut memory = self.load_memory()?;
        let first = self.workers.first().context("no worker is named")?;
        let mut mirror = log.map(|path| Mirror::open(path, &first.key)).transpose()?;
        loop {
            let mut is_current = self.round(&mut memory).await;
            // After the files, so that the copy reaches every entry that they name.
            if let Some(mirror) = &mut mirror {
                let updated = mirror.update(first).await;
                is_current &= memory.note("the copy of the log".into(), updated).is_some();
            }
            match interval {
                Some(interval) => tokio::time::sleep(interval).await,
                None if is_current => return Ok(()),
                None => return Err(exit::refused(anyhow!("not every file is current"))),
            }
        }
    }

    fn load_memory(&self) -> anyhow::Result<Memory> {
        let path = self.dir.join(MEMORY_FILE);
        let stamps = match files::read_text(&path, MAX_MEMORY_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(BTreeMap::new()),
            text => text
                .map_err(anyhow::Error::from)
                .and_then(|text| Ok(serde_json::from_str(&text)?)),
        };
        Ok(Memory {
            stamps: stamps.with_context(|| format!("cannot read {}", path.display()))?,
            ..Memory::default()
        })
    }

    /// Whether every file is current. One that is not stays as it was.
    async fn round(&self, memory: &mut Memory) -> bool {
        let mut is_current = true;
        let mut has_state = false;
        for name in FILES {
            let slot = |worker: &Client| format!("{}/{name}", hex::encode(worker.key));
            let fetches = self
                .workers
                .iter()
                .map(|worker| worker.signed(name, memory.held.get(&slot(worker))));
            let mut offers = Vec::new();
            for (worker, fetched) in self.workers.iter().zip(join_all(fetches).await) {
                let seen = memory.stamps.get(&slot(worker));
                let offer = fetched.and_then(|file| {
                    file.map(|signed| self.accept(name, signed, seen))
                        .transpose()
                });
                let Some(offer) = memory.note(format!("{name} of {}", worker.name()), offer) else {
                    continue;
                };
                if let Some((signed, _)) = &offer {
                    memory.stamps.insert(slot(worker), signed.stamp);
                    memory.held.insert(slot(worker), signed.clone());
                }
                offers.push(offer);
            }
            // Each worker that failed has had its warning.
            let written = (offers.len() >= self.quorum).then(|| self.write(name, &offers, memory));
            let written = written.and_then(|written| memory.note(name.into(), written));
            is_current &= written.is_some();
            has_state |= written == Some(true) && name != APPROVALS_FILE;
        }
        let found = (has_state || !is_current)
            .then_some(())
            .context("none is published at this address");
        memory.note("the state files".into(), found).is_some() && is_current
    }

    /// The file, and what workers must agree on.
    fn accept(
        &self,
        name: &str,
        signed: Signed,
        seen: Option<&Stamp>,
    ) -> anyhow::Result<(Signed, Value)> {
        ensure!(
            !seen.is_some_and(|seen| signed.stamp.rolls_back(seen)),
            "it is older than one already seen: a rollback"
        );
        require_fresh(signed.stamp.saved_at, self.max_age_s)?;
        let text = str::from_utf8(&signed.body)?;
        let standings = match name {
            MODELS_FILE => standings(text, signed.stamp, ModelTrack::standings)?,
            ENGINES_FILE => standings(text, signed.stamp, EngineTrack::standings)?,
            _ => json!(ApprovalFile::parse(text)?.approvals),
        };
        Ok((signed, standings))
    }

    /// Whether there is such a file. Of the workers that agree, the first gives it.
    fn write(
        &self,
        name: &str,
        offers: &[Option<(Signed, Value)>],
        memory: &Memory,
    ) -> anyhow::Result<bool> {
        // Approvals carry the owner's signatures, so a worker that has none gets no vote on them.
        let has_approvals = name == APPROVALS_FILE && offers.iter().any(Option::is_some);
        let offers: Vec<_> = offers
            .iter()
            .filter(|offer| offer.is_some() || !has_approvals)
            .collect();
        let quorum = self.quorum.min(offers.len());
        let claims: Vec<_> = offers
            .iter()
            .map(|offer| offer.as_ref().map(|(_, standings)| standings))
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
        let Some((signed, _)) = offers[place] else {
            // Approvals that no worker has ever sent are from somewhere else.
            let was_sent = memory.stamps.keys().any(|slot| slot.ends_with(name));
            ensure!(
                !path.exists() || (name == APPROVALS_FILE && !was_sent),
                "it is no longer published, so the last good one is kept"
            );
            return Ok(false);
        };
        let replace = |path: &Path, bytes: &[u8]| match std::fs::read(path) {
            Ok(old) if old == bytes => Ok(()),
            _ => files::replace_public(path, bytes)
                .with_context(|| format!("cannot write {}", path.display())),
        };
        replace(
            &self.dir.join(MEMORY_FILE),
            &serde_json::to_vec(&memory.stamps)?,
        )?;
        replace(&path, &signed.body).map(|()| true)
    }
}

fn standings<Track: DeserializeOwned>(
    text: &str,
    stamp: Stamp,
    of: fn(&Track) -> Vec<Vec<String>>,
) -> anyhow::Result<Value> {
    let file: StateFile<Track> = serde_json::from_str(text).context("it is no state file")?;
    let is_as_signed = file.saved_at.map(i64::from) == Some(stamp.saved_at);
    ensure!(
        file.version == VERSION && is_as_signed,
        "its version or its saved_at is wrong"
    );
    Ok(file
        .tracks
        .iter()
        .map(|(name, track)| (name.clone(), json!(of(track))))
        .collect())
}

fn require_fresh(saved_at: i64, max_age_s: i64) -> anyhow::Result<i64> {
    let age_s = Timestamp::now().as_second().saturating_sub(saved_at);
    ensure!(
        age_s <= max_age_s,
        "it is stale: saved {age_s} s ago, and --max-age-s is {max_age_s}"
    );
    ensure!(
        age_s >= -MAX_AHEAD_S,
        "it is dated {} s ahead; check both clocks",
        age_s.unsigned_abs()
    );
    Ok(age_s)
}

/// The age in seconds of each state file in the folder, unless one is too old or there is none.
pub fn state_file_ages(dir: &Path, max_age_s: i64) -> anyhow::Result<Vec<(&'static str, i64)>> {
    let age_s = |name| {
        let file: StateFile<IgnoredAny> =
            serde_json::from_str(&files::read_text(&dir.join(name), MAX_FILE_BYTES)?)?;
        require_fresh(
            file.saved_at.context("it has no saved_at")?.into(),
            max_age_s,
        )
    };
    let present = [MODELS_FILE, ENGINES_FILE]
        .into_iter()
        .filter(|name| dir.join(name).exists());
    let ages = present
        .map(|name| Ok((name, age_s(name).context(name)?)))
        .collect::<anyhow::Result<Vec<_>>>()?;
    if ages.is_empty() {
        Err(anyhow!("{} holds no state file", dir.display()))
    } else {
        Ok(ages)
    }
}
