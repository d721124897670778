//! A Hub and a cache, without a worker around them.

use std::path::{Path, PathBuf};

use reax_jobs::model::samples;
use reax_jobs::model_files::{FetchError, Fetched, ModelSettings, Models, Pinned, Role};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::*;

pub const NAMES: [&str; 4] = ["a", "b", "c", "d"];
pub const WEIGHTS: &str = "model.safetensors";

/// A Hub with the same sample under four names, and a cache.
pub struct Shelf {
    pub dir: TempDir,
    pub hub: MockHub,
    pub settings: ModelSettings,
    pub runtime: Runtime,
}

impl Shelf {
    pub fn with_room_for(models: u32) -> Self {
        let dir = TempDir::new().unwrap();
        let on_hub = dir.path().join("on-hub");
        samples::write("expert", &on_hub).unwrap();
        let hub = MockHub::serving(model_ref(NAMES[0]), on_hub.clone());
        for name in &NAMES[1..] {
            hub.add(model_ref(name), on_hub.clone());
        }
        let settings = ModelSettings {
            folder: dir.path().join("models"),
            hub_endpoint: Some(hub.url.clone()),
            cache: dir.path().join("cache"),
            cache_gib: room_for(models, &on_hub).try_into().unwrap(),
            ..ModelSettings::default()
        };
        Self {
            dir,
            hub,
            settings,
            runtime: Runtime::new().unwrap(),
        }
    }

    pub async fn fetching(&self, name: &str, keep: &Pinned) -> Result<Fetched, FetchError> {
        Models::new(&self.settings)?
            .fetch(&model_ref(name), Role::Other, &|| keep.clone())
            .await
    }

    pub fn fetch(&self, name: &str) -> Result<Fetched, FetchError> {
        self.runtime
            .block_on(self.fetching(name, &Pinned::default()))
    }

    pub fn fetch_all(&self, names: &[&str]) {
        for name in names {
            self.assert_whole(&self.fetch(name).unwrap().dir);
        }
    }

    /// Starts a download and drops it once 1,000 bytes of the weights have arrived.
    pub fn abandon(&self, name: &str) {
        self.abandon_with(name, &[WEIGHTS]);
    }

    /// The same, with 1,000 bytes of each of these files.
    pub fn abandon_with(&self, name: &str, files: &[&str]) {
        self.hub
            .change(|hub| (hub.cuts_after, hub.stalls) = (Some(1000), true));
        let partial = self.place(name).with_added_extension("partial");
        let is_begun = |file| {
            partial
                .join(file)
                .metadata()
                .is_ok_and(|metadata| metadata.len() == 1000)
        };
        let has_arrived = async {
            while !files.iter().all(is_begun) {
                tokio::task::yield_now().await;
            }
        };
        let keep = Pinned::default();
        self.runtime.block_on(async {
            tokio::select! {
                _ = self.fetching(name, &keep) => panic!("the download ended"),
                () = has_arrived => {}
            }
        });
        self.hub.change(|hub| hub.cuts_after = None);
    }

    pub fn place(&self, name: &str) -> PathBuf {
        path_in(&self.settings.cache, &model_ref(name))
    }

    pub fn cached(&self) -> Vec<&str> {
        NAMES
            .into_iter()
            .filter(|name| self.place(name).exists())
            .collect()
    }

    pub fn on_hub(&self) -> PathBuf {
        self.dir.path().join("on-hub")
    }

    pub fn weights(&self) -> Vec<u8> {
        fs::read(self.on_hub().join(WEIGHTS)).unwrap()
    }

    #[track_caller]
    pub fn assert_whole(&self, dir: &Path) {
        assert!(fs::read(dir.join(WEIGHTS)).unwrap() == self.weights());
    }
}
