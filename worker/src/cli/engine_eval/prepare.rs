//! The `engine-eval prepare` command: prints the `--weights` value of the snapshots that it fetched.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use reax_jobs::engine::prepare;
use reax_jobs::sandbox::image::connect;

use crate::cli::output::print;
use crate::cli::signals::until_signal;
use crate::config::Config;
use crate::exit;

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
    let mut rules = config.rules_now().engine.clone();
    rules.registries = args.registries.unwrap_or(rules.registries);
    let track = rules
        .track(&args.track)
        .map_err(|cause| anyhow!("--track: {cause}"))?;
    let names = track
        .declared(args.models.as_deref())
        .map_err(|cause| anyhow!("--models: {cause}"))?;
    let models: Vec<_> = track
        .models
        .iter()
        .filter(|model| names.contains(&model.name))
        .collect();

    let dir = args
        .dir
        .or_else(|| Some(std::env::home_dir()?.join(".reax/engines/weights")));
    let dir = std::path::absolute(dir.context("there is no home folder; pass --dir")?)?;
    let is_printable = dir
        .to_str()
        .is_some_and(|path| !(track.is_composite() && path.contains(',')));
    ensure!(
        is_printable,
        "--weights could not name {}; choose another --dir",
        dir.display()
    );

    let folders = until_signal(async {
        let docker = connect().await.map_err(exit::host_fault)?;
        let endpoint = config.models.hub_endpoint.clone();
        prepare(&docker, &rules, &models, endpoint, &dir)
            .await
            .map_err(exit::host_fault)
    })?;
    let folders = folders.ok_or_else(|| exit::refused(anyhow!("interrupted; run it again")))?;
    let values = names
        .iter()
        .zip(folders)
        .map(|(name, folder)| match track.is_composite() {
            true => format!("{name}={}", folder.display()),
            false => folder.display().to_string(),
        });
    print(values.collect::<Vec<_>>().join(","))
}
