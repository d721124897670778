//! `pool add`: tops a pool up while the worker draws from it.

use std::path::PathBuf;

use super::Version;
use crate::cli::print;
use crate::cli::signals::until_done;
use crate::config::paths::{self, Lock};
use crate::exit;
use crate::owner::OwnerContext;

#[derive(clap::Args)]
pub struct Args {
    /// JSON Lines of v5 rows of the pool's task types, and of v4 rows
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Check the rows, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    version: Version,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let desk = OwnerContext::open(&args.version.config)?;
    let _lock = until_done(async { Ok(paths::turn(&desk.config, Lock::Pool).await?) })?;
    let (pool, paths) = args.version.load(&desk)?;
    let additions = pool.additions(&paths, &args.files, &desk.store.used()?);
    let additions =
        additions.map_err(|why| exit::refused(anyhow::anyhow!("nothing is added: {why}")))?;
    let (rows, version) = (additions.rows(), pool.version());
    if args.dry_run {
        return print(format_args!("would add {rows} items to pool {version}"));
    }
    additions.write().map_err(exit::host_fault)?;
    let runway = args
        .version
        .load(&desk)?
        .0
        .runway(&desk.config.rules_now().draw, &desk.store.usage()?);
    print(format_args!(
        "added {rows} items to pool {version}; {runway}"
    ))
}
