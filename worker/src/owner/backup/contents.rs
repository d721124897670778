//! The files that a backup copies as they are: all that a worker needs, and cannot fetch again.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use reax_jobs::model_files::{listing_path, path_in};
use reax_store::Store;
use walkdir::{DirEntry, WalkDir};

use super::outside::name_in_backup;
use crate::config::Config;
use crate::pools::Pools;

/// `OWNER/NAME/REVISION`
const MODEL_DEPTH: usize = 3;

/// A file, or a folder with all that is in it.
pub struct Part {
    pub path: PathBuf,
    /// Its path in the backup.
    pub name: PathBuf,
    /// The sandbox's user must be able to read a model. The store matters more, so a backup goes on without one.
    pub is_model: bool,
}

impl Part {
    /// Each file and folder, with its path in the backup.
    pub fn entries(&self) -> impl Iterator<Item = io::Result<(DirEntry, PathBuf)>> {
        WalkDir::new(&self.path)
            .follow_links(true)
            .into_iter()
            .map(|entry| {
                let entry = entry?;
                let below = entry
                    .path()
                    .strip_prefix(&self.path)
                    .map_err(io::Error::other)?;
                let name = self.name.components().chain(below.components()).collect();
                Ok((entry, name))
            })
    }

    pub fn mode_of(&self, entry: &DirEntry) -> u32 {
        let mode = if entry.file_type().is_dir() {
            0o755
        } else {
            0o644
        };
        if self.is_model { mode } else { mode & 0o700 }
    }
}

/// The models come last. `store` is the backup's, so that the pools are no older than it.
pub fn parts(config: &Config, store: &Store, has_models: bool) -> anyhow::Result<Vec<Part>> {
    let pools = Pools { config, store };
    // A damaged store is worth a backup too.
    let state = store.state().unwrap_or_else(|error| {
        tracing::warn!("the backup lacks activated pools and the title holders' files: {error}");
        Default::default()
    });
    let mut private: Vec<_> = pools
        .all_paths(&state)?
        .iter()
        .flat_map(|paths| paths.files())
        .collect();
    private.extend([
        config.review_dir(),
        config.engine_review_dir(),
        config.chain.snapshot.clone(),
        config.next_signing_key_path(),
    ]);
    private.extend(
        [&config.engine.holdout, &config.api.token_file]
            .into_iter()
            .flatten()
            .cloned(),
    );

    let mut models = Vec::from_iter(config.engine.pins.clone());
    // A missing model folder tells the worker that its models must still be restored.
    let folder = &config.models.folder;
    if folder
        .read_dir()
        .is_ok_and(|mut models| models.next().is_none())
    {
        models.push(folder.clone());
    } else if has_models {
        let revisions = WalkDir::new(folder)
            .follow_links(true)
            .min_depth(MODEL_DEPTH)
            .max_depth(MODEL_DEPTH);
        models.extend(revisions.into_iter().flatten().map(DirEntry::into_path));
    }
    // Their miners can delete the repos, and a holder that cannot be run blocks every challenge.
    for holder in state
        .model
        .active(state.model.holders())
        .filter(|_| has_models)
    {
        let cached = path_in(&config.models.cache, &holder.commitment.model);
        if cached.is_dir() {
            models.extend([listing_path(&cached), cached]);
        }
    }

    let private = private.into_iter().map(|path| (path, false));
    let mut taken = HashSet::<PathBuf>::new();
    let mut parts = Vec::new();
    for (path, is_model) in private.chain(models.into_iter().map(|path| (path, true))) {
        let name = name_in_backup(&config.dir, &path);
        if path.exists() && !name.ancestors().any(|above: &Path| taken.contains(above)) {
            taken.insert(name.clone());
            parts.push(Part {
                path,
                name,
                is_model,
            });
        }
    }
    parts.retain(|part| {
        let defect = part
            .entries()
            .find_map(Result::err)
            .filter(|_| part.is_model);
        defect
            .inspect(|error| tracing::warn!("the backup lacks {}: {error}", part.path.display()))
            .is_none()
    });
    Ok(parts)
}
