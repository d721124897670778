//! Who came first: the entries that own a hash, and those that an entry can derive from.

use reax_protocol::fingerprint::Hashes;

use crate::model::entry::{Entry, Stage};
use crate::model::event::Event;
use crate::model::hashes::Marks;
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
        let (old, new) = (&self.commitment, &later.commitment);
        self.stage == Stage::Withdrawn
            && (old.coldkey == new.coldkey || old.model.repo == new.model.repo)
    }
}

/// The admitted entries that count against `entry`, the earliest first.
pub fn earlier<'a>(state: &'a State, entry: &Entry) -> Vec<&'a Entry> {
    let counts = |it: &&Entry| it.marks().is_some() && it.precedes(entry);
    let mut earlier: Vec<_> = state.entries.values().filter(counts).collect();
    earlier.sort_by_key(|it| it.commitment_order());
    earlier
}

/// The entries in play whose lineage the admission of `entry` can change: itself and later ones. A
/// title that upstream has checked and awarded is left alone.
pub fn affected_by<'a>(state: &'a State, entry: &Entry) -> Vec<&'a Entry> {
    let is_affected = |it: &&Entry| {
        let is_later = it.id == entry.id || entry.precedes(it);
        is_later
            && it.marks().is_some()
            && (it.stage.is_open() || (it.stage == Stage::Champion && !it.was_checked_upstream()))
    };
    state.all_in_play().filter(is_affected).collect()
}

/// Refuses `entry` if an earlier one owns its hashes, and otherwise each later one that has them.
pub(crate) fn exact_copies(state: &State, entry: &Entry, marks: &Marks) -> Vec<Event> {
    let owns = |earlier: &Marks, later: &Marks| {
        is_exact_copy(&earlier.nearest_base.hashes, &earlier.hashes, &later.hashes)
    };
    let refuse = |copy: &Entry, owner: &Entry| {
        let (uid, model) = (owner.commitment.uid, &owner.commitment.model);
        let reason = format!("it is an exact copy of UID {uid}'s {model}, which came first");
        Event::Copied {
            entry: copy.id,
            of: owner.id,
            reason,
        }
    };
    let is_owner = |it: &&Entry| match it.marks() {
        Some(theirs) => owns(theirs, marks),
        None => it.inherited.as_ref().is_some_and(|it| it.owns(marks)),
    };
    let alike = state.sharing(&marks.hashes);
    let owners = alike
        .iter()
        .copied()
        .filter(|it| it.precedes(entry))
        .filter(is_owner);
    if let Some(owner) = owners.min_by_key(|it| it.commitment_order()) {
        return vec![refuse(entry, owner)];
    }
    let later = alike
        .into_iter()
        .filter(|it| entry.precedes(it) && it.copy_of.is_none());
    let copies = later.filter(|it| it.marks().is_some_and(|theirs| owns(marks, theirs)));
    copies.map(|copy| refuse(copy, entry)).collect()
}

/// Whether `entry` declares `earlier` as its base, by name or by its tensors. Uploading a known base as
/// an entry does not make its fine-tunes derived.
pub(super) fn declares(entry: &Entry, earlier: &Entry) -> bool {
    let by_tensors = entry
        .marks()
        .zip(earlier.marks())
        .is_some_and(|(ours, theirs)| {
            let known = &theirs.nearest_base.hashes;
            is_exact_copy(known, &theirs.hashes, &ours.base_hashes)
                && !has_same_tensors(known, &theirs.hashes)
        });
    by_tensors
        || entry
            .package
            .as_ref()
            .is_some_and(|it| it.base == earlier.commitment.model)
}
