//! Compares a state file that a worker has published with the one that its log gives.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::engine_file::EngineTrack;
use super::model_file::ModelTrack;
use super::state_file::{MODELS_FILE, StateFile};
use super::{export_engine, export_model};
use crate::common::{CATEGORY, cut};
use crate::rulebook::Rules;
use crate::state::State;

/// The writer adds them, and no pay depends on their values.
const WRITERS_KEYS: [&str; 3] = ["writer", "worker", "saved_at"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    EveryField,
    /// Only the holders and places. Another release may write the other fields differently.
    Standings,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("it has {published} at {path}, where the log gives {derived}")]
pub struct Difference {
    path: String,
    published: String,
    derived: String,
}

/// The holders and places of each track of the file `name`.
pub fn standings(name: &str, file: &Value) -> serde_json::Result<Value> {
    fn of_tracks<Track: DeserializeOwned>(
        file: &Value,
        of: fn(&Track) -> Vec<Vec<String>>,
    ) -> serde_json::Result<Value> {
        let file: StateFile<Track> = serde_json::from_value(file.clone())?;
        let tracks = file.tracks.iter();
        Ok(tracks
            .map(|(name, track)| (name, json!(of(track))))
            .collect())
    }
    match name {
        MODELS_FILE => of_tracks(file, ModelTrack::standings),
        _ => of_tracks(file, EngineTrack::standings),
    }
}

pub fn compare_file(
    name: &str,
    published: &Value,
    state: &State,
    rules: &Rules,
    depth: Depth,
) -> Result<(), Difference> {
    let mut derived = match name {
        MODELS_FILE => models_file_like(published, state, rules),
        _ => json!(export_engine::file(&state.engine, rules)),
    };
    if depth == Depth::Standings {
        let [published, derived] = [published, &derived].map(|file| standings(name, file).ok());
        return compare("standings", published.as_ref(), derived.as_ref());
    }
    for key in WRITERS_KEYS {
        if let Some(value) = published.get(key) {
            derived[key] = value.clone();
        }
    }
    compare("", Some(published), Some(&derived))
}

fn models_file_like(published: &Value, state: &State, rules: &Rules) -> Value {
    let none = Map::new();
    let listed = published["tracks"][CATEGORY]["submissions"].as_object();
    let listed = listed.unwrap_or(&none);
    let track = export_model::track_with(&state.model, rules, listed);
    let mut derived = json!(StateFile::of(CATEGORY, track));
    let submissions = derived["tracks"][CATEGORY]["submissions"].as_object_mut();
    for (key, submission) in submissions.into_iter().flatten() {
        // The log leaves out v4's non-procedural score.
        let is_v4 = submission["score"].is_number() && submission["by_tier"]["T"].is_null();
        if let Some(nonproc) = listed.get(key).and_then(|theirs| theirs.get("nonproc"))
            && is_v4
        {
            submission["nonproc"] = nonproc.clone();
        }
    }
    derived
}

fn compare(
    path: &str,
    published: Option<&Value>,
    derived: Option<&Value>,
) -> Result<(), Difference> {
    match (published, derived) {
        _ if published == derived => Ok(()),
        (Some(Value::Object(theirs)), Some(Value::Object(ours))) => (ours
            .keys()
            .chain(theirs.keys()))
        .try_for_each(|key| compare(&format!("{path}/{key}"), theirs.get(key), ours.get(key))),
        _ => {
            let text = |value: Option<&Value>| {
                value.map_or("nothing".into(), |value| cut(&value.to_string()))
            };
            Err(Difference {
                path: cut(path),
                published: text(published),
                derived: text(derived),
            })
        }
    }
}
