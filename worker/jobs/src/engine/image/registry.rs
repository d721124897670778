//! Anonymous reads by digest from one repository of a registry.
//!
//! oci-client reads replies of any length and follows any redirect or token realm, so it is not used.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use reax_common::text::error_chain;
use reax_rules::engine::{EngineRules, quoted};
use reax_rules::{Digest, ImageRef};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url, header};
use serde::Deserialize;
use sha2::{Digest as _, Sha256};

use super::net;
use crate::rate_limit::{Pause, RateLimited, asked_wait, backoff};

/// For a manifest or a config.
pub const MAX_JSON_BYTES: u64 = 4 << 20;
const MAX_TOKEN_BYTES: u64 = 64 << 10;
const MAX_SILENCE_S: u32 = 60;
const MAX_TRIES: u32 = 3;
/// For a rate limit. It is well within the time for a small reply.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// How often a download is taken up again after a connection that brought little.
const MAX_RESUMES: u32 = 5;
/// A connection that brings this much is always followed by another.
const GOOD_PROGRESS_BYTES: u64 = 16 << 20;
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json";

#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    /// Content that has its digest breaks a rule.
    #[error("{0}")]
    Refused(String),
    #[error("the registry {registry} is not allowed; use one of {}", .allowed.join(", "))]
    RegistryNotAllowed {
        registry: String,
        allowed: Vec<String>,
    },
    #[error("it is missing or private (HTTP {0}); push it, and make it public")]
    Absent(u16),
    /// `detail` has another program's words, which may name the owner's files or proxy.
    #[error("{what}{}", .detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default())]
    Transport {
        what: String,
        detail: Option<String>,
    },
    #[error("the registry makes us wait: {0}")]
    RateLimited(#[from] RateLimited),
    #[error("the worker's disk failed: {0}")]
    Disk(#[from] io::Error),
}

impl From<reqwest::Error> for ImageError {
    fn from(error: reqwest::Error) -> Self {
        // The URL may hold a signature.
        Self::Transport {
            what: "a request failed".into(),
            detail: Some(quoted(&error_chain(&error.without_url()))),
        }
    }
}

impl ImageError {
    pub fn transport(what: impl Into<String>) -> Self {
        Self::Transport {
            what: what.into(),
            detail: None,
        }
    }

    pub fn of_docker(message: &str) -> Self {
        Self::Transport {
            what: "Docker failed".into(),
            detail: Some(quoted(message)),
        }
    }
}

fn registry_error(what: &str) -> ImageError {
    ImageError::transport(format!("the registry {what}"))
}

/// A registry limits this machine's address, so its pause holds for every image of this process.
fn pause_of(registry: &str) -> Pause {
    static PAUSES: Mutex<BTreeMap<String, Pause>> = Mutex::new(BTreeMap::new());
    let mut pauses = PAUSES.lock().unwrap_or_else(PoisonError::into_inner);
    pauses.entry(registry.into()).or_default().clone()
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

pub struct Repository {
    client: Client,
    base: Url,
    path: String,
    token: Option<String>,
    pause: Pause,
    /// The longest that the registry may be silent, and that a small reply may take.
    pub timeout: Duration,
}

impl Repository {
    pub fn of(image: &ImageRef, rules: &EngineRules) -> Result<Self, ImageError> {
        Self::at(image.registry(), image.repository(), rules)
    }

    pub fn at(registry: &str, path: String, rules: &EngineRules) -> Result<Self, ImageError> {
        let base = net::base_url(registry);
        let base = base.ok_or_else(|| ImageError::Refused("the registry is not a host".into()))?;
        let timeout = Duration::from_secs(rules.pull_s.min(MAX_SILENCE_S).into());
        let client = net::client(&base, timeout)?;
        Ok(Self {
            client,
            base,
            path,
            token: None,
            pause: pause_of(registry),
            timeout,
        })
    }

    /// The control: whether the registry answers a request that names no image.
    pub async fn registry_answers(&self) -> bool {
        let reply = self
            .client
            .get(self.base.clone())
            .timeout(self.timeout)
            .send()
            .await;
        reply.is_ok_and(|reply| matches!(reply.status(), StatusCode::OK | StatusCode::UNAUTHORIZED))
    }

    /// `kind` is `manifests` or `blobs`.
    pub async fn json(&mut self, kind: &str, digest: &Digest) -> Result<Vec<u8>, ImageError> {
        let mut body = Vec::new();
        within(
            self.timeout,
            self.download(kind, digest, MAX_JSON_BYTES, &mut body),
        )
        .await?;
        Ok(body)
    }

    /// The digest that a tag names now.
    pub async fn resolve(&mut self, tag: &str) -> Result<Digest, ImageError> {
        let url = format!("{}{}/manifests/{tag}", self.base, self.path);
        let mut unused = io::sink();
        let mut content = Content::new(&mut unused, MAX_JSON_BYTES);
        within(self.timeout, self.read(&url, &mut content)).await?;
        let digest = content.sha256().try_into();
        Ok(digest.expect("it is a SHA-256"))
    }

    pub async fn download(
        &mut self,
        kind: &str,
        digest: &Digest,
        max_bytes: u64,
        out: &mut impl Write,
    ) -> Result<(), ImageError> {
        let url = format!(
            "{}{}/{kind}/sha256:{}",
            self.base,
            self.path,
            digest.as_str()
        );
        let mut content = Content::new(out, max_bytes);
        self.read(&url, &mut content).await?;
        if content.sha256() != digest.as_str() {
            return Err(registry_error("sent content that does not have its digest"));
        }
        Ok(())
    }

    /// Once some bytes have arrived, it goes on from there after a failure.
    async fn read(
        &mut self,
        url: &str,
        content: &mut Content<'_, impl Write>,
    ) -> Result<(), ImageError> {
        let mut resumes = 0;
        loop {
            let start = content.bytes;
            let outcome = match self.get(url, start).await {
                Ok(reply) => content.append(reply).await,
                Err(error) => Err(error),
            };
            let is_partial = (1..content.max_bytes).contains(&content.bytes);
            match outcome {
                Err(ImageError::Transport { .. }) if is_partial && resumes < MAX_RESUMES => {
                    resumes += u32::from(content.bytes - start < GOOD_PROGRESS_BYTES);
                    tokio::time::sleep(backoff(resumes)).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn get(&mut self, url: &str, start: u64) -> Result<Response, ImageError> {
        let reply = self.send(|| self.request(url, start)).await?;
        // Also where a token has run out during a long download.
        if reply.status() != StatusCode::UNAUTHORIZED {
            return Ok(reply);
        }
        self.token = self.ask_for_token(&reply).await?;
        self.send(|| self.request(url, start)).await
    }

    fn request(&self, url: &str, start: u64) -> RequestBuilder {
        let mut request = self.client.get(url).header(header::ACCEPT, MANIFEST_TYPES);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if start > 0 {
            request = request.header(header::RANGE, format!("bytes={start}-"));
        }
        request
    }

    /// Obeys the registry's rate limit, and tries again after a server's error.
    async fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<Response, ImageError> {
        let mut tries = 0;
        loop {
            self.pause.wait(LONGEST_WAIT).await?;
            let reply = request().send().await?;
            tries += 1;
            let is_throttled = reply.status() == StatusCode::TOO_MANY_REQUESTS;
            if !is_throttled && !reply.status().is_server_error() {
                return Ok(reply);
            }
            let wait = asked_wait(reply.headers());
            wait.into_iter().for_each(|wait| self.pause.extend(wait));
            match tries {
                MAX_TRIES if is_throttled || wait.is_some() => {
                    return Err(RateLimited(self.pause.left()).into());
                }
                MAX_TRIES => return Ok(reply),
                _ => tokio::time::sleep(backoff(tries)).await,
            }
        }
    }

    async fn ask_for_token(&self, denial: &Response) -> Result<Option<String>, ImageError> {
        let header = denial
            .headers()
            .get(header::WWW_AUTHENTICATE)
            .and_then(|header| header.to_str().ok());
        let challenges = http_auth::parse_challenges(header.unwrap_or_default());
        let mut challenges = challenges.into_iter().flatten();
        let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        let bearer = bearer.ok_or(ImageError::Absent(denial.status().as_u16()))?;
        let parameter = |name| {
            let found = bearer
                .params
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| realm.parse().ok());
        let realm: Url = realm
            .filter(|realm| net::may_follow(&self.base, realm))
            .ok_or_else(|| registry_error("names a token service that is not allowed"))?;
        let scope = Some(format!("repository:{}:pull", self.path));
        let query = [("service", parameter("service")), ("scope", scope)];
        let request = || self.client.get(realm.clone()).query(&query);
        let reply = self.send(request).await?;
        let mut body = Vec::new();
        Content::new(&mut body, MAX_TOKEN_BYTES)
            .append(reply)
            .await?;
        let grant: Grant =
            serde_json::from_slice(&body).map_err(|_| registry_error("sent no token"))?;
        Ok(grant.token.or(grant.access_token))
    }
}

/// One file of a registry, which may arrive in several replies.
struct Content<'a, W> {
    out: &'a mut W,
    hash: Sha256,
    bytes: u64,
    max_bytes: u64,
}

impl<'a, W: Write> Content<'a, W> {
    fn new(out: &'a mut W, max_bytes: u64) -> Self {
        Self {
            out,
            hash: Sha256::new(),
            bytes: 0,
            max_bytes,
        }
    }

    /// Writes out the body of a good reply.
    async fn append(&mut self, mut reply: Response) -> Result<(), ImageError> {
        let mut repeated_bytes = match reply.status().as_u16() {
            // A registry that ignores the range sends the start again.
            200 => self.bytes,
            206 => 0,
            status @ (401 | 403 | 404) => return Err(ImageError::Absent(status)),
            status => return Err(registry_error(&format!("answered HTTP {status}"))),
        };
        while let Some(chunk) = reply.chunk().await? {
            let skipped = repeated_bytes.min(chunk.len() as u64);
            repeated_bytes -= skipped;
            let new = &chunk[skipped as usize..];
            self.bytes += new.len() as u64;
            if self.bytes > self.max_bytes {
                let what = format!("sent over {} bytes where no more may come", self.max_bytes);
                return Err(registry_error(&what));
            }
            self.hash.update(new);
            self.out.write_all(new)?;
        }
        Ok(())
    }

    fn sha256(self) -> String {
        hex::encode(self.hash.finalize())
    }
}

pub async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, ImageError>>,
) -> Result<T, ImageError> {
    let outcome = tokio::time::timeout(limit, work).await;
    outcome.map_err(|_| overdue(limit))?
}

pub fn overdue(limit: Duration) -> ImageError {
    ImageError::transport(format!("the download took over {} s", limit.as_secs()))
}
