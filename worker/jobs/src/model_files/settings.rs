//! The `[models]` table of `worker.toml`.

use std::path::PathBuf;

use reax_rules::ModelRef;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    pub folder: PathBuf,
    pub hub: bool,
    /// Otherwise `HF_ENDPOINT`, or else huggingface.co.
    pub hub_endpoint: Option<String>,
    pub cache: PathBuf,
    pub cache_gib: Gib,
    /// What a download must leave free of the cache's disk, which the store may share.
    pub min_free_gib: Gib,
    /// Public models that entries may start from, declared or not.
    pub known_bases: Vec<ModelRef>,
    /// What a new champion is compared with before its award. It is a known base too.
    pub official_base: Option<ModelRef>,
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            folder: "models".into(),
            hub: true,
            hub_endpoint: None,
            cache: "cache".into(),
            cache_gib: Gib::whole(1000),
            min_free_gib: Gib::whole(2),
            known_bases: Vec::new(),
            official_base: None,
        }
    }
}

impl ModelSettings {
    pub fn paths(&mut self) -> Vec<&mut PathBuf> {
        vec![&mut self.folder, &mut self.cache]
    }
}

/// A size that is written in GiB, which may have a fraction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Gib {
    bytes: u64,
}

impl Gib {
    pub const fn whole(gib: u64) -> Self {
        Self { bytes: gib << 30 }
    }

    pub fn bytes(self) -> u64 {
        self.bytes
    }
}

impl TryFrom<f64> for Gib {
    type Error = &'static str;

    fn try_from(gib: f64) -> Result<Self, Self::Error> {
        // The cast saturates, so `inf` is no limit.
        let size = (gib >= 0.0).then(|| Self {
            bytes: (gib * f64::from(1 << 30)) as u64,
        });
        size.ok_or("a size in GiB must be 0 or more")
    }
}
