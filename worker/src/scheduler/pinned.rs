//! The models that the competition still needs, and that the cache must therefore not evict.

use reax_jobs::model_files::Pinned;
use reax_rules::model::{Entry, Stage};
use reax_rules::{ModelRef, State};

use crate::config::Config;

/// The repo of a holder, a confirmed entry or a parent may be gone by now, so the cache may have the
/// only copy of it.
pub fn pinned_models(state: &State, config: &Config) -> Pinned {
    let mut pinned = pinned_for_draws(state, config);
    let parents = open_entries(state).flat_map(|entry| state.model.parents(entry));
    pinned.always.extend(parents.map(model_of));
    pinned
}

/// Only a draw may evict a parent. If none could, a cache full of parents would stay full.
pub fn pinned_for_draws(state: &State, config: &Config) -> Pinned {
    let holders = state.model.active(state.model.holders());
    let has_passed = |entry: &&Entry| {
        matches!(
            entry.stage,
            Stage::PendingConfirm { .. } | Stage::Confirmed { .. }
        )
    };
    let passed = open_entries(state).filter(has_passed);
    let in_draw = state.model.open_draw.iter();
    let in_draw = in_draw.flat_map(|open| state.model.active(&open.group.members));
    let always = (holders.chain(passed).map(model_of))
        .chain(in_draw.flat_map(|entry| models_of(state, entry)))
        .chain(config.canary.model.clone());

    let parents = open_entries(state).flat_map(|entry| state.model.parents(entry));
    // The last holders are the likeliest parents of the entries to come.
    let former = state.model.former_titles.last().into_iter();
    let former = former.flat_map(|title| &title.holders);
    let former = former.filter_map(|id| state.model.entries.get(id));
    let if_possible = (parents.chain(former).map(model_of))
        .chain(open_entries(state).flat_map(|entry| models_of(state, entry)))
        .chain(config.models.official_base.clone());
    Pinned {
        always: always.collect(),
        if_possible: if_possible.collect(),
    }
}

/// The oldest first, which is about the order of their draws.
fn open_entries(state: &State) -> impl Iterator<Item = &Entry> {
    let active = state.model.all_active();
    active.filter(|entry| entry.stage.is_open())
}

fn model_of(entry: &Entry) -> ModelRef {
    entry.commitment.model.clone()
}

/// An entry's own model, its base and its parents.
fn models_of<'a>(state: &'a State, entry: &'a Entry) -> impl Iterator<Item = ModelRef> {
    let entries = std::iter::once(entry).chain(state.model.parents(entry));
    let base = entry.package.iter().map(|package| package.base.clone());
    entries.map(model_of).chain(base)
}
