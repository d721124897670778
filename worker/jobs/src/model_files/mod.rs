//! Getting a model's files: from the configured folder, or else from the Hub through a cache.

mod api;
mod cache;
mod client;
mod control;
mod default_bases;
mod download;
mod download_lock;
mod error;
mod eviction;
mod fetched;
mod file_hash;
pub mod folder;
mod hub;
mod readme;
mod settings;
pub mod snapshot;
mod transfer;

use std::path::PathBuf;

use reax_rules::model::copies::Shape;
use reax_rules::{Fault, ModelRef, Repo};

pub use cache::Cache;
pub use default_bases::DefaultBase;
pub use download_lock::listing_path;
pub use error::{FetchError, HubError};
pub use eviction::{Pinned, Pins};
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

    /// Dropping it half-way is safe, and the next fetch goes on from there. It hashes and writes on
    /// the thread that polls it.
    pub async fn fetch(
        &self,
        model: &ModelRef,
        role: Role,
        pinned: Pins<'_>,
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

    /// `None` if its repo has none, or is closed.
    pub async fn readme(&self, model: &ModelRef) -> Result<Option<String>, FetchError> {
        let dir = path_in(&self.folder, model);
        let bytes = match &self.cache {
            Some(cache) if !dir.try_exists()? => readme::at_hub(&cache.hub, model).await?,
            _ => readme::in_folder(&dir)?,
        };
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into()))
    }

    /// The model's folder, if a fetch would download nothing.
    pub fn locate(&self, model: &ModelRef) -> Option<PathBuf> {
        let own = Some(path_in(&self.folder, model)).filter(|dir| dir.exists());
        own.or_else(|| self.cache.as_ref()?.locate(model))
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

    /// Whose fault it is that a model cannot be had. Admission judges a closed repo itself.
    pub fn fault_of(&self, error: &FetchError) -> Fault {
        match error {
            FetchError::Unreachable if self.lacks_a_source() => Fault::Host,
            // The Hub may close a repo without its miner's doing.
            FetchError::Refused(_) | FetchError::Unreachable | FetchError::RevisionMissing => {
                Fault::Unknown
            }
            // These come only while the control works, so they are failures of this repo alone.
            FetchError::Hub(_)
            | FetchError::TimedOut
            | FetchError::Short { .. }
            | FetchError::Long { .. }
            | FetchError::Hash(_) => Fault::Unknown,
            FetchError::HubDown { .. }
            | FetchError::RateLimited(_)
            | FetchError::SlowLink
            | FetchError::BadEndpoint
            | FetchError::NoClient(_)
            | FetchError::OverBudget(_)
            | FetchError::DiskFull(_)
            | FetchError::Busy
            | FetchError::Stray(_)
            | FetchError::Io(_) => Fault::Host,
        }
    }

    /// Whether the Hub is off or the folder is absent.
    fn lacks_a_source(&self) -> bool {
        self.cache.is_none() || !self.folder.is_dir()
    }
}
