//! Tops a pool up while the worker draws from it.

use std::path::PathBuf;

use anyhow::anyhow;
use sealed_pools::Runway;

use super::inspect::load_version;
use crate::config::paths::{self, Lock};
use crate::exit;
use crate::owner::context::OwnerContext;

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
