//! Values that a miner gives for each model of a track.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use reax_rules::engine::Track;

/// The parts of a text that is split by commas.
pub fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',')
        .map(str::trim)
        .filter(|part| !part.is_empty())
}

/// A bare value for a one-model track, and `MODEL=VALUE,...` for a composite.
pub fn by_model<'a>(
    track: &Track,
    text: Option<&'a str>,
) -> anyhow::Result<BTreeMap<String, &'a str>> {
    let pair = |part: &'a str| {
        let (name, value) = part
            .split_once('=')
            .with_context(|| format!("{part:?} is not MODEL=VALUE"))?;
        let name = name.trim().to_lowercase();
        ensure!(
            track.models.iter().any(|model| model.name == name),
            "{} has no model {name:?}",
            track.name
        );
        Ok((name, value.trim()))
    };
    match (text, &track.models[..]) {
        (None, _) => Ok(BTreeMap::new()),
        (Some(value), [only]) => Ok([(only.name.clone(), value)].into()),
        (Some(text), _) => list(text).map(pair).collect(),
    }
}
