//! Anonymous reads by digest from one repository of a registry.
//!
//! oci-client reads replies of any length and follows any redirect or token realm, so it is not used.

use std::io::{self, Write};
use std::time::Duration;

use reax_common::text::error_chain;
use reax_rules::engine::{EngineRules, quoted};
use reax_rules::{Digest, ImageRef};
use reqwest::{Client, Response, StatusCode, Url, header};
use serde::Deserialize;
use sha2::{Digest as _, Sha256};

use super::net;

/// For a manifest or a config.
pub const MAX_JSON_BYTES: u64 = 4 << 20;
const MAX_TOKEN_BYTES: u64 = 64 << 10;
const MAX_SILENCE_S: u32 = 60;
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
    #[error("{0}")]
    Transport(String),
    #[error("the worker's disk failed: {0}")]
    Disk(#[from] io::Error),
}

impl From<reqwest::Error> for ImageError {
    fn from(error: reqwest::Error) -> Self {
        // The URL may hold a signature.
        Self::Transport(format!(
            "a request failed: {}",
            quoted(&error_chain(&error.without_url()))
        ))
    }
}

fn registry_error(what: &str) -> ImageError {
    ImageError::Transport(format!("the registry {what}"))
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
    /// The longest that the registry may be silent, and that a small reply may take.
    pub timeout: Duration,
}

impl Repository {
    pub fn of(image: &ImageRef, rules: &EngineRules) -> Result<Self, ImageError> {
        let base = net::base_url(image.registry());
        let base = base.ok_or_else(|| ImageError::Refused("the registry is not a host".into()))?;
        let timeout = Duration::from_secs(rules.pull_s.min(MAX_SILENCE_S).into());
        let client = net::client(&base, timeout)?;
        Ok(Self {
            client,
            base,
            path: image.repository(),
            token: None,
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
        let mut reply = self.get(&url).await?;
        // Also where a token has run out during a long download.
        if reply.status() == StatusCode::UNAUTHORIZED {
            self.token = self.ask_for_token(&reply).await?;
            reply = self.get(&url).await?;
        }
        if copy(reply, max_bytes, out).await? != digest.as_str() {
            return Err(registry_error("sent content that does not have its digest"));
        }
        Ok(())
    }

    async fn get(&self, url: &str) -> reqwest::Result<Response> {
        let request = self.client.get(url).header(header::ACCEPT, MANIFEST_TYPES);
        self.token
            .iter()
            .fold(request, |request, token| request.bearer_auth(token))
            .send()
            .await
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
        let mut body = Vec::new();
        copy(
            self.client.get(realm).query(&query).send().await?,
            MAX_TOKEN_BYTES,
            &mut body,
        )
        .await?;
        let grant: Grant =
            serde_json::from_slice(&body).map_err(|_| registry_error("sent no token"))?;
        Ok(grant.token.or(grant.access_token))
    }
}

/// Writes out the body of a good reply, and gives its SHA-256.
async fn copy(
    mut reply: Response,
    max_bytes: u64,
    out: &mut impl Write,
) -> Result<String, ImageError> {
    match reply.status().as_u16() {
        200 => {}
        status @ (401 | 403 | 404) => return Err(ImageError::Absent(status)),
        status => return Err(registry_error(&format!("answered HTTP {status}"))),
    }
    let mut hash = Sha256::new();
    let mut left = max_bytes;
    while let Some(chunk) = reply.chunk().await? {
        let too_long = || {
            registry_error(&format!(
                "sent over {max_bytes} bytes where no more may come"
            ))
        };
        left = left.checked_sub(chunk.len() as u64).ok_or_else(too_long)?;
        hash.update(&chunk);
        out.write_all(&chunk)?;
    }
    Ok(hex::encode(hash.finalize()))
}

pub async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, ImageError>>,
) -> Result<T, ImageError> {
    let late = |_| ImageError::Transport(format!("the download took over {} s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)?
}
