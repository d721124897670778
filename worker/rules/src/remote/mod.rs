//! The two state files that validators read: written from the state, and taken over from upstream.
//!
//! One set of types serves both ways. Fields that only upstream writes are never written here.

mod engine;
mod export_engine;
mod export_models;
mod import_engine;
mod import_models;
mod models;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::admission::CATEGORY;
use crate::{Event, Rules, State};
pub use engine::EngineTrack;
pub use models::ModelTrack;

pub const MODELS_FILE: &str = "spec-state.json";
pub const ENGINES_FILE: &str = "engine-competition.json";
pub const MAX_FILE_BYTES: usize = 64 << 20;
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateFile<Track> {
    pub version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved_at: Option<Seconds>,
    pub tracks: BTreeMap<String, Track>,
}

/// Unix seconds. Upstream writes fractions too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "i64")]
pub struct Seconds(pub Timestamp);

impl TryFrom<f64> for Seconds {
    type Error = jiff::Error;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        Timestamp::from_second(seconds as i64).map(Self)
    }
}

impl From<Seconds> for i64 {
    fn from(seconds: Seconds) -> Self {
        seconds.0.as_second()
    }
}

impl<Track> StateFile<Track> {
    fn of(name: &str, track: Track) -> Self {
        Self {
            version: VERSION,
            saved_at: None,
            tracks: [(name.into(), track)].into(),
        }
    }
}

/// The writer adds `saved_at`.
pub fn models_file(state: &State, rules: &Rules) -> StateFile<ModelTrack> {
    StateFile::of(CATEGORY, export_models::track(state, rules))
}

pub fn engines_file(state: &State, rules: &Rules) -> StateFile<EngineTrack> {
    let name = state
        .engine
        .basis
        .as_ref()
        .map_or(&rules.engine.title.track, |it| &it.track);
    StateFile::of(name, export_engine::track(&state.engine, name))
}

/// What upstream's files come to here.
#[derive(Debug, Default)]
pub struct Takeover {
    /// Each with the time at which it is taken to have happened.
    pub events: Vec<(Timestamp, Event)>,
    /// Private, as is the next.
    pub item_uses: BTreeMap<String, u32>,
    /// What entries that are under way have seen. They become [`crate::DrawNumber::UPSTREAM`].
    pub items_seen: Vec<String>,
    /// No older snapshot of the chain may be taken in.
    pub highest_block: u64,
    /// Tracks that have ended, or that are not live.
    pub left_out: Vec<String>,
}

pub fn take_over(
    models: Option<&StateFile<ModelTrack>>,
    engines: Option<&StateFile<EngineTrack>>,
    rules: &Rules,
    now: Timestamp,
) -> Result<Takeover, String> {
    let mut takeover = Takeover::default();
    let mut anchor = None;
    for (name, track) in models.iter().flat_map(|file| &file.tracks) {
        for (item, &count) in &track.used {
            let uses = takeover.item_uses.entry(item.clone()).or_default();
            *uses = count.max(*uses);
        }
        if name == CATEGORY {
            import_models::add(track, rules, now, &mut takeover)
                .map_err(|why| format!("{MODELS_FILE}: {why}"))?;
            anchor = track
                .submissions
                .values()
                .map(|it| (it.first_seen_block, it.first_seen_ts.0))
                .max();
        } else {
            takeover.left_out.push(name.clone());
        }
    }
    for (file, (name, track)) in engines
        .iter()
        .flat_map(|file| file.tracks.iter().map(move |it| (file, it)))
    {
        match rules.engine.live_track().filter(|live| live.name == *name) {
            Some(live) => {
                let saved = (track.highest_block(), file.saved_at.map_or(now, |it| it.0));
                import_engine::add(track, live, rules, anchor.unwrap_or(saved), &mut takeover);
            }
            None => takeover.left_out.push(name.clone()),
        }
    }
    Ok(takeover)
}
