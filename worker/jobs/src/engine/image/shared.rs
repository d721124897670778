//! The layers of a track's reference images, which are not screened.

use std::collections::{BTreeSet, HashSet};

use reax_rules::ImageRef;
use reax_rules::engine::Track;

use super::docker::DockerImages;
use super::manifest::Layer;
use super::registry::ImageError;

#[derive(Default)]
pub struct Shared {
    pub diff_ids: HashSet<String>,
    /// Those known with their blobs. Only they need no download: a diff id alone is the miner's claim.
    pub layers: HashSet<Layer>,
    /// The references whose layers neither Docker nor a registry could list.
    pub unknown: Vec<ImageRef>,
    /// Whether a failure, not an absence, left one unknown.
    pub has_failed: bool,
}

pub fn references(track: &Track) -> BTreeSet<&ImageRef> {
    track.models.iter().map(|model| &model.reference).collect()
}

impl Shared {
    pub async fn of(track: &Track, docker_images: DockerImages<'_>) -> Self {
        let mut shared = Self::default();
        for image in references(track) {
            let local = docker_images
                .find(image)
                .await
                .map(|found| found.map(|local| local.diff_ids));
            let remote = docker_images.published(image).await.map(|manifest| {
                shared.layers.extend(manifest.layers.iter().cloned());
                Some(manifest.diff_ids())
            });
            let is_failure = |lookup: &Result<_, _>| {
                matches!(
                    lookup,
                    Err(ImageError::Transport { .. } | ImageError::RateLimited(_))
                )
            };
            let has_failed = is_failure(&local) || is_failure(&remote);
            match [local, remote].into_iter().flatten().flatten().next() {
                Some(diff_ids) => shared.diff_ids.extend(diff_ids),
                None => {
                    shared.unknown.push(image.clone());
                    shared.has_failed |= has_failed;
                }
            }
        }
        shared
    }
}
