//! The `[engine]` table of `worker.toml`: this machine's side of the engine track.

use std::num::NonZeroU32;
use std::path::PathBuf;

use reax_rules::engine::{Track, TrackModel};
use sealed_pools::engine::Holdout;
use serde::Deserialize;

use super::holdout::{HoldoutError, read_holdout};
use super::job::{HostSettings, Mode};
use crate::model_files::path_in;
use crate::sandbox::{FIRST_CARD, SandboxSettings};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EngineSettings {
    pub enabled: bool,
    /// For sockets, logs and layers that are being screened.
    pub workdir: PathBuf,
    /// As `engine-eval prepare --dir` fills it.
    pub weights: PathBuf,
    /// Without it no registry is contacted, and a digest may also be a local image's id.
    pub pull: bool,
    /// Otherwise `review/engines`.
    pub review_dir: Option<PathBuf>,
    /// The runner image in which layers are listed. Otherwise the sandbox's.
    pub screen_image: Option<String>,
    pub pins: Option<PathBuf>,
    pub holdout: Option<PathBuf>,
    /// The card of both tracks: an index or a UUID.
    pub gpu: String,
    /// Without it, the one that the track demands, or else Docker's.
    pub runtime: Option<String>,
    pub memory_mib: NonZeroU32,
    pub cpus: NonZeroU32,
}

impl Default for EngineSettings {
    fn default() -> Self {
        Self {
            enabled: false,
            workdir: "engines".into(),
            weights: "engines/weights".into(),
            pull: true,
            review_dir: None,
            screen_image: None,
            pins: None,
            holdout: None,
            gpu: FIRST_CARD.into(),
            runtime: None,
            memory_mib: const { NonZeroU32::new(65_536).unwrap() },
            cpus: const { NonZeroU32::new(8).unwrap() },
        }
    }
}

impl EngineSettings {
    pub fn paths(&mut self) -> Vec<&mut PathBuf> {
        let optional = self
            .pins
            .iter_mut()
            .chain(&mut self.holdout)
            .chain(&mut self.review_dir);
        [&mut self.workdir, &mut self.weights]
            .into_iter()
            .chain(optional)
            .collect()
    }

    pub fn read_holdout(&self) -> Result<Option<Holdout>, HoldoutError> {
        self.holdout
            .as_deref()
            .map(|path| read_holdout(path, Mode::Official))
            .transpose()
    }

    pub fn host(&self, sandbox: &SandboxSettings, track: &Track) -> HostSettings {
        let snapshot =
            |model: &TrackModel| (model.name.clone(), path_in(&self.weights, &model.snapshot));
        let runner = sandbox.runner.clone();
        let image = self.screen_image.clone().or(sandbox.docker_image());
        HostSettings {
            workdir: self.workdir.clone(),
            gpu: self.gpu.clone(),
            runtime: self.runtime.clone().or_else(|| track.runtime.clone()),
            memory_bytes: i64::from(self.memory_mib.get()) << 20,
            cpus: self.cpus.get().into(),
            pull: self.pull,
            snapshots: track.models.iter().map(snapshot).collect(),
            pins: self.pins.clone(),
            // Layers are listed in Docker and on the CPU, whatever the models get.
            sandbox: SandboxSettings {
                runner,
                image,
                ..SandboxSettings::default()
            },
            commands: None,
        }
    }
}
