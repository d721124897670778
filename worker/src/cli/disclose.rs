//! The `disclose` command: writes what a third party needs to compute an entry's scores again.

use std::path::PathBuf;

use super::config_arg::ConfigArg;
use super::output::print;
use super::signals::until_done;
use crate::owner::{ENTRY_HELP, disclose_entry};

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = ENTRY_HELP)]
    entry: String,
    /// The file to write. Its opened items are never drawn again
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
    /// It is published
    #[arg(long, default_value = "for a check by a third party")]
    reason: String,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut context = args.config.open()?;
    let disclosing = disclose_entry(&mut context, &args.entry, &args.reason, &args.to);
    let disclosed = until_done(disclosing)?;
    print(format_args!(
        "Wrote {}: the marks of {} draws, and {} opened items, which block {} chose and which are retired.",
        args.to.display(),
        disclosed.draws.len(),
        disclosed.items.len(),
        disclosed.block,
    ))
}
