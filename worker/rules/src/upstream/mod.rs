//! Upstream's two state files, which validators read. They are written from the state, and read once
//! to take over from upstream's worker.
//!
//! One set of types serves both ways. Fields that only upstream writes are never written here.

mod compare;
mod engine_file;
mod export_engine;
mod export_model;
mod import_engine;
mod import_model;
mod inherited;
mod left_out;
mod listed;
mod model_file;
mod state_file;
mod takeover;

use jiff::Timestamp;

use crate::common::{CATEGORY, Neuron};
use crate::rulebook::Rules;
use crate::state::State;

pub use compare::{Depth, Difference, compare_file, standings};
pub use engine_file::EngineTrack;
pub(crate) use inherited::admit;
pub use left_out::{engine_fields_left_out, model_fields_left_out};
pub use model_file::ModelTrack;
pub use state_file::{ENGINES_FILE, MAX_FILE_BYTES, MODELS_FILE, Seconds, StateFile, VERSION};
pub use takeover::{Takeover, TakeoverError};

/// For when the chain has not been read. The writer adds `saved_at`.
pub fn models_file(state: &State, rules: &Rules) -> StateFile<ModelTrack> {
    models_file_for(state, rules, &[])
}

/// It lists each entry that one of `neurons` commits, however long ago that was decided.
pub fn models_file_for(state: &State, rules: &Rules, neurons: &[Neuron]) -> StateFile<ModelTrack> {
    StateFile::of(CATEGORY, export_model::track(&state.model, rules, neurons))
}

pub fn engines_file(state: &State, rules: &Rules) -> StateFile<EngineTrack> {
    export_engine::file(&state.engine, rules)
}

pub fn take_over(
    models: Option<&StateFile<ModelTrack>>,
    engines: Option<&StateFile<EngineTrack>>,
    rules: &Rules,
    now: Timestamp,
) -> Result<Takeover, TakeoverError> {
    let mut takeover = Takeover::default();
    let mut anchor = None;
    for (name, track) in models.iter().flat_map(|file| &file.tracks) {
        for (item, &count) in &track.used {
            let uses = takeover.item_uses.entry(item.clone()).or_default();
            *uses = count.max(*uses);
        }
        if name == CATEGORY {
            import_model::add(track, rules, now, &mut takeover)?;
            anchor = track
                .submissions
                .values()
                .map(|submission| (submission.first_seen_block, submission.first_seen_ts.0))
                .max();
        } else {
            takeover.left_out.push(name.clone());
        }
    }
    for (file, (name, track)) in engines
        .iter()
        .flat_map(|file| file.tracks.iter().map(move |track| (file, track)))
    {
        match rules.engine.live_track().filter(|live| live.name == *name) {
            Some(live) => {
                let saved = (
                    track.highest_block(),
                    file.saved_at.map_or(now, |saved_at| saved_at.0),
                );
                let (block, time) = anchor.unwrap_or(saved);
                import_engine::add(track, live, rules, block, time, &mut takeover);
            }
            None => takeover.left_out.push(name.clone()),
        }
    }
    Ok(takeover)
}
