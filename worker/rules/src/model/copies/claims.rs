//! Who came first: the entries that own a hash, and those that an entry can derive from.

use reax_protocol::fingerprint::Hashes;

use crate::model::entry::{Entry, Stage};
use crate::model::event::Event;
use crate::model::hashes::FingerprintHashes;
use crate::model::state::State;

pub fn has_same_tensors(a: &Hashes, b: &Hashes) -> bool {
    a.named == b.named || a.unnamed == b.unnamed
}

/// A model that only put a head on its base does not own the backbone.
pub(super) fn is_exact_copy(base: &Hashes, earlier: &Hashes, later: &Hashes) -> bool {
    has_same_tensors(earlier, later)
        || (earlier.backbone == later.backbone && earlier.backbone != base.backbone)
}

impl Entry {
    /// Whether it counts against `later`. A withdrawn entry does, except against its own miner.
    pub(crate) fn precedes(&self, later: &Self) -> bool {
        self.commitment_order() < later.commitment_order()
            && self.copy_of.is_none()
            && !self.was_withdrawn_by(later)
    }

    pub(super) fn was_withdrawn_by(&self, later: &Self) -> bool {
        let old = &self.commitment;
        let new = &later.commitment;
        self.stage == Stage::Withdrawn
            && (old.coldkey == new.coldkey || old.model.repo == new.model.repo)
    }
}

/// The admitted entries that count against `entry`, the earliest first.
pub fn earlier<'a>(state: &'a State, entry: &Entry) -> Vec<&'a Entry> {
    let counts = |other: &&Entry| other.fingerprint().is_some() && other.precedes(entry);
    let mut earlier: Vec<_> = state.entries.values().filter(counts).collect();
    earlier.sort_by_key(|other| other.commitment_order());
    earlier
}

/// The active entries whose copy findings the admission of `entry` can change: itself and later ones. A
/// title that upstream has checked and awarded is left alone.
pub fn affected_by<'a>(state: &'a State, entry: &Entry) -> Vec<&'a Entry> {
    let is_affected = |other: &&Entry| {
        let is_later = other.id == entry.id || entry.precedes(other);
        is_later
            && other.fingerprint().is_some()
            && (other.stage.is_open()
                || (other.stage == Stage::Champion && !other.was_checked_upstream()))
    };
    state.all_active().filter(is_affected).collect()
}

/// Refuses `entry` if an earlier one owns its hashes, and otherwise each later one that has them.
pub(crate) fn exact_copies(
    state: &State,
    entry: &Entry,
    fingerprint: &FingerprintHashes,
) -> Vec<Event> {
    let owns = |earlier: &FingerprintHashes, later: &FingerprintHashes| {
        is_exact_copy(&earlier.nearest_base.hashes, &earlier.hashes, &later.hashes)
    };
    let refuse = |copy: &Entry, owner: &Entry| {
        let uid = owner.commitment.uid;
        let model = &owner.commitment.model;
        let reason = format!("it is an exact copy of UID {uid}'s {model}, which came first");
        Event::Copied {
            entry: copy.id,
            of: owner.id,
            reason,
        }
    };
    let is_owner = |other: &&Entry| match other.fingerprint() {
        Some(theirs) => owns(theirs, fingerprint),
        None => other
            .inherited
            .as_ref()
            .is_some_and(|inherited| inherited.owns(fingerprint)),
    };
    let alike = state.sharing(&fingerprint.hashes);
    let owners = alike
        .iter()
        .copied()
        .filter(|other| other.precedes(entry))
        .filter(is_owner);
    if let Some(owner) = owners.min_by_key(|other| other.commitment_order()) {
        return vec![refuse(entry, owner)];
    }
    let later = alike
        .into_iter()
        .filter(|other| entry.precedes(other) && other.copy_of.is_none());
    let copies = later.filter(|other| {
        other
            .fingerprint()
            .is_some_and(|theirs| owns(fingerprint, theirs))
    });
    copies.map(|copy| refuse(copy, entry)).collect()
}

/// Whether `entry` declares `earlier` as its base, by name or by its tensors. Uploading a known base as
/// an entry does not make its fine-tunes derived.
pub(super) fn declares(entry: &Entry, earlier: &Entry) -> bool {
    let by_tensors =
        entry
            .fingerprint()
            .zip(earlier.fingerprint())
            .is_some_and(|(ours, theirs)| {
                let known = &theirs.nearest_base.hashes;
                is_exact_copy(known, &theirs.hashes, &ours.base_hashes)
                    && !has_same_tensors(known, &theirs.hashes)
            });
    by_tensors
        || entry
            .package
            .as_ref()
            .is_some_and(|package| package.base == earlier.commitment.model)
}
