//! The `pool reveal` command: writes out retired items with their proofs.

use std::path::PathBuf;

use super::version::Version;
use crate::cli::output::print;
use crate::owner::reveal_items;

#[derive(clap::Args)]
pub struct Args {
    /// A new file, for you to post
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    version: Version,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut context = args.version.config.open()?;
    let count = reveal_items(
        &mut context,
        args.version.pool_version.as_deref(),
        &args.out,
    )?;
    print(format_args!(
        "wrote {count} retired items to {}",
        args.out.display()
    ))
}
