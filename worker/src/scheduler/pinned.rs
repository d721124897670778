//! The models that the competition still needs, and that the cache must therefore not evict.

use reax_jobs::model_files::Pinned;
use reax_rules::model::Entry;
use reax_rules::{ModelRef, State};

use crate::config::Config;

/// The repo of a holder or a parent may be gone by now, so the cache may have the only copy of a bar.
pub fn pinned_models<'a>(state: &'a State, config: &'a Config) -> Pinned<'a> {
    let model = |entry: &'a Entry| &entry.commitment.model;
    let holders = state.model.active(state.model.holders()).map(model);
    let open = || {
        let active = state.model.all_active();
        active.filter(|entry| entry.stage.is_open())
    };
    let parents = open().flat_map(|entry| state.model.parents(entry));
    // The last holders are the likeliest parents of the entries to come.
    let former = state.model.former_titles.last().into_iter();
    let former = former.flat_map(|title| &title.holders);
    let former = former.filter_map(|id| state.model.entries.get(id));
    let mut pinned = Pinned {
        always: holders
            .chain(models_of_draw(state))
            .chain(&config.canary.model)
            .collect(),
        if_possible: open()
            .flat_map(|entry| models_of(state, entry))
            .chain(former.map(model))
            .chain(&config.models.official_base)
            .collect(),
        last_resort: parents.map(model).collect(),
    };
    // Only a draw may evict a parent. If none could, a cache full of parents would stay full.
    if state.model.open_draw.is_none() {
        pinned.always.extend(pinned.last_resort.drain());
    }
    pinned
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
