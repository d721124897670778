//! The `engine-eval items` command: writes the public items of one model of a track.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use sealed_pools::engine::Items;

use super::args::engine_rules;
use crate::cli::output::print;

#[derive(clap::Args)]
pub struct Args {
    /// A published track, or one of the config's
    #[arg(long, default_value = "dm-all")]
    track: String,
    /// Whose items to write; those of a vision model have pictures [default: the track's first]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// A worker's config, for its tracks
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The JSON Lines file to write [default: stdout]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let track = engine_rules(args.config.as_deref())?.track(&args.track);
    let track = track.map_err(|cause| anyhow!("--track: {cause}"))?;
    let mut models = track.models.iter();
    let model = models.find(|model| args.model.as_ref().is_none_or(|name| *name == model.name));
    let model = model.with_context(|| {
        let names: Vec<_> = track
            .models
            .iter()
            .map(|model| model.name.as_str())
            .collect();
        format!("--model must be one of {}", names.join(", "))
    })?;
    let items = Items::public(model.params.timed_items, model.vision);
    let lines: String = items
        .iter()
        .map(|item| format!("{}\n", item.to_json()))
        .collect();
    match &args.out {
        Some(path) => std::fs::write(path, lines)
            .with_context(|| format!("cannot write {}", path.display()))?,
        None => print(lines.trim_end())?,
    }
    tracing::info!("wrote the {} public items of {}", items.len(), model.name);
    Ok(())
}
