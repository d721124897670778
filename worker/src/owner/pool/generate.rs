//! Makes a pool with computed answers, for trials.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use sealed_pools::{GenerateError, GenerateOptions, PoolPaths, generate_pool};

use crate::config::Config;
use crate::exit;

pub fn write_trial_pool(dir: &Path, options: &GenerateOptions) -> anyhow::Result<()> {
    generate_pool(dir, options)
        .map(drop)
        .map_err(|error| match error {
            GenerateError::Exists(_) => exit::refused(error),
            GenerateError::Size | GenerateError::Exhausted => exit::bad_input(error),
            GenerateError::Write { .. } => exit::host_fault(error),
        })
}

/// The one folder in which the config keeps its pool.
pub fn configured_folder(config: &Config) -> anyhow::Result<PathBuf> {
    let paths = config.pool_paths();
    ensure!(
        paths == PoolPaths::in_dir(&paths.v5_dir),
        "the config keeps its pool files in several places; name a folder with --out"
    );
    Ok(paths.v5_dir)
}
