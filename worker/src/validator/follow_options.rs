//! Checks which workers a validator follows, and how many of them must agree.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use ed25519_dalek::VerifyingKey;
use reqwest::Url;

use super::client::Client;
use super::follow::Follower;
use crate::config::APPROVALS_FILE;

pub struct FollowOptions {
    pub urls: Vec<Url>,
    /// One for each URL.
    pub keys: Vec<VerifyingKey>,
    /// One for each URL, or none.
    pub token_files: Vec<PathBuf>,
    /// `None` means over half of the workers.
    pub quorum: Option<usize>,
    pub state_dir: PathBuf,
    /// `None` puts them in the state folder.
    pub approvals: Option<PathBuf>,
    pub max_age_s: i64,
}

impl FollowOptions {
    /// Among several workers, an empty file stands for one that needs no token.
    fn token_file(&self, place: usize) -> Option<&Path> {
        let path = self.token_files.get(place)?;
        let is_empty = path.metadata().is_ok_and(|file| file.len() == 0);
        (self.urls.len() == 1 || !is_empty).then_some(path)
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
        let workers = options.urls.iter().zip(&options.keys).enumerate();
        let workers = workers
            .map(|(place, (url, key))| Client::new(url.clone(), *key, options.token_file(place)));
        Ok(Self {
            workers: workers.collect::<anyhow::Result<_>>()?,
            quorum,
            approvals: options
                .approvals
                .unwrap_or_else(|| options.state_dir.join(APPROVALS_FILE)),
            dir: options.state_dir,
            max_age_s: options.max_age_s,
        })
    }
}
