//! Finds the folder of each model's snapshot on a miner's machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use reax_rules::engine::{Track, TrackModel};

use super::by_model::by_model;

pub struct Weights<'a> {
    /// A folder, or `MODEL=DIR,...` for a composite.
    pub given: Option<&'a str>,
    /// The models that are known to be measured, before any label has been read.
    pub models: Option<&'a [String]>,
    /// Whether plain processes run in place of images. They have no label, and may need no weights.
    pub has_stand_ins: bool,
    pub workdir: &'a Path,
}

impl Weights<'_> {
    /// The folders, by model name.
    pub fn snapshots(&self, track: &Track) -> anyhow::Result<BTreeMap<String, PathBuf>> {
        let all = || track.models.iter().map(|model| &model.name);
        let for_all = |folder: PathBuf| all().map(|name| (name.clone(), folder.clone())).collect();
        let snapshots = match self.given {
            None if self.has_stand_ins => for_all(std::path::absolute(self.workdir.join("empty"))?),
            Some(path) if self.has_stand_ins && !path.contains('=') => {
                for_all(existing_folder("--weights", path.as_ref())?)
            }
            _ => self.given_snapshots(track)?,
        };
        let needed: Vec<&String> = match self.models {
            Some(names) => names.iter().collect(),
            None if self.has_stand_ins => all().collect(),
            None => Vec::new(),
        };
        if let Some(name) = needed.iter().find(|name| !snapshots.contains_key(**name)) {
            bail!("--weights has no folder for {name}");
        }
        ensure!(
            !snapshots.is_empty(),
            "--weights is needed; `prepare` fetches them and prints its value"
        );
        Ok(snapshots)
    }

    /// A model with no folder of its own takes that of another with the same snapshot.
    fn given_snapshots(&self, track: &Track) -> anyhow::Result<BTreeMap<String, PathBuf>> {
        let given = by_model(track, self.given).context("--weights")?;
        let path = |model: &TrackModel| {
            let alike = track
                .models
                .iter()
                .filter(|other| other.snapshot == model.snapshot);
            let path = [model]
                .into_iter()
                .chain(alike)
                .find_map(|model| given.get(&model.name))?;
            Some(existing_folder("--weights", path.as_ref()).map(|path| (model.name.clone(), path)))
        };
        track.models.iter().filter_map(path).collect()
    }
}

/// Its absolute path. An error names the `flag` that gave it.
pub fn existing_folder(flag: &str, path: &Path) -> anyhow::Result<PathBuf> {
    ensure!(path.is_dir(), "{flag}: {} is not a folder", path.display());
    Ok(path.canonicalize()?)
}
