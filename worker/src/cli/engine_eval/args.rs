//! The flags of `engine-eval`. As in upstream, a bad value exits with 1 and bad usage with 2.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Context;
use reax_common::files;
use reax_jobs::engine::HostSettings;
use reax_rules::engine::{EngineRules, Track};

use crate::config::Config;
use crate::exit;
use crate::miner::engine_eval::{TrackChoice, Weights, existing_folder, list};

/// Upstream's default.
pub const DEFAULT_TRACK: &str = "s1-fast";
const MAX_MAP_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// An image to measure; may be repeated
    #[arg(long, value_name = "IMAGE@sha256:HEX", required = true)]
    pub candidate: Vec<String>,
    /// s1-fast, dm-all, or a track from --config [default: s1-fast, which is retired]
    #[arg(long)]
    pub track: Option<String>,
    /// s1-fast needs it. For a composite: MODEL=IMAGE,... in place of the track's own
    #[arg(long, value_name = "IMAGE@sha256:HEX")]
    pub reference: Option<String>,
    /// The pinned snapshot. For a composite: MODEL=DIR,... as `prepare` prints it
    #[arg(long, value_name = "DIR")]
    weights: Option<String>,
    /// Names split by commas, or all [default: the image's label]
    #[arg(long)]
    pub models: Option<String>,
    /// An index or a UUID
    #[arg(long, default_value = "0")]
    gpu: String,
    /// Such as runsc [default: Docker's]
    #[arg(long, value_name = "NAME")]
    docker_runtime: Option<String>,
    /// Each container's memory
    #[arg(long, default_value = "64g")]
    memory: String,
    /// Each container's cores
    #[arg(long, default_value = "8")]
    cpus: String,
    /// The allowed hosts, split by commas [default: ghcr.io,docker.io,quay.io]
    #[arg(long, value_name = "HOSTS")]
    registries: Option<String>,
    /// Use local images, still by digest
    #[arg(long)]
    no_pull: bool,
    /// A JSON object from image to command: plain processes run in place of containers
    #[arg(long, value_name = "FILE")]
    dev_map: Option<PathBuf>,
    /// For sockets and logs/ [default: ~/.reax/engines]
    #[arg(long, value_name = "DIR")]
    workdir: Option<PathBuf>,
    /// A JSON object of the track's parameters to change; not for a composite
    #[arg(long, value_name = "JSON")]
    params: Option<String>,
    /// Also write a JSON report here
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Exit with 1 unless every candidate is valid, and --source finds nothing
    #[arg(long)]
    pub strict: bool,
    /// The hotkey that will commit the image, to check its label against
    #[arg(long, value_name = "SS58")]
    pub hotkey: Option<String>,
    /// The score to beat; under it, the verdict is no_gain
    #[arg(long, value_name = "X")]
    pub bar: Option<String>,
    /// Gives the same items again [default: a random one, which is printed]
    #[arg(long, value_name = "N")]
    pub seed: Option<String>,
    /// Write the worst items here, with both answers
    #[arg(long, value_name = "DIR")]
    pub dump: Option<PathBuf>,
    /// JSON Lines of private items: state, questions and optional images
    #[arg(long, value_name = "FILE")]
    pub holdout: Option<PathBuf>,
    /// The published source, to list what the award review would find missing or different
    #[arg(long, value_name = "DIR", conflicts_with = "dev_map")]
    pub source: Option<PathBuf>,
    /// The folder of kernel tuning pins [default: an empty one]
    #[arg(long, value_name = "DIR")]
    pins: Option<PathBuf>,
    /// A worker's config, for the tracks in its rulebook
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Measure as the worker does: void unless this host meets the track, and the holdout stays secret
    #[arg(long, requires = "hotkey")]
    #[arg(conflicts_with_all = ["reference", "models", "dev_map", "params", "seed", "dump"])]
    pub official: bool,
}

impl Args {
    pub fn rules(&self, rules: EngineRules) -> EngineRules {
        let listed = self
            .registries
            .as_deref()
            .map(|hosts| list(hosts).map(Into::into).collect());
        EngineRules {
            registries: listed.unwrap_or(rules.registries),
            ..rules
        }
    }

    pub fn track_choice(&self) -> TrackChoice<'_> {
        TrackChoice {
            name: self.track.as_deref().unwrap_or(DEFAULT_TRACK),
            reference: self.reference.as_deref(),
            params: self.params.as_deref(),
            is_official: self.official,
        }
    }

    /// `models` are those known to be measured, before any label has been read.
    pub fn host(&self, track: &Track, models: Option<&[String]>) -> anyhow::Result<HostSettings> {
        let home = || std::env::home_dir().map(|home| home.join(".reax/engines"));
        let workdir = self
            .workdir
            .clone()
            .or_else(home)
            .context("--workdir is needed: there is no home")?;
        let commands = self.dev_map.as_deref().map(read_commands).transpose()?;
        let weights = Weights {
            given: self.weights.as_deref(),
            models,
            has_stand_ins: commands.is_some(),
            workdir: &workdir,
        };
        let snapshots = weights.snapshots(track)?;
        let cpus = self
            .cpus
            .parse()
            .ok()
            .filter(|cpus: &f64| (0.01..=4096.0).contains(cpus));
        Ok(HostSettings {
            workdir,
            gpu: self.gpu.clone(),
            runtime: self.docker_runtime.clone().filter(|name| !name.is_empty()),
            memory_bytes: bytes(&self.memory)
                .context("--memory must be a size such as 64g or 512m")?,
            cpus: cpus.context("--cpus must be a positive number")?,
            pull: !self.no_pull,
            snapshots,
            pins: self
                .pins
                .as_deref()
                .map(|pins| existing_folder("--pins", pins))
                .transpose()?,
            sandbox: Default::default(),
            commands,
        })
    }
}

/// The published rules, or those of a worker's config.
pub fn engine_rules(config: Option<&Path>) -> anyhow::Result<EngineRules> {
    let Some(path) = config else {
        return Ok(EngineRules::default());
    };
    let config = Config::load(path).map_err(exit::refused)?;
    Ok(config.rules_now().engine.clone())
}

fn read_commands(path: &Path) -> anyhow::Result<HashMap<String, Vec<String>>> {
    let read = || {
        anyhow::Ok(serde_json::from_str(&files::read_text(
            path,
            MAX_MAP_BYTES,
        )?)?)
    };
    read().with_context(|| {
        format!(
            "--dev-map: {} must map each image to a list of arguments",
            path.display()
        )
    })
}

/// Parses a size as Docker does, in powers of 1024.
fn bytes(text: &str) -> Option<i64> {
    let text = text.to_lowercase();
    let text = text.strip_suffix('b').unwrap_or(&text);
    let number = text.trim_end_matches(['k', 'm', 'g', 't']);
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|&unit| unit == &text[number.len()..])?;
    let bytes = number.parse::<f64>().ok()? * 1024f64.powi(power as i32);
    (1.0..1e18).contains(&bytes).then_some(bytes as i64)
}
