//! Finds the track that a miner names, and makes the miner's changes to it.

use anyhow::{Context, anyhow, bail};
use reax_rules::ImageRef;
use reax_rules::engine::{EngineRules, Track, TrackModel};
use serde_json::{Map, Value};

use super::by_model::by_model;

/// Upstream's parameters that concern titles or its own calibration.
const IGNORED_PARAMS: [&str; 6] = [
    "name",
    "pool",
    "confirmations",
    "confirm_gap_blocks",
    "max_infra_attempts",
    "pause_idle",
];

pub struct TrackChoice<'a> {
    pub name: &'a str,
    /// An image, or `MODEL=IMAGE,...` for a composite.
    pub reference: Option<&'a str>,
    /// A JSON object of the parameters to change.
    pub params: Option<&'a str>,
    pub is_official: bool,
}

impl TrackChoice<'_> {
    /// An error here counts as bad usage.
    pub fn find(&self, rules: &EngineRules) -> anyhow::Result<Track> {
        let track = rules
            .track(self.name)
            .map_err(|cause| anyhow!("--track: {cause}"))?;
        let is_published = !rules.tracks.contains(&track);
        if let [only] = &track.models[..]
            && is_published
            && self.reference.is_none()
            && !self.is_official
        {
            bail!(
                "--reference is required for {}; the published one is {}",
                track.name,
                only.reference
            );
        }
        Ok(track)
    }

    /// Applies the reference and the parameters, and names the models whose reference was replaced.
    pub fn amend(&self, track: &mut Track) -> anyhow::Result<Vec<String>> {
        let references = by_model(track, self.reference).context("--reference")?;
        for model in &mut track.models {
            if let Some(text) = references.get(&model.name) {
                model.reference = text.parse::<ImageRef>().context("--reference")?;
            }
        }
        if let Some(changes) = self.params {
            let [model] = &mut track.models[..] else {
                bail!("--params is refused for a composite")
            };
            change_params(model, changes).context("--params")?;
            track
                .validate()
                .map_err(|cause| anyhow!("--params: {cause}"))?;
        }
        Ok(references.into_keys().collect())
    }
}

fn change_params(model: &mut TrackModel, changes: &str) -> anyhow::Result<()> {
    let mut params = serde_json::to_value(&model.params)?;
    for (name, value) in serde_json::from_str::<Map<String, Value>>(changes)? {
        if IGNORED_PARAMS.contains(&name.as_str()) {
            tracing::warn!("--params: {name} has no effect here");
        } else {
            params[&name] = value;
            model.params =
                serde_json::from_value(params.clone()).with_context(|| format!("{name:?}"))?;
        }
    }
    Ok(())
}
