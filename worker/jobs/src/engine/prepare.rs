//! Fetches what a track needs before any engine can be measured: snapshots and reference images.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use reax_rules::engine::TrackModel;
use reax_rules::{Blamed, ImageRef, ModelRef, Repo};

use super::image::{DockerImages, compressed_bytes};
use crate::model_files::{FetchError, Hub, folder, path_in};

/// A manifest gives compressed sizes only. Docker holds a layer both ways while it unpacks it.
const DISK_PER_COMPRESSED_BYTE: u64 = 4;

#[derive(Debug, thiserror::Error)]
pub enum PrepareError {
    #[error("cannot get the snapshot of {0}")]
    Snapshot(Repo, #[source] FetchError),
    #[error(transparent)]
    Reference(#[from] Blamed),
    #[error("the disk of {} has {free} free, and {needed} are needed; make room", path.display())]
    NoRoom {
        path: PathBuf,
        free: HumanBytes,
        needed: HumanBytes,
    },
    #[error("cannot use {}", .0.display())]
    Folder(PathBuf, #[source] io::Error),
}

/// Each model's folder under `dir`, in the order of `models`. Nothing is fetched unless all fits.
#[tracing::instrument(skip_all)]
pub async fn prepare(
    docker_images: DockerImages<'_>,
    models: &[&TrackModel],
    hub_endpoint: Option<String>,
    dir: &Path,
) -> Result<Vec<PathBuf>, PrepareError> {
    let failed = |model: &ModelRef| {
        let repo = model.repo.clone();
        move |cause| PrepareError::Snapshot(repo, cause)
    };
    std::fs::create_dir_all(dir).map_err(|cause| PrepareError::Folder(dir.into(), cause))?;
    let mut snapshots = Vec::new();
    for (
        place,
        TrackModel {
            snapshot: model, ..
        },
    ) in models.iter().enumerate()
    {
        if models
            .iter()
            .take(place)
            .all(|earlier| earlier.snapshot != *model)
        {
            let hub = Hub::new(hub_endpoint.clone(), dir).map_err(failed(model))?;
            snapshots.push((model, hub.snapshot(model).await.map_err(failed(model))?));
        }
    }
    let references: BTreeSet<_> = models.iter().map(|model| &model.reference).collect();

    let missing = snapshots
        .iter()
        .map(|(_, snapshot)| snapshot.missing_bytes());
    let mut needs = vec![(dir.to_owned(), missing.fold(0, u64::saturating_add))];
    match docker_images.daemon().await?.image_folder() {
        _ if !docker_images.pull => {}
        Some(root) => needs.push((root, image_bytes(docker_images, &references).await?)),
        None => tracing::warn!("cannot see Docker's disk, so its room is not checked"),
    }
    check_free_space(needs)?;

    for image in references {
        docker_images.reference(image).await?;
    }
    for (model, snapshot) in snapshots {
        snapshot.complete().await.map_err(failed(model))?;
    }
    Ok(models
        .iter()
        .map(|model| path_in(dir, &model.snapshot))
        .collect())
}

/// About how much of Docker's disk the references that it lacks will take.
async fn image_bytes(
    docker_images: DockerImages<'_>,
    references: &BTreeSet<&ImageRef>,
) -> Result<u64, Blamed> {
    let mut layers = HashSet::new();
    let mut present = HashSet::new();
    for image in references {
        let host_fault = |cause| Blamed::host(format!("cannot get the reference {image}: {cause}"));
        match docker_images.find(image).await.map_err(host_fault)? {
            Some(local) => present.extend(local.diff_ids),
            None => layers.extend(
                docker_images
                    .published(image)
                    .await
                    .map_err(host_fault)?
                    .layers,
            ),
        }
    }
    let missing = layers
        .iter()
        .filter(|layer| !present.contains(&layer.diff_id));
    Ok(compressed_bytes(missing).saturating_mul(DISK_PER_COMPRESSED_BYTE))
}

/// Folders on one disk share its free space.
fn check_free_space(needs: Vec<(PathBuf, u64)>) -> Result<(), PrepareError> {
    let mut by_disk = BTreeMap::<_, u64>::new();
    for (path, bytes) in needs {
        let disk = path
            .metadata()
            .and_then(|metadata| Ok((metadata.dev(), folder::free_bytes(&path)?)));
        let (device, free) = disk.map_err(|cause| PrepareError::Folder(path.clone(), cause))?;
        let needed = by_disk.entry(device).or_default();
        *needed = needed.saturating_add(bytes);
        if *needed > free {
            return Err(PrepareError::NoRoom {
                path,
                free: HumanBytes(free),
                needed: HumanBytes(*needed),
            });
        }
    }
    Ok(())
}
