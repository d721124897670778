//! Finds the few entries that a decision is about, so that its cost does not grow with history.

use std::collections::{BTreeSet, HashMap};

use reax_protocol::fingerprint::{Hashes, Sha256};

use super::entry::Entry;
use super::ids::EntryId;
use crate::common::{Coldkey, Hotkey};

type Ids = BTreeSet<EntryId>;

/// Each change of an entry refreshes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Index {
    pub by_hotkey: HashMap<Hotkey, Ids>,
    pub by_coldkey: HashMap<Coldkey, Ids>,
    /// Every hash that an entry has ever had.
    hashes: BTreeSet<(Sha256, EntryId)>,
    pub active: Ids,
    pub pruned_after_pass: Ids,
    pub lacking_fingerprints: Ids,
    /// Those whose fate a new known base could change.
    pub open_to_recheck: Ids,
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

    /// The entries that have, or once had, one of these hashes.
    pub fn sharing(&self, hashes: &Hashes) -> Ids {
        let with = |hash| {
            self.hashes
                .range((hash, EntryId(0))..)
                .take_while(move |(other, _)| *other == hash)
        };
        hashes
            .all()
            .into_iter()
            .flat_map(with)
            .map(|(_, id)| *id)
            .collect()
    }

    pub fn refresh(&mut self, entry: &Entry) {
        let own = entry
            .fingerprint()
            .into_iter()
            .flat_map(|fingerprint| fingerprint.hashes.all());
        let inherited = entry
            .inherited
            .iter()
            .flat_map(|inherited| inherited.all_hashes());
        self.hashes
            .extend(own.chain(inherited).map(|hash| (hash, entry.id)));
        for (ids, belongs) in [
            (&mut self.active, entry.stage.is_active()),
            (
                &mut self.pruned_after_pass,
                entry.pruned_after_pass.is_some(),
            ),
            (&mut self.lacking_fingerprints, entry.lacks_fingerprint()),
            (
                &mut self.open_to_recheck,
                entry.stage.is_active() || entry.lost_to_link || entry.copy_of.is_some(),
            ),
        ] {
            match belongs {
                true => ids.insert(entry.id),
                false => ids.remove(&entry.id),
            };
        }
    }
}
