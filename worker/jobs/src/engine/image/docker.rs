//! The images that the Docker engine holds.

use std::io::Write;
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error;
use bollard::query_parameters::RemoveImageOptions;
use futures_util::TryStreamExt;
use reax_common::text::error_chain;
use reax_rules::engine::EngineRules;
use reax_rules::engine::static_check::Settings;
use reax_rules::{Blamed, Digest, ImageRef};

use super::daemon::Daemon;
use super::manifest::{self, Manifest};
use super::pull::{docker_host, pull};
use super::registry::{ImageError, Repository, within};
use crate::model_files::folder;
use crate::sandbox::uninterrupted;

#[derive(Clone, Copy)]
pub struct DockerImages<'a> {
    pub docker: &'a Docker,
    pub rules: &'a EngineRules,
    pub pull: bool,
}

/// An image as Docker reads it.
pub struct Local {
    pub id: String,
    pub bytes: u64,
    pub diff_ids: Vec<String>,
    pub settings: Settings,
}

fn failed(error: Error) -> ImageError {
    let message = match error {
        Error::DockerStreamError { error } => error,
        error => error_chain(&error),
    };
    ImageError::of_docker(&message)
}

impl DockerImages<'_> {
    pub fn allows(&self, image: &ImageRef) -> Result<(), ImageError> {
        let registry = image.registry();
        let allowed = &self.rules.registries;
        if allowed.iter().any(|name| name == registry) {
            return Ok(());
        }
        Err(ImageError::RegistryNotAllowed {
            registry: registry.into(),
            allowed: allowed.clone(),
        })
    }

    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(self.rules.pull_s.into())
    }

    /// By its repo digest. Where nothing is pulled, the digest may also be an image's id.
    pub async fn find(&self, image: &ImageRef) -> Result<Option<Local>, ImageError> {
        match self.inspect(&image.to_string()).await? {
            None if !self.pull => self.find_id(&image.digest).await,
            found => Ok(found),
        }
    }

    pub async fn find_id(&self, id: &Digest) -> Result<Option<Local>, ImageError> {
        self.inspect(&format!("sha256:{}", id.as_str())).await
    }

    async fn inspect(&self, name: &str) -> Result<Option<Local>, ImageError> {
        let image = match self.docker.inspect_image(name).await {
            Err(Error::DockerResponseServerError {
                status_code: 404, ..
            }) => return Ok(None),
            image => image.map_err(failed)?,
        };
        let os = image.os.unwrap_or_default();
        let architecture = image.architecture.unwrap_or_default();
        Ok(Some(Local {
            id: image.id.unwrap_or_else(|| name.into()),
            bytes: image.size.unwrap_or(0).unsigned_abs(),
            diff_ids: image
                .root_fs
                .and_then(|root| root.layers)
                .unwrap_or_default(),
            settings: manifest::settings(os, architecture, image.config),
        }))
    }

    pub async fn pull(&self, image: &ImageRef) -> Result<Local, ImageError> {
        within(self.time_limit(), pull(&docker_host(), image)).await?;
        self.find(image)
            .await?
            .ok_or_else(|| ImageError::transport("Docker did not keep it"))
    }

    /// The id of a reference, which is pulled if need be, and kept.
    pub async fn reference(&self, image: &ImageRef) -> Result<String, Blamed> {
        let fetch = async {
            match self.find(image).await? {
                Some(local) => Ok(local),
                None if self.pull => {
                    self.allows(image)?;
                    tracing::info!("pulling {image}");
                    self.pull(image).await
                }
                None => Err(ImageError::Refused(
                    "Docker lacks it; run `engine-eval prepare`".into(),
                )),
            }
        };
        let host_fault = |cause| Blamed::host(format!("cannot get the reference {image}: {cause}"));
        Ok(fetch.await.map_err(host_fault)?.id)
    }

    /// Writes what `docker save` would.
    pub async fn save(&self, id: &str, to: &Path) -> Result<(), ImageError> {
        // Older engines send nothing until they have made a whole copy of their own.
        let docker = self.docker.clone().with_timeout(self.time_limit());
        let mut chunks = pin!(docker.export_image(id));
        let mut file = folder::create_readable(to)?;
        // Twice the limit allows for headers; the screen holds the layers to the limit itself.
        let mut left = self.rules.max_unpacked_bytes.saturating_mul(2);
        let copy = async {
            while let Some(chunk) = chunks.try_next().await.map_err(failed)? {
                let too_large = || ImageError::Refused("it unpacks to more than the limit".into());
                left = left.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
                file.write_all(&chunk)?;
            }
            Ok(())
        };
        within(self.time_limit(), copy).await
    }

    pub async fn daemon(&self) -> Result<Daemon, Blamed> {
        let info = self.docker.info().await;
        info.map(Daemon)
            .map_err(|error| Blamed::host(failed(error).to_string()))
    }
}

/// Docker deletes an image with its last name only.
pub async fn remove_name(docker: &Docker, name: &str) -> Result<(), Error> {
    let options = RemoveImageOptions {
        noprune: true,
        ..Default::default()
    };
    match docker.remove_image(name, Some(options), None).await {
        Err(Error::DockerResponseServerError {
            status_code: 404, ..
        }) => Ok(()),
        removed => removed.map(drop),
    }
}

/// Owns the name under which an image is pulled.
pub struct Pulled {
    pub docker: Docker,
    pub image: ImageRef,
}

impl Drop for Pulled {
    fn drop(&mut self) {
        let name = self.image.to_string();
        let removal = remove_name(&self.docker, &name);
        if let Err(error) = uninterrupted(removal) {
            tracing::warn!(
                "cannot remove the image {}: {}",
                self.image,
                error_chain(&error)
            );
        }
    }
}

impl DockerImages<'_> {
    /// A reference's manifest, where its registry may be asked.
    pub async fn published(&self, image: &ImageRef) -> Result<Manifest, ImageError> {
        if !self.pull {
            return Err(ImageError::Refused("pulling is off".into()));
        }
        self.allows(image)?;
        Manifest::fetch(&mut Repository::of(image, self.rules)?, &image.digest).await
    }
}
