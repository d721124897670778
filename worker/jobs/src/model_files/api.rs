//! The two routes of the Hub's API that the worker asks: a revision's facts, and its files.

use std::collections::BTreeMap;

use reax_rules::Repo;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::client::{Client, Page};
use super::error::{FetchError, HubError};

const MAX_INFO_BYTES: usize = 4 << 20;
/// For all pages together.
const MAX_LISTING_BYTES: usize = 32 << 20;
const MAX_LISTED: usize = 10_000;
/// All pages of a listing may take this many times `models.stall_s`.
const STALLS_PER_LISTING: u32 = 2;

#[derive(Clone, Serialize, Deserialize)]
pub struct Listed {
    pub path: String,
    pub size: u64,
    pub git_id: String,
    pub is_lfs: bool,
}

#[derive(Deserialize)]
pub struct Info {
    pub sha: String,
    private: Option<bool>,
    /// `false`, or the way in which access is granted.
    gated: Option<Value>,
}

#[derive(Deserialize)]
struct WithConfig {
    #[serde(default)]
    config: Value,
}

/// A file without a size or a hash does not parse, since nothing could be verified.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Row {
    File {
        path: String,
        size: u64,
        oid: String,
        lfs: Option<IgnoredAny>,
    },
    Directory {},
}

impl Info {
    pub fn is_closed(&self) -> bool {
        self.private == Some(true) || self.gated.as_ref().is_some_and(|gated| *gated != false)
    }
}

impl Client {
    pub async fn info(&self, repo: &Repo, revision: &str) -> Result<Info, FetchError> {
        // The whole reply would hold the model card, which its miner could make unreadable.
        let keys = "expand=sha&expand=private&expand=gated";
        let url = self.api_url(repo, "revision", revision, keys);
        Ok(self.json(&url, MAX_INFO_BYTES).await?.content)
    }

    pub async fn architecture(
        &self,
        repo: &Repo,
        revision: &str,
    ) -> Result<Option<String>, FetchError> {
        let url = self.api_url(repo, "revision", revision, "expand=config");
        let WithConfig { config } = self.json(&url, MAX_INFO_BYTES).await?.content;
        Ok(config["architectures"][0].as_str().map(Into::into))
    }

    /// Each path once, in order.
    pub async fn files(&self, repo: &Repo, revision: &str) -> Result<Vec<Listed>, FetchError> {
        let start = Instant::now();
        let pages = self.read_pages(repo, revision);
        let Ok(files) = timeout(self.stall * STALLS_PER_LISTING, pages).await else {
            self.was_unlimited_since(start)?;
            return Err(FetchError::TimedOut);
        };
        files
    }

    async fn read_pages(&self, repo: &Repo, revision: &str) -> Result<Vec<Listed>, FetchError> {
        let mut files = BTreeMap::new();
        let mut rows = 0;
        let mut left_bytes = MAX_LISTING_BYTES;
        let mut next = Some(self.api_url(repo, "tree", revision, "recursive=true"));
        while let Some(url) = next {
            let page: Page<Vec<Row>> = self.json(&url, left_bytes).await?;
            left_bytes -= page.bytes;
            rows += page.content.len();
            if rows > MAX_LISTED {
                let problem = format!("the repo lists over {MAX_LISTED} files");
                let remedy = "delete what the model does not need";
                return Err(FetchError::refused(problem, remedy));
            } else if page.content.is_empty() && page.next.is_some() {
                return Err(HubError::Malformed.into());
            }
            let listed = page.content.into_iter().filter_map(Row::into_file);
            files.extend(listed.map(|file| (file.path.clone(), file)));
            next = page.next;
        }
        Ok(files.into_values().collect())
    }
}

impl Row {
    fn into_file(self) -> Option<Listed> {
        match self {
            Self::File {
                path,
                size,
                oid,
                lfs,
            } => Some(Listed {
                path,
                size,
                git_id: oid,
                is_lfs: lfs.is_some(),
            }),
            Self::Directory {} => None,
        }
    }
}
