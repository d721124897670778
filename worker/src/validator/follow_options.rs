//! Sets a follower up: its workers, its copies of their logs, and how many of them must agree.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ed25519_dalek::VerifyingKey;
use reax_common::files;
use reqwest::Url;

use super::client::Client;
use super::follow::{Follower, STAMPS_FILE, Warnings};
use super::memory::{AUDITS_FILE, AuditStatus, Audits, read_memory};
use super::mirror::Mirror;
use super::source::Source;
use super::verifier::Trust;

pub struct FollowOptions {
    pub urls: Vec<Url>,
    /// One for each URL.
    pub keys: Vec<VerifyingKey>,
    /// One for each URL, or none.
    pub token_files: Vec<PathBuf>,
    /// `None` means over half of the workers.
    pub quorum: Option<usize>,
    pub state_dir: PathBuf,
    pub approvals: PathBuf,
    pub approval_key: VerifyingKey,
    pub max_ahead_s: i64,
    pub audits: bool,
    /// Where the copy of the first worker's log goes, if not into the state folder.
    pub log: Option<PathBuf>,
    pub max_age_s: i64,
}

impl FollowOptions {
    /// Among several workers, an empty file stands for one that needs no token.
    fn token_file(&self, place: usize) -> Option<&Path> {
        let path = self.token_files.get(place)?;
        let is_empty = path.metadata().is_ok_and(|file| file.len() == 0);
        (self.urls.len() == 1 || !is_empty).then_some(path)
    }

    fn source(&self, place: usize, audits: &Audits) -> anyhow::Result<Source> {
        let client = Client::new(self.urls[place].clone(), self.token_file(place))?;
        let trust = Trust {
            worker_key: self.keys[place],
            approval_key: self.approval_key,
            max_ahead_s: self.max_ahead_s,
        };
        let name = hex::encode(trust.worker_key);
        // The validator may have gone over to another of the worker's keys.
        let has_led_here =
            |(_, status): &(_, &AuditStatus)| status.other_keys.contains(&trust.worker_key.into());
        let known = (audits.get_key_value(&name)).or_else(|| audits.iter().find(has_led_here));
        let named = self.log.clone().filter(|_| place == 0);
        let path = match named {
            Some(path) => Some(path),
            None if self.audits => Some(self.own_copy(&name, known.map(|(former, _)| former))?),
            None => None,
        };
        let audited = known.map(|(_, status)| status.audited_head());
        let open =
            |path: PathBuf| Mirror::open(&path, trust, self.audits, audited.unwrap_or_default());
        let failures = known.map(|(_, status)| status.failures.clone());
        Ok(Source::new(
            client,
            trust,
            path.map(open).transpose()?,
            failures.unwrap_or_default(),
        ))
    }

    /// Where the copy of a worker's log lies in the state folder.
    fn own_copy(&self, key: &str, former_key: Option<&String>) -> anyhow::Result<PathBuf> {
        let path_of = |key: &str| self.state_dir.join(format!(".reax-log-{key:.16}.jsonl"));
        let path = path_of(key);
        let prepare = || match former_key.map(|key| path_of(key)) {
            _ if path.exists() => Ok(()),
            Some(former) if former.exists() => fs::rename(former, &path),
            _ => files::replace_public(&path, b""),
        };
        prepare().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}

impl Follower {
    pub fn new(options: FollowOptions) -> anyhow::Result<Self> {
        let count = options.urls.len();
        let quorum = options.quorum.unwrap_or(count / 2 + 1);
        ensure!(options.keys.len() == count, "give one --key for each --url");
        ensure!(
            options.token_files.is_empty() || options.token_files.len() == count,
            "give one --token-file for each --url, or none"
        );
        ensure!(
            options.keys.iter().collect::<HashSet<_>>().len() == count,
            "a --key is repeated; one worker has one vote"
        );
        ensure!(
            (1..=count).contains(&quorum),
            "--quorum must be from 1 to the number of workers"
        );
        let audits: Audits = read_memory(&options.state_dir.join(AUDITS_FILE))?;
        let sources = (0..count).map(|place| options.source(place, &audits));
        Ok(Self {
            sources: sources.collect::<anyhow::Result<_>>()?,
            quorum,
            stamps: read_memory(&options.state_dir.join(STAMPS_FILE))?,
            warnings: Warnings::default(),
            approvals: options.approvals,
            dir: options.state_dir,
            max_age_s: options.max_age_s,
        })
    }
}
