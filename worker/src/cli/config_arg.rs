//! The `--config` flag.

use std::path::PathBuf;

use crate::config::{Config, FILE_NAME};
use crate::owner::OwnerContext;

#[derive(clap::Args, Debug)]
pub struct ConfigArg {
    /// The worker's config
    #[arg(long, value_name = "FILE", default_value = FILE_NAME, global = true)]
    pub config: PathBuf,
}

impl ConfigArg {
    pub fn open(&self) -> anyhow::Result<OwnerContext> {
        OwnerContext::open(self.load()?)
    }

    pub fn load(&self) -> anyhow::Result<Config> {
        Ok(Config::load(&self.config)?)
    }
}
