//! Getting a model's files: from the configured folder, or else from the Hub through a cache.

mod cache;
mod download;
mod download_lock;
mod eviction;
pub mod folder;
mod hub;

use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use reax_rules::ModelRef;
use reax_rules::admission::{Finding, Listing};
use serde::Deserialize;

use eviction::Gib;

pub use cache::Cache;
pub use eviction::Pinned;
pub use hub::Hub;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    pub folder: PathBuf,
    pub hub: bool,
    /// Otherwise `HF_ENDPOINT`, or else huggingface.co.
    pub hub_endpoint: Option<String>,
    pub cache: PathBuf,
    pub cache_gib: Gib,
    /// What a download must leave free of the cache's disk, which the store may share.
    pub min_free_gib: Gib,
    /// Public models that entries may start from, declared or not.
    pub known_bases: Vec<ModelRef>,
    /// What a new champion is compared with before its award. It is a known base too.
    pub official_base: Option<ModelRef>,
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            folder: "models".into(),
            hub: true,
            hub_endpoint: None,
            cache: "cache".into(),
            cache_gib: Gib::whole(1000),
            min_free_gib: Gib::whole(2),
            known_bases: Vec::new(),
            official_base: None,
        }
    }
}

impl ModelSettings {
    pub fn paths(&mut self) -> Vec<&mut PathBuf> {
        vec![&mut self.folder, &mut self.cache]
    }
}

/// What a listing must show before anything is downloaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// That it could be admitted.
    Entry,
    /// Only that it is not too large, so that its other defects can all be found.
    Draft,
    /// That it could be run.
    Other,
}

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("{}", Finding::problems(.0).join("; "))]
    Refused(Vec<Finding>),
    #[error("the repo or its revision is private, gated or missing")]
    Unreachable,
    #[error("the repo has no such revision")]
    RevisionMissing,
    #[error("the Hub failed")]
    Hub(#[source] hf_hub::HFError),
    #[error("the Hub timed out")]
    TimedOut,
    #[error("the Hub sent only {received} bytes of {path:?}, which it lists at {listed}")]
    Short {
        path: String,
        listed: u64,
        received: u64,
    },
    #[error("the Hub sent too much of {path:?}, which it lists at {listed} bytes")]
    Long { path: String, listed: u64 },
    #[error("{0:?} does not have the hash that the Hub lists")]
    Hash(String),
    #[error("the models in use leave too little of models.cache_gib; raise it by {0}")]
    OverBudget(HumanBytes),
    #[error("the cache's disk is too full; free {0}")]
    DiskFull(HumanBytes),
    #[error("another command is fetching it")]
    Busy,
    #[error("{} is not part of it; remove that", .0.display())]
    Stray(PathBuf),
    #[error("cannot use the model folder or cache")]
    Io(#[from] std::io::Error),
}

impl FetchError {
    fn refused(problem: impl Into<String>, remedy: &str) -> Self {
        Self::Refused(vec![Finding::new(problem, remedy)])
    }

    /// What the repo's owner must mend; otherwise the error is not the repo's.
    pub fn into_findings(self) -> Result<Vec<Finding>, Self> {
        let remedy = match self {
            Self::Refused(findings) => return Ok(findings),
            Self::Unreachable => "check its name, make it public, and turn off access requests",
            Self::RevisionMissing => "push the commit, and give its full hash",
            _ => return Err(self),
        };
        Ok(vec![Finding::new(self.to_string(), remedy)])
    }
}

/// Where a model's files are kept under `root`.
pub fn path_in(root: &Path, model: &ModelRef) -> PathBuf {
    root.join(model.repo.owner())
        .join(model.repo.name())
        .join(model.revision.as_str())
}

pub struct Fetched {
    /// Plain files that a sandbox can mount.
    pub dir: PathBuf,
    /// All the repo's files, also those that are never downloaded.
    pub listing: Listing,
}

impl Fetched {
    /// Call it before the files are checked.
    pub fn watch(&self) -> Result<folder::Watched, FetchError> {
        Ok(folder::Watched::new(self.dir.clone())?)
    }
}

pub struct Models {
    folder: PathBuf,
    cache: Option<Cache>,
}

impl Models {
    pub fn new(settings: &ModelSettings) -> Result<Self, FetchError> {
        let cache = settings.hub.then(|| Cache::of_worker(settings));
        Ok(Self {
            folder: settings.folder.clone(),
            cache: cache.transpose()?,
        })
    }

    /// Dropping it half-way is safe, and the next fetch goes on from there.
    pub async fn fetch(
        &self,
        model: &ModelRef,
        role: Role,
        pinned: &Pinned<'_>,
    ) -> Result<Fetched, FetchError> {
        let dir = path_in(&self.folder, model);
        match &self.cache {
            _ if dir.try_exists()? => Ok(Fetched {
                listing: folder::listing(&dir)?,
                dir,
            }),
            Some(cache) => cache.fetch(model, role, pinned).await,
            // With no source at all, the model's absence says nothing about its miner.
            None => Err(self
                .folder
                .metadata()
                .map_or_else(Into::into, |_| FetchError::Unreachable)),
        }
    }

    /// Whether a fetch would download nothing.
    pub fn has(&self, model: &ModelRef) -> bool {
        path_in(&self.folder, model).exists() || self.cache.iter().any(|cache| cache.has(model))
    }

    /// Whether a model that came from the Hub has since been made private, gated or deleted.
    pub async fn is_closed(&self, model: &ModelRef) -> bool {
        match &self.cache {
            Some(cache) if !path_in(&self.folder, model).exists() => cache.is_closed(model).await,
            _ => false,
        }
    }

    /// Has the next fetch verify a cached model, and download the files that are damaged.
    pub fn distrust(&self, model: &ModelRef) -> std::io::Result<()> {
        self.cache
            .iter()
            .try_for_each(|cache| cache.distrust(model))
    }

    /// Whether the Hub is off or the folder is absent.
    pub fn lacks_a_source(&self) -> bool {
        self.cache.is_none() || !self.folder.is_dir()
    }
}
