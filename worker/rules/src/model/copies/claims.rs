//! Who came first: the entries that own a hash, and those that an entry can derive from.

use reax_protocol::fingerprint::Hashes;

use crate::common::Repo;
use crate::model::entry::{Admitted, Entry, Hold, Stage};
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

/// Whether its copy findings can still change. A title that upstream has checked and awarded is left alone.
pub fn is_checked_here(entry: &Entry) -> bool {
    entry.fingerprint().is_some()
        && (entry.stage.is_open()
            || (entry.stage == Stage::Champion && !entry.was_checked_upstream()))
}

/// The entries whose fate a new known base could change: the active ones, and those that lost as copies.
pub fn open_to_recheck(state: &State) -> impl Iterator<Item = &Entry> {
    let ids = state.index.open_to_recheck.iter();
    ids.filter_map(|id| state.entries.get(id))
}

/// The active entries whose copy findings the admission of `entry` can change: itself and later ones.
pub fn affected_by<'a>(state: &'a State, entry: &Entry) -> Vec<&'a Entry> {
    let is_affected =
        |other: &&Entry| (other.id == entry.id || entry.precedes(other)) && is_checked_here(other);
    state.all_active().filter(is_affected).collect()
}

/// Whether `later` is an exact copy of the earlier model, which lies in `repo`.
///
/// If it has only put a head on a base from another repo, that base may be public. The owner is asked.
fn is_copy_of(earlier: &FingerprintHashes, repo: &Repo, later: &Admitted) -> bool {
    later.fingerprint.as_ref().is_some_and(|ours| {
        let is_head_on_base =
            ours.hashes.backbone == ours.base_hashes.backbone && later.base.repo != *repo;
        has_same_tensors(&earlier.hashes, &ours.hashes)
            || (is_exact_copy(&earlier.nearest_base.hashes, &earlier.hashes, &ours.hashes)
                && !is_head_on_base)
    })
}

/// Whether `earlier` owns a hash of `later`.
pub(crate) fn owns(earlier: &Entry, later: &Admitted) -> bool {
    match earlier.fingerprint() {
        Some(theirs) => is_copy_of(theirs, &earlier.commitment.model.repo, later),
        None => (earlier.inherited.as_ref())
            .zip(later.fingerprint.as_ref())
            .is_some_and(|(inherited, ours)| inherited.owns(ours)),
    }
}

/// Refuses `entry` if an earlier one owns its hashes, and otherwise each later one that has them.
///
/// If the earlier commitment was first seen after the later one, its block may be mistyped. Then
/// nobody is refused, and it is held for review.
pub(crate) fn exact_copies(state: &State, entry: &Entry, package: &Admitted) -> Vec<Event> {
    let Some(fingerprint) = &package.fingerprint else {
        return Vec::new();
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
    let alike = state.sharing(&fingerprint.hashes);
    let (owners, doubtful): (Vec<_>, Vec<_>) = alike
        .iter()
        .copied()
        .filter(|other| other.precedes(entry) && owns(other, package))
        .partition(|other| other.id < entry.id);
    if let Some(owner) = owners.iter().min_by_key(|other| other.commitment_order()) {
        return vec![refuse(entry, owner)];
    }
    let later = alike
        .into_iter()
        .filter(|other| entry.precedes(other) && other.copy_of.is_none());
    let repo = &entry.commitment.model.repo;
    let (copies, seen_first): (Vec<_>, Vec<_>) = later
        .filter(|other| {
            (other.package.as_ref()).is_some_and(|theirs| is_copy_of(fingerprint, repo, theirs))
        })
        .partition(|other| entry.id < other.id);
    let flags = doubtful
        .into_iter()
        .map(|other| flag_order(other, entry))
        .chain(seen_first.first().map(|first| flag_order(entry, first)));
    let refusals = copies.into_iter().map(|copy| refuse(copy, entry));
    refusals.chain(flags).collect()
}

/// Holds `late`, whose block is before that of `first`, although the worker saw `first` before it.
fn flag_order(late: &Entry, first: &Entry) -> Event {
    let flag = format!(
        "it has the weights of UID {}, which was seen first although its block is later",
        first.commitment.uid
    );
    let text = match late.next_hold.as_ref().or(late.hold.as_ref()) {
        Some(Hold::Flagged(earlier)) => format!("{earlier}; {flag}"),
        Some(Hold::Failures) | None => flag,
    };
    Event::Held {
        entry: late.id,
        hold: Hold::Flagged(text),
    }
}

/// How an entry declares an earlier one as its base.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Declaration {
    /// The base is in that entry's repo.
    ByName,
    /// Another repo has that entry's tensors. Either of the two may be an upload of the other.
    ByTensors,
}

/// Uploading a known base as an entry does not make its fine-tunes derived.
pub(super) fn declaration(entry: &Entry, earlier: &Entry) -> Option<Declaration> {
    let base = &entry.package.as_ref()?.base;
    let model = &earlier.commitment.model;
    if base == model {
        return Some(Declaration::ByName);
    }
    let theirs = earlier.fingerprint()?;
    let known = &theirs.nearest_base.hashes;
    let has_tensors = is_exact_copy(known, &theirs.hashes, &entry.fingerprint()?.base_hashes)
        && !has_same_tensors(known, &theirs.hashes);
    has_tensors.then_some(match base.repo == model.repo {
        true => Declaration::ByName,
        false => Declaration::ByTensors,
    })
}

/// Whether both may start from a model that `entry` does not declare, and that no draw runs.
pub(crate) fn may_share_undeclared_start(entry: &Entry, earlier: &Entry) -> bool {
    let both = entry.fingerprint().zip(earlier.fingerprint());
    entry.copies.disputes_with(earlier.id)
        || both.is_some_and(|(ours, theirs)| {
            let start = &ours.nearest_base.hashes;
            has_same_tensors(start, &theirs.nearest_base.hashes)
                && !has_same_tensors(start, &ours.base_hashes)
        })
}
