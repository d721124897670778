//! What is asked of a fetch, what it gives, and where the files lie.

use std::path::{Path, PathBuf};

use reax_rules::ModelRef;
use reax_rules::model::admission::Listing;

use super::error::FetchError;
use super::folder;

/// What a listing must show before anything is downloaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// That it could be admitted.
    Entry,
    /// Only that it is not too large, so that its other defects can all be found.
    Draft,
    /// That it could be run.
    Other,
}

/// Where a model's files are kept under `root`.
pub fn path_in(root: &Path, model: &ModelRef) -> PathBuf {
    root.join(model.repo.owner())
        .join(model.repo.name())
        .join(model.revision.as_str())
}

pub struct Fetched {
    /// Plain files that a sandbox can mount.
    pub dir: PathBuf,
    /// All the repo's files, also those that are never downloaded.
    pub listing: Listing,
}

impl Fetched {
    /// Call it before the files are checked.
    pub fn watch(&self) -> Result<folder::Watched, FetchError> {
        Ok(folder::Watched::new(self.dir.clone())?)
    }
}
