//! Reading the two state files that upstream's worker keeps.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use reax_common::files;
use reax_rules::upstream::{
    ENGINES_FILE, EngineTrack, MAX_FILE_BYTES, MODELS_FILE, ModelTrack, StateFile, Takeover,
    VERSION, engine_fields_left_out, model_fields_left_out, take_over,
};
use reax_rules::{Rules, State};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// One of them may be absent.
pub struct UpstreamFiles {
    pub models: Option<StateFile<ModelTrack>>,
    pub engines: Option<StateFile<EngineTrack>>,
}

impl UpstreamFiles {
    pub fn take_over(&self, rules: &Rules, now: Timestamp) -> anyhow::Result<Takeover> {
        Ok(take_over(
            self.models.as_ref(),
            self.engines.as_ref(),
            rules,
            now,
        )?)
    }

    pub fn read(dir: &Path) -> anyhow::Result<Self> {
        let models = read(&dir.join(MODELS_FILE))?;
        let engines = read(&dir.join(ENGINES_FILE))?;
        let has_any = models.is_some() || engines.is_some();
        ensure!(
            has_any,
            "{} holds neither {MODELS_FILE} nor {ENGINES_FILE}",
            dir.display()
        );
        Ok(Self { models, engines })
    }
}

/// For each file that is there, the fields that an import does not take.
pub fn fields_left_out(dir: &Path) -> anyhow::Result<Vec<(&'static str, BTreeSet<String>)>> {
    let readers = [
        (MODELS_FILE, model_fields_left_out as fn(&Value) -> _),
        (ENGINES_FILE, engine_fields_left_out),
    ];
    let mut fields = Vec::new();
    for (name, left_out) in readers {
        let path = dir.join(name);
        if path.exists() {
            let file = serde_json::from_str(&files::read_text(&path, MAX_FILE_BYTES)?)?;
            fields.push((name, left_out(&file)));
        }
    }
    Ok(fields)
}

fn read<Track: DeserializeOwned>(path: &Path) -> anyhow::Result<Option<StateFile<Track>>> {
    let parse = |text: io::Result<String>| {
        let file: StateFile<Track> = serde_json::from_str(&text?)?;
        ensure!(
            file.version == VERSION,
            "its version is {}, not {VERSION}",
            file.version
        );
        Ok(Some(file))
    };
    match files::read_text(path, MAX_FILE_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => parse(text).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// The state that an import would leave.
pub fn state_after(takeover: &Takeover) -> State {
    let mut state = State::default();
    for (at, event) in &takeover.events {
        state.apply(*at, event);
    }
    state
}
