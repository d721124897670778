//! The `pool add` command: adds items to a pool that is in use.

use std::path::PathBuf;

use super::version::Version;
use crate::cli::output::print;
use crate::cli::signals::until_done;
use crate::owner::{Added, add_items};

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
    let context = args.version.config.open()?;
    let adding = add_items(
        &context,
        args.version.pool_version.as_deref(),
        &args.files,
        args.dry_run,
    );
    let Added {
        rows,
        version,
        runway,
    } = until_done(adding)?;
    match runway {
        Some(runway) => print(format_args!(
            "added {rows} items to pool {version}; {runway}"
        )),
        None => print(format_args!("would add {rows} items to pool {version}")),
    }
}
