//! Fetches a track's snapshots and reference images to a miner's machine.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use reax_jobs::engine::image::DockerImages;
use reax_jobs::engine::prepare;
use reax_jobs::sandbox::image::connect;
use reax_rules::engine::Track;

use crate::config::Config;
use crate::exit;

pub struct PrepareOptions {
    pub track: String,
    /// Names split by commas. `None` means all.
    pub models: Option<String>,
    pub dir: Option<PathBuf>,
    /// In place of the rules' own.
    pub registries: Option<Vec<String>>,
}

/// Returns the value of `--weights` that names the snapshots.
pub async fn prepare_track(config: &Config, options: PrepareOptions) -> anyhow::Result<String> {
    let mut rules = config.rules_now().engine.clone();
    rules.registries = options.registries.unwrap_or(rules.registries);
    let track = rules
        .track(&options.track)
        .map_err(|cause| anyhow!("--track: {cause}"))?;
    let names = track
        .declared(options.models.as_deref())
        .map_err(|cause| anyhow!("--models: {cause}"))?;
    let models: Vec<_> = track
        .models
        .iter()
        .filter(|model| names.contains(&model.name))
        .collect();
    let dir = weights_dir(options.dir, &track)?;

    let docker = connect().await.map_err(exit::host_fault)?;
    let endpoint = config.models.hub_endpoint.clone();
    let docker_images = DockerImages {
        docker: &docker,
        rules: &rules,
        pull: config.engine.pull,
    };
    let folders = prepare(docker_images, &models, endpoint, &dir)
        .await
        .map_err(exit::host_fault)?;
    let values = names
        .iter()
        .zip(folders)
        .map(|(name, folder)| match track.is_composite() {
            true => format!("{name}={}", folder.display()),
            false => folder.display().to_string(),
        });
    Ok(values.collect::<Vec<_>>().join(","))
}

fn weights_dir(chosen: Option<PathBuf>, track: &Track) -> anyhow::Result<PathBuf> {
    let dir = chosen.or_else(|| Some(std::env::home_dir()?.join(".reax/engines/weights")));
    let dir = std::path::absolute(dir.context("there is no home folder; pass --dir")?)?;
    let is_printable = dir
        .to_str()
        .is_some_and(|path| !(track.is_composite() && path.contains(',')));
    ensure!(
        is_printable,
        "--weights could not name {}; choose another --dir",
        dir.display()
    );
    Ok(dir)
}
