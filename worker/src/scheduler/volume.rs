//! Which of the worker's folders belong in a cluster's shared volume, and which must stay out.

use std::io;
use std::path::{Path, PathBuf};

use reax_jobs::model_files::folder::{nearest_existing, write_readable};

use crate::config::{Config, paths};

#[derive(Debug, thiserror::Error)]
pub enum VolumeError {
    #[error("cannot write in sandbox.kubernetes.volume_dir, {0}; mount the claim's volume there")]
    Unwritable(PathBuf, #[source] io::Error),
    #[error("{0} must lie in sandbox.kubernetes.volume_dir, so that the nodes can read the models")]
    ModelsOutside(&'static str),
    #[error(
        "{0} lies in sandbox.kubernetes.volume_dir, which every node can read; move one of them"
    )]
    PrivateInside(PathBuf),
    #[error(
        "the jobs do not see the files in sandbox.kubernetes.volume_dir; mount the volume of sandbox.kubernetes.claim there"
    )]
    OtherFiles,
}

pub fn check_volume_paths(config: &Config) -> Result<(), VolumeError> {
    let given = &config.sandbox.kubernetes.volume_dir;
    let unwritable = |error| VolumeError::Unwritable(given.clone(), error);
    let volume = given.canonicalize().map_err(unwritable)?;
    let is_inside = |path: &Path| {
        let real = nearest_existing(path).canonicalize();
        real.is_ok_and(|real| real.starts_with(&volume))
    };
    let private = [&config.dir, &config.pools.v5_dir, &config.pools.sealed_dir];
    let mut private = private.into_iter().chain(&config.engine.holdout);
    if let Some(path) = private.find(|path| is_inside(path)) {
        return Err(VolumeError::PrivateInside(path.clone()));
    }
    let models = &config.models;
    if models.hub && !is_inside(&models.cache) {
        return Err(VolumeError::ModelsOutside("models.cache"));
    } else if models
        .folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
        && !is_inside(&models.folder)
    {
        return Err(VolumeError::ModelsOutside("models.folder"));
    }
    write_readable(
        &paths::mountable_dir(config).join("README"),
        b"A REAX worker keeps its sample model here.\n",
    )
    .map_err(unwritable)
}
