//! The `pool panel` command: prints a pool version's new panel statistics.

use std::path::PathBuf;

use anyhow::anyhow;

use crate::cli::config_arg::ConfigArg;
use crate::cli::output::print;
use crate::cli::signals::until_signal;
use crate::exit;
use crate::owner::measure_panel;

#[derive(clap::Args)]
pub struct Args {
    /// The version's folder, which gets v51.panel.json
    #[arg(long)]
    dir: PathBuf,
    /// The stock models, one OWNER/NAME@REVISION a line; # starts a comment
    #[arg(long, value_name = "FILE")]
    models: PathBuf,
    /// How many draws each model answers
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..=100))]
    draws: u64,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let context = args.config.open()?;
    let panel = until_signal(measure_panel(&context, &args.dir, &args.models, args.draws))?;
    let panel = panel.ok_or_else(|| exit::host_fault(anyhow!("interrupted")))?;
    print(panel.trim_end())
}
