//! The cache's disk budget, and which models go to meet it.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use indicatif::HumanBytes;
use reax_rules::ModelRef;
use walkdir::WalkDir;

use super::download::{missing_bytes, partial_of};
use super::download_lock::{DownloadLock, LISTING_EXTENSION, kept_listing, listing_path};
use super::error::FetchError;
use super::fetched::path_in;
use super::folder;
use super::hub::wanted;
use super::settings::Gib;

#[derive(Clone, Copy, Default)]
pub struct Limits {
    /// Without one, nothing is evicted.
    pub budget: Option<Gib>,
    pub min_free: Gib,
}

/// The models that a fetch must spare.
#[derive(Clone, Default)]
pub struct Pinned {
    pub always: HashSet<ModelRef>,
    /// These go only after all that are not pinned, and the last of them first.
    pub if_possible: Vec<ModelRef>,
}

/// Tells what is pinned at the moment of an eviction, since other models come into use while a fetch runs.
pub type Pins<'a> = &'a (dyn Fn() -> Pinned + Sync);

/// A model in the cache, whole or in part.
struct Stored {
    model: ModelRef,
    dir: PathBuf,
    used: SystemTime,
    bytes: u64,
    /// What a download that is under way has yet to write.
    coming_bytes: u64,
    is_locked: bool,
}

/// Frees space for every download that holds a lock, the caller's among them. It evicts the least
/// recently used models, and none unless that is enough.
pub fn evict_for_downloads(root: &Path, limits: Limits, pinned: &Pinned) -> Result<(), FetchError> {
    let mut stored = survey(root)?;
    let sum = |of: fn(&Stored) -> u64| stored.iter().map(of).fold(0, u64::saturating_add);
    let held = sum(|cached| cached.bytes);
    let coming = sum(|cached| cached.coming_bytes);
    let budget = limits.budget.map_or(u64::MAX, |budget| budget.bytes());
    let over_budget = held.saturating_add(coming).saturating_sub(budget);
    let free = folder::free_bytes(root)?;
    let over_disk = coming
        .saturating_add(limits.min_free.bytes())
        .saturating_sub(free);
    if coming == 0 {
        return Ok(());
    }

    stored.retain(|cached| limits.budget.is_some() && !cached.is_locked);
    stored.retain(|cached| !pinned.always.contains(&cached.model));
    let evictable = stored
        .iter()
        .map(|cached| cached.bytes)
        .fold(0, u64::saturating_add);
    if over_budget > evictable {
        return Err(FetchError::OverBudget(HumanBytes(over_budget - evictable)));
    }
    if over_disk > evictable {
        return Err(FetchError::DiskFull(HumanBytes(over_disk - evictable)));
    }
    stored.sort_by_cached_key(|cached| {
        let mut needed = pinned.if_possible.iter();
        let place = needed.position(|model| *model == cached.model);
        (place.map(Reverse), cached.used)
    });
    let mut lacking = over_budget.max(over_disk);
    for model in stored {
        if lacking > 0 {
            lacking = lacking.saturating_sub(model.evict()?);
        }
    }
    Ok(())
}

/// Whatever else is in the folder is neither counted nor touched.
fn survey(root: &Path) -> io::Result<Vec<Stored>> {
    let mut stored = Vec::new();
    // A folder that cannot be read, such as `lost+found`, holds none of our models.
    for entry in WalkDir::new(root)
        .min_depth(3)
        .max_depth(3)
        .into_iter()
        .flatten()
    {
        let Some(model) = listed_model(root, entry.path()) else {
            continue;
        };
        let dir = path_in(root, &model);
        let is_locked = DownloadLock::try_take(entry.path())?.is_none();
        let files = kept_listing(entry.path())
            .filter(|_| is_locked)
            .unwrap_or_default();
        stored.push(Stored {
            used: entry.metadata()?.modified()?,
            bytes: bytes_under(&dir).saturating_add(bytes_under(&partial_of(&dir))),
            coming_bytes: missing_bytes(&dir, &wanted(&files)),
            is_locked,
            model,
            dir,
        });
    }
    Ok(stored)
}

/// The model whose listing is at `path`.
fn listed_model(root: &Path, path: &Path) -> Option<ModelRef> {
    let (repo, name) = path.strip_prefix(root).ok()?.to_str()?.rsplit_once('/')?;
    let revision = name.strip_suffix(LISTING_EXTENSION)?.strip_suffix('.')?;
    Some(ModelRef {
        repo: repo.parse().ok()?,
        revision: revision.parse().ok()?,
    })
}

fn bytes_under(dir: &Path) -> u64 {
    let entries = WalkDir::new(dir)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.metadata().ok());
    entries
        .filter(|metadata| metadata.is_file())
        .map(|metadata| metadata.len())
        .fold(0, u64::saturating_add)
}

impl Stored {
    /// Gives the bytes that it freed.
    fn evict(self) -> io::Result<u64> {
        let Some(_download_lock) = DownloadLock::try_take(&listing_path(&self.dir))? else {
            return Ok(0);
        };
        tracing::info!("evicting {} ({})", self.model, HumanBytes(self.bytes));
        let partial = partial_of(&self.dir);
        let remove_partial = || {
            if partial.exists() {
                fs::remove_dir_all(&partial)
            } else {
                Ok(())
            }
        };
        remove_partial()?;
        if self.dir.exists() {
            // Renamed first, so that a crash leaves no half of a model under a whole one's name.
            fs::rename(&self.dir, &partial)?;
            remove_partial()?;
        }
        fs::remove_file(listing_path(&self.dir))?;
        Ok(self.bytes)
    }
}
