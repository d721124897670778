//! Tells a failure of one repo from a failure of the Hub, by asking the same of a known public repo.

use std::time::Duration;

use reax_common::text::error_chain;
use reax_rules::Repo;
use tokio::time::{Instant, timeout};

use super::client::{Client, MIN_PROGRESS_BYTES};
use super::error::{FetchError, HubError};

/// Old and much used, and no miner can write to them. The second stands in if the first is gone.
const DEFAULT_REPOS: [&str; 2] = ["HuggingFaceTB/SmolLM2-135M", "openai-community/gpt2"];
const REVISION: &str = "main";
/// Large files come from the Hub's CDN, and small ones do not.
const WEIGHTS: &str = "model.safetensors";
/// A safetensors file has its header's length, and then the header.
const HEADER_START: usize = 8;
/// More than a stalled download brings, so that a link near that limit fails the control too.
const SAMPLE_BYTES: usize = 4 * MIN_PROGRESS_BYTES;
/// A download that runs out of time is to blame only if the control is this many times as fast.
const SPEED_FACTOR: f64 = 8.0;

/// The kinds of request, each of which can fail while the others work.
#[derive(Clone, Copy)]
pub enum Step {
    Info,
    Listing,
    File,
}

#[derive(Clone)]
pub struct Control {
    client: Client,
    repo: Repo,
    fallback: Option<Repo>,
}

impl Control {
    /// `own` replaces the default repos.
    pub fn new(client: Client, own: Option<Repo>) -> Self {
        let [first, second] = DEFAULT_REPOS.map(|name| name.parse().expect("it is a valid name"));
        Self {
            client,
            fallback: own.is_none().then_some(second),
            repo: own.unwrap_or(first),
        }
    }

    /// Gives an error that could be held against the repo only if the control has worked after it.
    /// A denial must also come a second time.
    pub async fn judge<T, F>(&self, step: Step, attempt: impl Fn() -> F) -> Result<T, FetchError>
    where
        F: Future<Output = Result<T, FetchError>>,
    {
        let after = async |own: &FetchError| {
            self.run(step).await.map_err(|mut error| {
                if let FetchError::HubDown { repos_own, .. } = &mut error {
                    *repos_own = Some(error_chain(own).into());
                }
                error
            })
        };
        let error = match attempt().await {
            Err(error) if error.is_denial() => {
                after(&error).await?;
                match attempt().await {
                    Err(error) if error.is_bad_reply() => error,
                    outcome => return outcome,
                }
            }
            Err(error) if error.is_bad_reply() => error,
            outcome => return outcome,
        };
        after(&error).await?;
        Err(error)
    }

    /// The error of a download that began at `start` and has run out of time.
    pub async fn judge_overdue(&self, start: Instant, received_bytes: u64) -> FetchError {
        if let Err(limited) = self.client.was_unlimited_since(start) {
            return limited.into();
        }
        let share = SAMPLE_BYTES as f64 / (received_bytes.max(1) as f64 * SPEED_FACTOR);
        let limit = Duration::try_from_secs_f64(start.elapsed().as_secs_f64() * share);
        match timeout(limit.unwrap_or(Duration::MAX), self.run(Step::File)).await {
            Ok(Ok(())) => FetchError::TimedOut,
            Ok(Err(hosts)) => hosts,
            Err(_) => FetchError::SlowLink,
        }
    }

    /// Any error is the host's.
    pub async fn run(&self, step: Step) -> Result<(), FetchError> {
        let outcome = match (self.ask(step, &self.repo).await, &self.fallback) {
            (Err(error), Some(fallback)) if error.is_denial() => self.ask(step, fallback).await,
            (outcome, _) => outcome,
        };
        outcome.map_err(|error| match error {
            FetchError::RateLimited(_) => error,
            _ => FetchError::HubDown {
                control: self.repo.clone(),
                repos_own: None,
                source: error.into(),
            },
        })
    }

    async fn ask(&self, step: Step, repo: &Repo) -> Result<(), FetchError> {
        match step {
            Step::Info if self.client.info(repo, REVISION).await?.is_closed() => {
                Err(FetchError::Unreachable)
            }
            Step::Info => Ok(()),
            Step::Listing => self.client.files(repo, REVISION).await.map(drop),
            Step::File => timeout(self.client.stall, self.sample(repo))
                .await
                .unwrap_or(Err(FetchError::TimedOut)),
        }
    }

    /// A proxy may answer 200 with a page of its own, so the content is looked at.
    async fn sample(&self, repo: &Repo) -> Result<(), FetchError> {
        let range = Some(0..SAMPLE_BYTES as u64);
        let mut body = self.client.file(repo, REVISION, WEIGHTS, range).await?;
        let mut sample = Vec::new();
        while sample.len() < SAMPLE_BYTES {
            sample.extend_from_slice(&body.chunk().await?.ok_or(HubError::Malformed)?);
        }
        match sample.get(HEADER_START) {
            Some(b'{') => Ok(()),
            _ => Err(HubError::Malformed.into()),
        }
    }
}
