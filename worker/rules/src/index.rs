//! Finds the few entries that a decision is about, so that its cost does not grow with the past.

use std::collections::{BTreeMap, BTreeSet};

use reax_protocol::fingerprint::{Hashes, Sha256};

use crate::{Coldkey, Entry, EntryId, Hotkey, State};

type Ids = BTreeSet<EntryId>;

/// [`State::apply`] keeps it true.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Index {
    by_hotkey: BTreeMap<Hotkey, Ids>,
    by_coldkey: BTreeMap<Coldkey, Ids>,
    /// Every hash that an entry has ever had.
    hashes: BTreeSet<(Sha256, EntryId)>,
    in_play: Ids,
    pruned_after_pass: Ids,
    lacking_fingerprints: Ids,
}

impl Index {
    pub fn add(&mut self, entry: &Entry) {
        self.by_hotkey
            .entry(entry.commitment.hotkey.clone())
            .or_default()
            .insert(entry.id);
        self.by_coldkey
            .entry(entry.commitment.coldkey.clone())
            .or_default()
            .insert(entry.id);
        self.refresh(entry);
    }

    pub fn refresh(&mut self, entry: &Entry) {
        let own = entry.marks().into_iter().flat_map(|it| it.hashes.all());
        let inherited = entry.inherited.iter().flat_map(|it| it.all_hashes());
        self.hashes
            .extend(own.chain(inherited).map(|hash| (hash, entry.id)));
        for (ids, belongs) in [
            (&mut self.in_play, entry.stage.is_in_play()),
            (
                &mut self.pruned_after_pass,
                entry.pruned_after_pass.is_some(),
            ),
            (&mut self.lacking_fingerprints, entry.lacks_fingerprint()),
        ] {
            match belongs {
                true => ids.insert(entry.id),
                false => ids.remove(&entry.id),
            };
        }
    }
}

/// Each gives its entries oldest first.
impl State {
    pub fn all_in_play(&self) -> impl Iterator<Item = &Entry> {
        self.pick(Some(&self.index.in_play))
    }

    pub(crate) fn pruned_after_pass(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.pick(Some(&self.index.pruned_after_pass))
    }

    pub(crate) fn lacking_fingerprints(&self) -> impl Iterator<Item = &Entry> {
        self.pick(Some(&self.index.lacking_fingerprints))
    }

    pub(crate) fn of_hotkey(&self, hotkey: &Hotkey) -> impl DoubleEndedIterator<Item = &Entry> {
        self.pick(self.index.by_hotkey.get(hotkey))
    }

    pub(crate) fn of_coldkey(&self, coldkey: &Coldkey) -> impl Iterator<Item = &Entry> {
        self.pick(self.index.by_coldkey.get(coldkey))
    }

    /// Those that have, or once had, one of these hashes.
    pub(crate) fn sharing(&self, hashes: &Hashes) -> Vec<&Entry> {
        let with = |hash| {
            self.index
                .hashes
                .range((hash, EntryId(0))..)
                .take_while(move |it| it.0 == hash)
        };
        let ids: Ids = hashes
            .all()
            .into_iter()
            .flat_map(with)
            .map(|it| it.1)
            .collect();
        ids.iter().filter_map(|id| self.entries.get(id)).collect()
    }

    fn pick<'a>(&'a self, ids: Option<&'a Ids>) -> impl DoubleEndedIterator<Item = &'a Entry> {
        ids.into_iter()
            .flatten()
            .filter_map(|id| self.entries.get(id))
    }
}
