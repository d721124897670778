//! The models that the competition still needs, and that the cache must therefore not evict.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use reax_jobs::model::SharedPins;
use reax_jobs::model_files::Pinned;
use reax_rules::model::{Entry, Stage};
use reax_rules::{ModelRef, State};

use crate::config::Config;

/// Why a model is fetched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Draw,
    Other,
}

/// What is pinned now, for downloads that run on other threads.
#[derive(Clone, Default)]
pub struct LivePins(Arc<Mutex<Lists>>);

#[derive(Default)]
struct Lists {
    for_draws: Pinned,
    for_others: Pinned,
    /// A model comes once for each task that uses it.
    in_use: Vec<ModelRef>,
}

/// Keeps a model in the cache until it is dropped.
pub struct InUse {
    pins: LivePins,
    model: ModelRef,
}

impl LivePins {
    pub fn follow(&self, state: &State, config: &Config) {
        let mut lists = self.lists();
        lists.for_draws = pinned_for_draws(state, config);
        lists.for_others = pinned_models(state, config);
    }

    pub fn hold(&self, model: &ModelRef) -> InUse {
        self.lists().in_use.push(model.clone());
        InUse {
            pins: self.clone(),
            model: model.clone(),
        }
    }

    pub fn shared(&self, purpose: Purpose) -> SharedPins {
        let pins = self.clone();
        Arc::new(move || {
            let lists = pins.lists();
            let mut pinned = match purpose {
                Purpose::Draw => lists.for_draws.clone(),
                Purpose::Other => lists.for_others.clone(),
            };
            pinned.always.extend(lists.in_use.iter().cloned());
            pinned
        })
    }

    fn lists(&self) -> MutexGuard<'_, Lists> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        let in_use = &mut self.pins.lists().in_use;
        if let Some(place) = in_use.iter().position(|model| *model == self.model) {
            in_use.swap_remove(place);
        }
    }
}

/// The repo of a holder, a confirmed entry or a parent may be gone by now, so the cache may have the
/// only copy of it.
pub fn pinned_models(state: &State, config: &Config) -> Pinned {
    let mut pinned = pinned_for_draws(state, config);
    let parents = open_entries(state).flat_map(|entry| state.model.parents(entry));
    pinned.always.extend(parents.map(model_of));
    pinned
}

/// Only a draw may evict a parent. If none could, a cache full of parents would stay full.
fn pinned_for_draws(state: &State, config: &Config) -> Pinned {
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
