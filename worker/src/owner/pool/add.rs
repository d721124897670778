//! Tops a pool up while the worker draws from it.

use std::path::PathBuf;

use anyhow::{anyhow, bail};
use sealed_pools::Runway;

use super::inspect::load_version;
use crate::config::paths::{self, Lock};
use crate::exit;
use crate::owner::context::OwnerContext;
use crate::pools::refuse_generated;

pub struct Added {
    pub rows: usize,
    pub version: String,
    /// After the addition; `None` in a dry run.
    pub runway: Option<Runway>,
}

pub async fn add_items(
    context: &OwnerContext,
    version: Option<&str>,
    files: &[PathBuf],
    is_dry_run: bool,
) -> anyhow::Result<Added> {
    let _lock = paths::wait_for(&context.config, Lock::Pool).await?;
    let (pool, pool_paths) = load_version(context, version)?;
    let config = &context.config;
    // A pipe can be read only once.
    if let Some(pipe) = files.iter().find(|path| path.exists() && !path.is_file())
        && !config.allows_generated_items()
    {
        let pipe = pipe.display();
        bail!("cannot check {pipe} for generated items; save the rows to a file");
    }
    refuse_generated(config, &[files, &pool_paths.row_files()].concat())
        .map_err(|why| exit::refused(anyhow!("nothing is added: {why}")))?;
    let additions = pool.additions(&pool_paths, files, &context.store().used()?);
    let additions = additions.map_err(|why| exit::refused(anyhow!("nothing is added: {why}")))?;
    let mut added = Added {
        rows: additions.rows(),
        version: pool.version().into(),
        runway: None,
    };
    if !is_dry_run {
        additions.write().map_err(exit::host_fault)?;
        let (pool, _) = load_version(context, version)?;
        added.runway = Some(pool.runway(&context.rules().draw, &context.store().usage()?));
    }
    Ok(added)
}
