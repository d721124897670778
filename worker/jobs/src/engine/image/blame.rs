//! Whose fault it is that a candidate cannot be fetched.
//!
//! A miner can shape an error's text, so the text never decides. Control requests decide, and they
//! do not involve the miner's image.

use indicatif::HumanBytes;
use reax_rules::{Blamed, ImageRef};

use super::host::Images;
use super::registry::{ImageError, Repository};
use super::shared::references;
use crate::model_files::folder::free_bytes;

impl Images<'_> {
    pub async fn blame(&self, image: &ImageRef, failure: ImageError) -> Blamed {
        match failure {
            ImageError::Refused(_) | ImageError::RegistryNotAllowed { .. } => {
                Blamed::miner(failure.to_string())
            }
            ImageError::Disk(_) => Blamed::host(failure.to_string()),
            ImageError::Absent(_) | ImageError::Transport(_) => match self.control(image).await {
                Ok(()) => Blamed::unknown(format!("cannot get the image: {failure}")),
                Err(host_fault) => host_fault,
            },
        }
    }

    async fn control(&self, image: &ImageRef) -> Result<(), Blamed> {
        let docker_images = self.docker_images();
        docker_images.root().await?;
        if !self.pull {
            return Ok(());
        }
        let registry = image.registry();
        let outage =
            |what| Blamed::host(format!("the registry {registry} is out of reach: {what}"));
        let repository =
            Repository::of(image, self.rules).map_err(|error| outage(error.to_string()))?;
        if !repository.registry_answers().await {
            return Err(outage("it does not answer /v2/".into()));
        }
        // A registry can be up while its tokens, its storage or Docker's own way to it are not.
        let controls = &self.rules.control_images;
        let mut neighbours = controls.iter().chain(references(self.track));
        let Some(reference) = neighbours.find(|known| known.registry() == registry) else {
            return Ok(());
        };
        let fetched = match docker_images.published(reference).await {
            Ok(_) if matches!(docker_images.find(reference).await, Ok(Some(_))) => {
                docker_images.pull(reference).await.map(drop)
            }
            fetched => fetched.map(drop),
        };
        match fetched {
            Err(ImageError::Transport(cause)) => {
                Err(outage(format!("a known image fails too: {cause}")))
            }
            // A reference may have left its registry, but the owner keeps a control image public.
            Err(failure @ ImageError::Absent(_)) if controls.contains(reference) => Err(outage(
                format!("the control image {reference} fails too: {failure}"),
            )),
            _ => Ok(()),
        }
    }

    /// `bytes` are within the rules' limits by now, so a disk that cannot take them is the host's fault.
    pub async fn check_free_space(&self, bytes: u64) -> Result<(), Blamed> {
        match self
            .docker_images()
            .root()
            .await?
            .and_then(|root| free_bytes(&root).ok())
        {
            Some(free) if free < bytes => Err(Blamed::host(format!(
                "Docker's disk has {} free, and the image needs {}",
                HumanBytes(free),
                HumanBytes(bytes)
            ))),
            _ => Ok(()),
        }
    }
}
