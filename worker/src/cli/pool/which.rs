//! The flags that name a worker's pool, or one in a folder.

use std::path::PathBuf;

use super::version::Version;
use crate::owner::InspectedPool;

#[derive(clap::Args)]
pub struct Which {
    /// Take the pool in this folder, unused and under the published rules, not the config's
    #[arg(long, conflicts_with = "pool_version")]
    dir: Option<PathBuf>,
    #[command(flatten)]
    version: Version,
}

impl Which {
    pub fn load(&self) -> anyhow::Result<InspectedPool> {
        match &self.dir {
            Some(dir) => InspectedPool::in_folder(dir),
            None => InspectedPool::of_worker(
                self.version.config.open()?,
                self.version.pool_version.as_deref(),
            ),
        }
    }
}
