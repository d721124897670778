//! Models from the Hub, kept as plain folders of the files that the runner may need.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use reax_rules::model::admission::Listing;
use reax_rules::model::copies::Shape;
use reax_rules::{ModelRef, Repo};

use super::api::Listed;
use super::download::{Download, missing_bytes, partial_of};
use super::download_lock::{DownloadLock, kept_listing, listing_path, lock_for_eviction};
use super::error::FetchError;
use super::eviction::{Limits, Pins, evict_for_downloads};
use super::fetched::{Fetched, Role, path_in};
use super::hub::{Hub, wanted};
use super::settings::ModelSettings;

#[derive(Clone)]
pub struct Cache {
    pub(super) hub: Hub,
    limits: Limits,
    download_time: Duration,
}

fn listing_of(files: &[Listed]) -> Listing {
    Listing(
        files
            .iter()
            .map(|file| (file.path.clone(), file.size))
            .collect(),
    )
}

impl Cache {
    pub fn of_worker(settings: &ModelSettings) -> Result<Self, FetchError> {
        let hub = Hub::with_settings(settings)?.public_only();
        let limits = Limits {
            budget: Some(settings.cache_gib),
            min_free: settings.min_free_gib,
        };
        Ok(Self {
            hub,
            limits,
            download_time: settings.download_time(),
        })
    }

    /// One that evicts nothing.
    pub fn unlimited(hub: Hub) -> Self {
        Self {
            hub,
            limits: Limits::default(),
            download_time: ModelSettings::default().download_time(),
        }
    }

    /// A model's folder appears whole or not at all, and a cached model needs no contact with the Hub.
    #[tracing::instrument(skip_all, fields(repo = %model.repo))]
    pub async fn fetch(
        &self,
        model: &ModelRef,
        role: Role,
        pinned: Pins<'_>,
    ) -> Result<Fetched, FetchError> {
        let dir = path_in(&self.hub.root, model);
        if let Some(fetched) = Self::reuse(&dir)? {
            return Ok(fetched);
        }
        let files = match kept_listing(&listing_path(&dir)) {
            // Only the verification is left, which works even if the repo is gone.
            Some(files) if missing_bytes(&dir, &wanted(&files)) == 0 => files,
            _ => self.hub.list(model).await?,
        };
        let listing = listing_of(&files);
        let findings = match role {
            Role::Draft if listing.size_findings().is_empty() => Vec::new(),
            Role::Draft | Role::Entry => listing.entry_findings(),
            Role::Other => listing.model_findings(),
        };
        if !findings.is_empty() {
            return Err(FetchError::Refused(findings));
        }

        let mut download_lock = DownloadLock::take(&listing_path(&dir)).await?;
        if let Some(fetched) = Self::reuse(&dir)? {
            return Ok(fetched);
        }
        let eviction_lock = lock_for_eviction(&self.hub.root).await?;
        download_lock.keep(&files)?;
        if let Err(error) = evict_for_downloads(&self.hub.root, self.limits, &pinned()) {
            // Released first, so that the next eviction makes no room for this download.
            drop(download_lock);
            return Err(error);
        }
        drop(eviction_lock);
        let download = Download::new(self.hub.clone(), model, wanted(&files), download_lock);
        download.complete_within(self.download_time).await?;
        Ok(Fetched { dir, listing })
    }

    /// The commit that `main` names now.
    pub async fn head_of(&self, repo: &Repo) -> Result<ModelRef, FetchError> {
        self.hub.resolve(repo, "main").await
    }

    /// It downloads no file.
    pub async fn shape_of(&self, model: &ModelRef) -> Result<Shape, FetchError> {
        Ok(Shape {
            weight_bytes: listing_of(&self.hub.list(model).await?).weight_bytes(),
            architecture: self.hub.architecture(model).await?,
        })
    }

    fn reuse(dir: &Path) -> io::Result<Option<Fetched>> {
        let Some(files) = kept_listing(&listing_path(dir)).filter(|_| dir.is_dir()) else {
            return Ok(None);
        };
        File::open(listing_path(dir))?.set_modified(SystemTime::now())?;
        Ok(Some(Fetched {
            dir: dir.into(),
            listing: listing_of(&files),
        }))
    }

    pub fn locate(&self, model: &ModelRef) -> Option<PathBuf> {
        Some(path_in(&self.hub.root, model)).filter(|dir| dir.is_dir())
    }

    /// Only a clear answer from the Hub counts, so that a cached model outlasts an outage.
    pub async fn is_closed(&self, model: &ModelRef) -> bool {
        let reached = self.hub.confirm(model).await;
        reached.is_err_and(|error| error.is_denial())
    }

    pub fn distrust(&self, model: &ModelRef) -> io::Result<()> {
        let dir = path_in(&self.hub.root, model);
        if dir.is_dir() {
            fs::rename(&dir, partial_of(&dir))
        } else {
            Ok(())
        }
    }
}
