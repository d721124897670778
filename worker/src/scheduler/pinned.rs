//! The models that the competition still needs, and that the cache must therefore spare.

use reax_jobs::model_files::Pinned;
use reax_rules::{Entry, ModelRef, State};

use crate::config::Config;

/// A holder's repo may be gone by now, so the cache may have the only copy.
pub fn pinned_models<'a>(state: &'a State, config: &'a Config) -> Pinned<'a> {
    let holders = state
        .in_play(state.holders())
        .map(|it| &it.commitment.model);
    let open = state.entries.values().filter(|entry| entry.stage.is_open());
    let wanted = open.flat_map(|entry| models_of(state, entry));
    Pinned {
        always: holders
            .chain(models_of_draw(state))
            .chain(&config.canary.model)
            .collect(),
        if_possible: wanted.chain(&config.models.official_base).collect(),
    }
}

pub fn models_of_draw(state: &State) -> impl Iterator<Item = &ModelRef> {
    state.open_draw.iter().flat_map(|open| {
        let holders = state
            .in_play(&open.group.holders)
            .map(|it| &it.commitment.model);
        let members = state.in_play(&open.group.members);
        holders.chain(members.flat_map(|entry| models_of(state, entry)))
    })
}

/// An entry's own model, its base and its parents.
fn models_of<'a>(state: &'a State, entry: &'a Entry) -> impl Iterator<Item = &'a ModelRef> {
    let entries = std::iter::once(entry).chain(state.parents(entry));
    let base = entry.package.iter().map(|package| &package.base);
    entries.map(|entry| &entry.commitment.model).chain(base)
}
