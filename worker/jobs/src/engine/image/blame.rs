//! Whose fault it is that a candidate cannot be fetched.
//!
//! A miner can shape an error's text, so the text never decides. Control requests decide, and they
//! do not involve the miner's image.

use std::fmt::Display;
use std::io;

use indicatif::HumanBytes;
use reax_rules::{Blamed, Fault, ImageRef};
use tokio::time::timeout;

use super::host::Images;
use super::manifest::Manifest;
use super::registry::{ImageError, Repository, overdue};
use super::shared::references;
use crate::model_files::folder::free_bytes;

/// For each default registry, a much used public repository that no miner can write to.
const DEFAULT_CONTROLS: [(&str, &str); 3] = [
    ("docker.io", COMMON_CONTROL),
    ("ghcr.io", "containerd/busybox"),
    ("quay.io", "prometheus/busybox"),
];
/// What any other registry is asked for. It need not have it.
const COMMON_CONTROL: &str = "library/busybox";
const CONTROL_TAG: &str = "latest";
/// How much of a known layer shows the speed of the link.
const SAMPLE_BYTES: u64 = 4 << 20;
/// A download that runs out of time is to blame only if the sample is this many times as fast.
const SPEED_FACTOR: f64 = 8.0;

fn default_control_of(registry: &str) -> Option<&'static str> {
    let known = DEFAULT_CONTROLS.iter().find(|(name, _)| *name == registry);
    known.map(|(_, path)| *path)
}

fn outage(registry: &str, what: impl Display) -> Blamed {
    Blamed::host(format!("the registry {registry} is out of reach: {what}"))
}

impl Images<'_> {
    pub async fn blame(&self, image: &ImageRef, failure: ImageError) -> Blamed {
        match failure {
            ImageError::Refused(_) | ImageError::RegistryNotAllowed { .. } => {
                Blamed::miner(failure.to_string())
            }
            ImageError::Disk(_) | ImageError::RateLimited(_) => Blamed::host(failure.to_string()),
            ImageError::Absent(_) => self.blame_fetch(image, &failure.to_string(), None).await,
            ImageError::Transport { what, detail } => self.blame_fetch(image, &what, detail).await,
        }
    }

    async fn blame_fetch(&self, image: &ImageRef, what: &str, detail: Option<String>) -> Blamed {
        match self.control(image).await {
            Ok(()) => Blamed::unknown(format!("cannot get the image: {what}")).with_detail(detail),
            Err(host_fault) => host_fault,
        }
    }

    async fn control(&self, image: &ImageRef) -> Result<(), Blamed> {
        let docker_images = self.docker_images();
        docker_images.daemon().await?;
        if !self.pull {
            return Ok(());
        }
        let registry = image.registry();
        let repository =
            Repository::of(image, self.rules).map_err(|error| outage(registry, error))?;
        if !repository.registry_answers().await {
            return Err(outage(registry, "it does not answer /v2/"));
        }
        // A registry can be up while its tokens, its storage or Docker's own way to it are not.
        let controls = &self.rules.control_images;
        let Some(reference) = self.known_image(registry) else {
            return self.default_control(registry).await;
        };
        let fetched = match docker_images.published(reference).await {
            Ok(_) if matches!(docker_images.find(reference).await, Ok(Some(_))) => {
                docker_images.pull(reference).await.map(drop)
            }
            fetched => fetched.map(drop),
        };
        match fetched {
            Err(cause @ (ImageError::Transport { .. } | ImageError::RateLimited(_))) => Err(
                outage(registry, format!("a known image fails too: {cause}")),
            ),
            // The owner keeps a control image public, but a reference may have left its registry.
            Err(cause @ ImageError::Absent(_)) if controls.contains(reference) => {
                let what = format!("the control image {reference} fails too: {cause}");
                Err(outage(registry, what))
            }
            Err(ImageError::Absent(_)) => self.default_control(registry).await,
            _ => Ok(()),
        }
    }

    /// A control image or a reference on this registry.
    fn known_image(&self, registry: &str) -> Option<&ImageRef> {
        let controls = self.rules.control_images.iter();
        let mut images = controls.chain(references(self.track));
        images.find(|image| image.registry() == registry)
    }

    /// Fetches a manifest and a config, which takes the registry's tokens and its storage.
    /// Without `image`, they are those of the default control.
    async fn open_control(
        &self,
        registry: &str,
        image: Option<&ImageRef>,
    ) -> Result<(Repository, Manifest), ImageError> {
        let default = default_control_of(registry).unwrap_or(COMMON_CONTROL);
        let path = image.map_or(default.into(), ImageRef::repository);
        let mut repository = Repository::at(registry, path, self.rules)?;
        let digest = match image {
            Some(image) => image.digest.clone(),
            None => repository.resolve(CONTROL_TAG).await?,
        };
        let manifest = Manifest::fetch(&mut repository, &digest).await?;
        Ok((repository, manifest))
    }

    async fn default_control(&self, registry: &str) -> Result<(), Blamed> {
        let known = default_control_of(registry);
        match self.open_control(registry, None).await {
            Ok(_) | Err(ImageError::Refused(_)) => Ok(()),
            Err(ImageError::Absent(_)) if known.is_none() => Ok(()),
            Err(cause) => {
                let path = known.unwrap_or(COMMON_CONTROL);
                let what = format!("the default control {path} fails too: {cause}");
                Err(outage(registry, what + " (engine.control_images)"))
            }
        }
    }

    /// For layers of which only `received_bytes` have arrived in time.
    pub async fn blame_overdue(&self, image: &ImageRef, received_bytes: u64) -> Blamed {
        let limit = self.docker_images().time_limit();
        let blamed = self.blame(image, overdue(limit)).await;
        let registry = image.registry();
        if blamed.fault != Fault::Host && self.is_link_slow(registry, received_bytes).await {
            Blamed::host(format!(
                "the link to {registry} is too slow for engine.pull_s"
            ))
        } else {
            blamed
        }
    }

    async fn is_link_slow(&self, registry: &str, received_bytes: u64) -> bool {
        let control = self.open_control(registry, self.known_image(registry));
        let Ok((mut repository, Manifest { layers, .. })) = control.await else {
            return false;
        };
        let Some(layer) = layers.iter().max_by_key(|layer| layer.compressed_bytes) else {
            return false;
        };
        let bytes = layer.compressed_bytes.min(SAMPLE_BYTES);
        let share = bytes as f64 / (received_bytes.max(1) as f64 * SPEED_FACTOR);
        let limit = self.docker_images().time_limit().mul_f64(share.min(1.0));
        let limit = limit.min(repository.timeout);
        let mut unused = io::sink();
        // It stops after `bytes`, and only its time matters.
        let sample = repository.download("blobs", &layer.blob, bytes, &mut unused);
        timeout(limit, sample).await.is_err()
    }

    /// For a failed pull of an image that has passed the screen.
    pub async fn blame_pull(
        &self,
        image: &ImageRef,
        failure: ImageError,
        has_zstd: bool,
    ) -> Blamed {
        match self.docker_images().daemon().await {
            Ok(daemon) if has_zstd && !daemon.unpacks_zstd() => Blamed::host(format!(
                "Docker before 23 cannot unpack zstd layers; upgrade it ({failure})"
            )),
            _ => self.blame(image, failure).await,
        }
    }

    /// `bytes` are within the rules' limits by now, so a disk that cannot take them is the host's fault.
    pub async fn check_free_space(&self, bytes: u64) -> Result<(), Blamed> {
        let folder = self.docker_images().daemon().await?.image_folder();
        match folder.and_then(|folder| free_bytes(&folder).ok()) {
            Some(free) if free < bytes => Err(Blamed::host(format!(
                "Docker's disk has {} free, and the image needs {}",
                HumanBytes(free),
                HumanBytes(bytes)
            ))),
            _ => Ok(()),
        }
    }
}
