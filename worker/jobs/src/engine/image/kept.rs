//! The miners' images that Docker keeps for the worker.
//!
//! Each has a tag with the digest that was committed. An image gets it only after every check, and
//! `docker image prune` spares an image with a tag.

use std::collections::{BTreeSet, HashMap};

use bollard::Docker;
use bollard::errors::Error;
use bollard::models::ImageSummary;
use bollard::query_parameters::{ListImagesOptions, TagImageOptions};
use reax_common::text::error_chain;
use reax_rules::{Blamed, Digest};

use super::docker::remove_name;

pub struct KeptImages<'a> {
    pub docker: &'a Docker,
    /// The label of a work folder, so that two workers keep theirs apart.
    pub owner: &'a str,
}

fn failed(error: Error) -> Blamed {
    Blamed::host(format!(
        "Docker cannot keep images: {}",
        error_chain(&error)
    ))
}

/// The names by digest alone. A worker that is killed just after the tag leaves one, which would keep
/// the image for good.
fn pulled_names(image: &ImageSummary) -> impl Iterator<Item = &String> {
    image.repo_digests.iter().filter(|name| {
        let repository = name.split('@').next();
        (image.repo_tags.iter()).all(|tag| tag.rsplit_once(':').map(|tag| tag.0) != repository)
    })
}

impl KeptImages<'_> {
    /// No registry can have this name.
    fn repository(&self) -> String {
        format!("reax.invalid/{}", self.owner)
    }

    fn name(&self, digest: &Digest) -> String {
        format!("{}:{}", self.repository(), digest.as_str())
    }

    /// Docker's id of the image.
    pub async fn find(&self, digest: &Digest) -> Result<Option<String>, Blamed> {
        match self.docker.inspect_image(&self.name(digest)).await {
            Err(Error::DockerResponseServerError {
                status_code: 404, ..
            }) => Ok(None),
            image => Ok(image.map_err(failed)?.id),
        }
    }

    pub async fn add(&self, digest: &Digest, id: &str) -> Result<(), Blamed> {
        let tag = TagImageOptions {
            repo: Some(self.repository()),
            tag: Some(digest.as_str().into()),
        };
        self.docker.tag_image(id, Some(tag)).await.map_err(failed)
    }

    /// Removes all others, and gives those that are left.
    pub async fn retain(&self, wanted: &BTreeSet<Digest>) -> Result<BTreeSet<Digest>, Error> {
        let ours = ListImagesOptions {
            filters: Some(HashMap::from([(
                "reference".into(),
                vec![self.repository()],
            )])),
            ..Default::default()
        };
        let images = self.docker.list_images(Some(ours)).await?;
        for leftover in images.iter().flat_map(pulled_names) {
            remove_name(self.docker, leftover).await?;
        }
        let prefix = format!("{}:", self.repository());
        let names = images.iter().flat_map(|image| &image.repo_tags);
        let digests: BTreeSet<Digest> = names
            .filter_map(|name| name.strip_prefix(&prefix)?.to_owned().try_into().ok())
            .collect();
        for needless in digests.difference(wanted) {
            remove_name(self.docker, &self.name(needless)).await?;
        }
        Ok(&digests & wanted)
    }
}
