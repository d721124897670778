//! The `engine-eval prepare` command: prints the `--weights` value of the snapshots that it fetched.

use std::path::PathBuf;

use anyhow::anyhow;

use crate::cli::output::print;
use crate::cli::signals::until_signal;
use crate::config::Config;
use crate::exit;
use crate::miner::engine_eval::{PrepareOptions, prepare_track};

#[derive(clap::Args)]
pub struct Args {
    /// A published track, or one of the config's
    #[arg(long)]
    track: String,
    /// The models to prepare, split by commas [default: all]
    #[arg(long, value_name = "NAMES")]
    models: Option<String>,
    /// Where the snapshots go [default: ~/.reax/engines/weights]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// A worker's config, for its tracks, registries and Hub
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The registries to allow, split by commas [default: the rules']
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    registries: Option<Vec<String>>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = args
        .config
        .as_deref()
        .map(Config::load)
        .transpose()?
        .unwrap_or_default();
    let options = PrepareOptions {
        track: args.track,
        models: args.models,
        dir: args.dir,
        registries: args.registries,
    };
    let weights = until_signal(prepare_track(&config, options))?;
    print(weights.ok_or_else(|| exit::refused(anyhow!("interrupted; run it again")))?)
}
