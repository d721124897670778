//! Requests to the Hub. Each obeys the rate limits, and its reply is limited in time and size.
//!
//! hf-hub reads replies of any length and hides their headers, so it makes no request here.

use std::ops::Range;
use std::time::Duration;
use std::{env, fs};

use bytes::Bytes;
use reax_rules::Repo;
use reqwest::header::{LINK, RANGE};
use reqwest::redirect::Policy;
use reqwest::{RequestBuilder, Response, StatusCode, Url};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout, timeout_at};

use super::error::{FetchError, HubError};
use crate::rate_limit::{Pause, RateLimited, asked_wait, backoff};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const MAX_TRIES: u32 = 4;
const MAX_REDIRECTS: usize = 5;
/// A reply has stalled unless it brings this much in each stall time, or ends.
pub const MIN_PROGRESS_BYTES: usize = 1 << 20;

/// The Hub limits the rate of these separately.
#[derive(Clone, Copy, PartialEq)]
enum Service {
    Api,
    Files,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    endpoint: Url,
    token: Option<String>,
    pub stall: Duration,
    api_pause: Pause,
    files_pause: Pause,
}

pub struct Page<T> {
    pub content: T,
    pub bytes: usize,
    pub next: Option<Url>,
}

pub struct Body {
    response: Response,
    stall: Duration,
    /// By `deadline` this much more must have arrived.
    owed_bytes: usize,
    deadline: Instant,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// From where the Hub's own tools keep it.
fn users_token() -> Option<String> {
    if variable("HF_HUB_DISABLE_IMPLICIT_TOKEN").is_some() {
        return None;
    }
    let named = variable("HF_TOKEN_PATH").map(Into::into);
    let paths = named.into_iter().chain([hf_hub::hf_home().join("token")]);
    let stored = paths.filter_map(|path| fs::read_to_string(path).ok());
    let tokens = variable("HF_TOKEN").into_iter().chain(stored);
    tokens
        .map(|token| token.trim().to_owned())
        .find(|token| !token.is_empty())
}

impl Client {
    pub fn new(endpoint: Option<String>, stall: Duration) -> Result<Self, FetchError> {
        let endpoint = endpoint.or_else(|| variable("HF_ENDPOINT"));
        let endpoint = Url::parse(endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT)).ok();
        let endpoint = endpoint.filter(|url| matches!(url.scheme(), "http" | "https"));
        let http = reqwest::Client::builder()
            .user_agent(concat!("reax-worker/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::limited(MAX_REDIRECTS))
            // HTTP/2 would put all parallel downloads on one connection.
            .http1_only();
        Ok(Self {
            http: http.build().map_err(FetchError::NoClient)?,
            endpoint: endpoint.ok_or(FetchError::BadEndpoint)?,
            token: users_token(),
            stall,
            api_pause: Pause::default(),
            files_pause: Pause::default(),
        })
    }

    fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.endpoint.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    /// `route` is `revision` or `tree`.
    pub fn api_url(&self, repo: &Repo, route: &str, revision: &str, query: &str) -> Url {
        let mut url = self.url(["api", "models", repo.owner(), repo.name(), route, revision]);
        url.set_query(Some(query));
        url
    }

    pub async fn json<T: DeserializeOwned>(
        &self,
        url: &Url,
        max_bytes: usize,
    ) -> Result<Page<T>, FetchError> {
        let mut body = self.get(Service::Api, url, None).await?;
        let next = next_page(url, &body.response);
        let mut text = Vec::new();
        while let Some(chunk) = body.chunk().await? {
            if text.len() + chunk.len() > max_bytes {
                return Err(HubError::TooLong.into());
            }
            text.extend_from_slice(&chunk);
        }
        // The parser's message could quote the whole reply.
        let content = serde_json::from_slice(&text).or(Err(HubError::Malformed))?;
        Ok(Page {
            content,
            bytes: text.len(),
            next,
        })
    }

    /// The caller must limit how much of the body it reads.
    pub async fn file(
        &self,
        repo: &Repo,
        revision: &str,
        path: &str,
        range: Option<Range<u64>>,
    ) -> Result<Body, FetchError> {
        let commit = [repo.owner(), repo.name(), "resolve", revision];
        let url = self.url(commit.into_iter().chain(path.split('/')));
        self.get(Service::Files, &url, range).await
    }

    /// Fails if a rate limit has held up any request since `start`.
    pub fn was_unlimited_since(&self, start: Instant) -> Result<(), RateLimited> {
        let mut pauses = [&self.api_pause, &self.files_pause].into_iter();
        let held = pauses.find(|pause| pause.has_held_since(start));
        held.map_or(Ok(()), |pause| Err(RateLimited(pause.left())))
    }

    /// Tries again after a failure that may pass. The body of an error is never read.
    async fn get(
        &self,
        service: Service,
        url: &Url,
        range: Option<Range<u64>>,
    ) -> Result<Body, FetchError> {
        let pause = match service {
            Service::Api => &self.api_pause,
            Service::Files => &self.files_pause,
        };
        let mut failures = 0;
        loop {
            pause.wait(self.stall).await?;
            let sent = timeout(self.stall, self.request(url, range.clone()).send()).await;
            let error = match sent.or(Err(FetchError::TimedOut))? {
                Ok(response) => match self.accept(service, pause, response) {
                    Err(error @ (FetchError::Hub(_) | FetchError::RateLimited(_))) => error,
                    outcome => return outcome,
                },
                Err(error) => error.into(),
            };
            failures += 1;
            if failures == MAX_TRIES {
                return Err(error);
            }
            tokio::time::sleep(backoff(failures)).await;
        }
    }

    /// reqwest drops the token at a redirect to another origin.
    fn request(&self, url: &Url, range: Option<Range<u64>>) -> RequestBuilder {
        let mut request = self.http.get(url.clone());
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some(Range { start, end }) = range {
            request = request.header(RANGE, format!("bytes={start}-{}", end - 1));
        }
        request
    }

    fn accept(
        &self,
        service: Service,
        pause: &Pause,
        response: Response,
    ) -> Result<Body, FetchError> {
        let wait = asked_wait(response.headers());
        wait.into_iter().for_each(|wait| pause.extend(wait));
        // The Hub has allowed a download that it redirects. Only the Hub knows if a repo is closed.
        let is_from_cdn =
            service == Service::Files && response.url().origin() != self.endpoint.origin();
        let code = response.headers().get("x-error-code");
        Err(match response.status().as_u16() {
            200 | 206 => return Ok(Body::new(response, self.stall)),
            429 => RateLimited(pause.left()).into(),
            503 if wait.is_some() => RateLimited(pause.left()).into(),
            // This costs a coldkey its keep-alives, so the Hub must say it in so many words.
            404 if !is_from_cdn && code.is_some_and(|code| code == "RevisionNotFound") => {
                FetchError::RevisionMissing
            }
            401 | 403 | 404 | 410 | 451 if !is_from_cdn => FetchError::Unreachable,
            status => HubError::Status(status).into(),
        })
    }
}

/// Only the link's query is taken, so that a listing cannot lead to another host.
fn next_page(url: &Url, response: &Response) -> Option<Url> {
    let headers = response.headers().get_all(LINK).into_iter();
    let texts = headers.filter_map(|header| header.to_str().ok());
    let mut links = texts
        .flat_map(|text| text.split('<'))
        .filter_map(|link| link.split_once('>'));
    let (target, _) = links.find(|(_, relation)| relation.replace('"', "").contains("rel=next"))?;
    let mut next = url.clone();
    next.set_query(target.split_once('?').map(|(_, query)| query));
    Some(next)
}

impl Body {
    fn new(response: Response, stall: Duration) -> Self {
        Self {
            response,
            stall,
            owed_bytes: MIN_PROGRESS_BYTES,
            deadline: Instant::now() + stall,
        }
    }

    /// Whether it is the whole file, whatever range was asked for.
    pub fn is_whole(&self) -> bool {
        self.response.status() == StatusCode::OK
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>, FetchError> {
        let chunk = timeout_at(self.deadline, self.response.chunk()).await;
        let chunk = chunk.or(Err(FetchError::TimedOut))??;
        let bytes = chunk.as_ref().map_or(0, Bytes::len);
        self.owed_bytes = self.owed_bytes.saturating_sub(bytes);
        if self.owed_bytes == 0 {
            self.owed_bytes = MIN_PROGRESS_BYTES;
            self.deadline = Instant::now() + self.stall;
        }
        Ok(chunk)
    }
}
