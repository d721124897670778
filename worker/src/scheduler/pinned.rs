//! The models that the competition still needs, and that the cache must therefore not evict.

use reax_jobs::model_files::Pinned;
use reax_rules::model::Entry;
use reax_rules::{ModelRef, State};

use crate::config::Config;

/// A holder's repo may be gone by now, so the cache may have the only copy.
pub fn pinned_models<'a>(state: &'a State, config: &'a Config) -> Pinned<'a> {
    let holders = state
        .model
        .active(state.model.holders())
        .map(|entry| &entry.commitment.model);
    let open = state
        .model
        .entries
        .values()
        .filter(|entry| entry.stage.is_open());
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
    state.model.open_draw.iter().flat_map(|open| {
        let holders = state
            .model
            .active(&open.group.holders)
            .map(|entry| &entry.commitment.model);
        let members = state.model.active(&open.group.members);
        holders.chain(members.flat_map(|entry| models_of(state, entry)))
    })
}

/// An entry's own model, its base and its parents.
fn models_of<'a>(state: &'a State, entry: &'a Entry) -> impl Iterator<Item = &'a ModelRef> {
    let entries = std::iter::once(entry).chain(state.model.parents(entry));
    let base = entry.package.iter().map(|package| &package.base);
    entries.map(|entry| &entry.commitment.model).chain(base)
}
