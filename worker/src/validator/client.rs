//! Reads a worker's API, with limits on time and size.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use bytes::Bytes;
use reax_common::files;
use reax_rules::upstream::MAX_FILE_BYTES;
use reqwest::header::{HeaderMap, IF_NONE_MATCH};
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};

use crate::config::APPROVALS_FILE;
use crate::publish::Signed;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: Option<String>,
}

pub enum Reply {
    Body(HeaderMap, Bytes),
    Unchanged,
    Absent,
}

pub fn parse_url(text: &str) -> Result<Url, &'static str> {
    let url = format!("{}/", text.trim_end_matches('/')).parse().ok();
    url.filter(|url: &Url| ["http", "https"].contains(&url.scheme()))
        .ok_or("it must start with http:// or https://")
}

impl Client {
    /// No redirect is followed, so the token goes to this address alone.
    pub fn new(url: Url, token_file: Option<&Path>) -> anyhow::Result<Self> {
        let http = reqwest::Client::builder().redirect(Policy::none());
        let http = http
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REQUEST_TIMEOUT)
            .build()?;
        Ok(Self {
            http,
            url,
            token: token_file.map(files::read_token).transpose()?,
        })
    }

    /// The address for messages, without any password that it may hold.
    pub fn name(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub async fn get(
        &self,
        path: &str,
        etag: Option<String>,
        max_bytes: usize,
    ) -> anyhow::Result<Reply> {
        let mut request = self.http.get(self.url.join(path)?);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some(etag) = etag {
            request = request.header(IF_NONE_MATCH, etag);
        }
        let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_MODIFIED => return Ok(Reply::Unchanged),
            StatusCode::NOT_FOUND => return Ok(Reply::Absent),
            StatusCode::UNAUTHORIZED => {
                bail!("it asks for a token, or for another; see --token-file")
            }
            status => bail!("it answers {status}"),
        }
        let mut body = Vec::new();
        let declared = response.content_length().unwrap_or(0);
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(reqwest::Error::without_url)?
        {
            ensure!(
                declared <= max_bytes as u64 && body.len() + chunk.len() <= max_bytes,
                "it is over the limit of {max_bytes} bytes"
            );
            body.extend_from_slice(&chunk);
        }
        Ok(Reply::Body(response.headers().clone(), body.into()))
    }

    /// Reads a route that every worker has.
    pub async fn body(&self, path: &str, max_bytes: usize) -> anyhow::Result<Bytes> {
        let reply = self.get(path, None, max_bytes).await;
        match reply.with_context(|| format!("cannot read {}", self.name()))? {
            Reply::Body(_, body) => Ok(body),
            Reply::Unchanged | Reply::Absent => bail!(
                "{}{} is no REAX worker",
                self.name(),
                self.url.path().trim_end_matches('/')
            ),
        }
    }

    /// `None` if the worker publishes no such file. `held` is given back if it is still current. The
    /// signature is not checked, since only the log can say whose it must be.
    pub async fn file(&self, name: &str, held: Option<&Signed>) -> anyhow::Result<Option<Signed>> {
        let max_bytes = match name {
            APPROVALS_FILE => reax_rules::approval::MAX_FILE_BYTES,
            _ => MAX_FILE_BYTES,
        };
        let signed = match self
            .get(
                &format!("v1/remote/{name}"),
                held.map(Signed::etag),
                max_bytes,
            )
            .await?
        {
            Reply::Body(headers, body) => Signed::of_reply(&headers, body),
            Reply::Unchanged => held.cloned(),
            Reply::Absent => return Ok(None),
        };
        signed
            .map(Some)
            .ok_or_else(|| anyhow!("it has no signature"))
    }
}
