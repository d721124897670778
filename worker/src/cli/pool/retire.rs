//! The `pool retire` command: takes items out of every later draw.

use std::path::PathBuf;

use crate::cli::config_arg::ConfigArg;
use crate::cli::output::print_order;
use crate::owner::retire_items;

#[derive(clap::Args)]
pub struct Args {
    /// Each line is an item's id, or a JSON object with an `id`
    file: PathBuf,
    /// It is published, and the ids are not
    #[arg(long)]
    reason: String,
    /// Check the ids, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also if the pool then has no draw left
    #[arg(long)]
    even_the_last: bool,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut context = args.config.open()?;
    print_order(&retire_items(
        &mut context,
        &args.file,
        &args.reason,
        args.dry_run,
        args.even_the_last,
    )?)
}
