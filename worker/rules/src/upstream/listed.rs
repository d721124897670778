//! Which entries the state files list. Validators refuse a large file, and miners can commit without end.
//!
//! Validators pay only what is committed. Of all else they read only titles, fakes and provisional windows.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::common::{Hotkey, ModelRef, Neuron, after};
use crate::engine;
use crate::model::{Entry, EntryId, Stage, State};

/// So many of the latest entries stay, and as many of those that were over their coldkey's limits.
/// One that is committed again is then known before the worker has seen that.
const RECENT: usize = 1000;
/// Of the models that are neither committed nor ever crowned. It keeps the file under half its limit.
pub(super) const MAX_PAST: usize = 20_000;
/// Validators count no further.
const FAKES_PER_COLDKEY: usize = 2;
/// Validators give a hotkey one provisional window in this time.
const WINDOW_EVERY_S: u32 = 72 * 3600;

/// The newest entry of each hotkey and model. Only that one can have their key. An older one that has
/// returned counts as newer than one that a wrong row has made.
pub(super) struct Newest<'a>(HashMap<(&'a Hotkey, &'a ModelRef), EntryId>);

impl<'a> Newest<'a> {
    pub fn of(state: &'a State) -> Self {
        let mut entries: Vec<_> = state.entries.values().collect();
        entries.sort_by_key(|entry| {
            let is_in = entry.stage.is_active() || entry.stage == Stage::FormerChampion;
            (is_in, entry.stage != Stage::Withdrawn)
        });
        Self(
            entries
                .into_iter()
                .map(|entry| (key(entry), entry.id))
                .collect(),
        )
    }

    pub fn has(&self, entry: &Entry) -> bool {
        self.0.get(&key(entry)) == Some(&entry.id)
    }
}

fn key(entry: &Entry) -> (&Hotkey, &ModelRef) {
    (&entry.commitment.hotkey, &entry.commitment.model)
}

/// The titles' members aside. Each UID's newest entry stands in for a chain that has not been read.
pub(super) fn models(
    state: &State,
    newest: &Newest,
    neurons: &[Neuron],
    max_past: usize,
) -> BTreeSet<EntryId> {
    let latest_first = || state.entries.values().rev();
    let committed = neurons.iter().filter_map(|neuron| {
        let id = newest.0.get(&(&neuron.hotkey, neuron.model()?))?;
        state.entries.get(id)
    });
    let mut uids = HashSet::new();
    let of_uids = latest_first().filter(|entry| uids.insert(entry.commitment.uid));
    let current: Vec<_> = state.all_active().chain(committed).chain(of_uids).collect();

    let hotkeys: HashSet<_> = (current.iter().map(|entry| &entry.commitment.hotkey))
        .chain(neurons.iter().map(|neuron| &neuron.hotkey))
        .collect();
    let windows = (hotkeys.into_iter()).flat_map(|hotkey| window_entries(state, newest, hotkey));
    let mut counts = HashMap::<_, usize>::new();
    let fakes = latest_first().filter(|entry| entry.not_a_model && newest.has(entry));
    let fakes = fakes.filter(|entry| {
        let count = counts.entry(&entry.commitment.coldkey).or_default();
        *count += 1;
        *count <= FAKES_PER_COLDKEY
    });
    let parents = current.iter().flat_map(|entry| state.parents(entry));
    let past: BTreeSet<_> = recent(latest_first, |entry| entry.over_limit)
        .chain(windows)
        .chain(fakes)
        .chain(parents)
        .filter(|entry| newest.has(entry))
        .map(|entry| entry.id)
        .collect();

    let current = current.iter().filter(|entry| newest.has(entry));
    let past = past.into_iter().rev().take(max_past);
    current.map(|entry| entry.id).chain(past).collect()
}

/// Those that tell whether the hotkey's next entry gets a provisional window: each that has opened
/// one, the last two that were never fetched, and the last two of all.
fn window_entries<'a>(state: &'a State, newest: &Newest, hotkey: &Hotkey) -> Vec<&'a Entry> {
    let all: Vec<_> = (state.of_hotkey(hotkey).filter(|entry| newest.has(entry))).collect();
    let unfetched = || all.iter().filter(|entry| entry.package.is_none());
    let mut next_window = None;
    let openers = unfetched().filter(|entry| {
        let opens = next_window.is_none_or(|from| entry.first_seen >= from);
        if opens {
            next_window = Some(after(entry.first_seen, WINDOW_EVERY_S));
        }
        opens
    });
    let latest = unfetched().rev().take(2).chain(all.iter().rev().take(2));
    openers.chain(latest).copied().collect()
}

/// Those that are committed, were ever crowned, or are recent.
pub(super) fn engines(state: &engine::State) -> BTreeSet<engine::EntryId> {
    let is_over_limit =
        |entry: &engine::Entry| matches!(entry.stage, engine::Stage::OverLimit { .. });
    recent(|| state.entries.values().rev(), is_over_limit)
        .map(|entry| entry.id)
        .chain(state.committed.iter().copied())
        .chain(state.reigns.iter().map(|reign| reign.entry))
        .collect()
}

/// Refusals are counted apart, so that no number of them pushes out an entry that was judged.
fn recent<'a, E: 'a, All: Iterator<Item = &'a E>>(
    latest_first: impl Fn() -> All,
    is_over_limit: fn(&E) -> bool,
) -> impl Iterator<Item = &'a E> {
    [false, true].into_iter().flat_map(move |wanted| {
        latest_first()
            .filter(move |entry| is_over_limit(entry) == wanted)
            .take(RECENT)
    })
}
