//! Getting a model's files: from the configured folder, or else from the Hub through a cache.

mod cache;
mod cache_copy;
mod default_bases;
mod download;
mod download_lock;
mod error;
mod eviction;
mod fetched;
pub mod folder;
mod hub;
mod settings;

use std::path::PathBuf;

use reax_rules::model::copies::Shape;
use reax_rules::{ModelRef, Repo};

pub use cache::Cache;
pub use cache_copy::copy_cached;
pub use default_bases::DefaultBase;
pub use error::FetchError;
pub use eviction::Pinned;
pub use fetched::{Fetched, Role, path_in};
pub use hub::Hub;
pub use settings::ModelSettings;

#[derive(Clone)]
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

    /// The commit that `main` names at the Hub now.
    pub async fn head_of(&self, repo: &Repo) -> Result<ModelRef, FetchError> {
        let cache = self.cache.as_ref().ok_or(FetchError::Unreachable)?;
        cache.head_of(repo).await
    }

    /// It opens and downloads no file.
    pub async fn shape_of(&self, model: &ModelRef) -> Result<Shape, FetchError> {
        let dir = path_in(&self.folder, model);
        match &self.cache {
            _ if dir.try_exists()? => Ok(Shape {
                architecture: None,
                weight_bytes: folder::listing(&dir)?.weight_bytes(),
            }),
            Some(cache) => cache.shape_of(model).await,
            None => Err(FetchError::Unreachable),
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
