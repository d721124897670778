//! What an entry owes to earlier ones: declared and detected parents, and whose code is its own.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::entry::{CopyFindings, Entry, EntryId, Reuse, Stage};
use super::image::labels::{self, Ownership, Parent};
use super::state::State;

const MAX_EXAMPLES: usize = 5;

/// An entry's files whose content first appeared in one earlier entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedFiles {
    pub origin: EntryId,
    /// In the later entry.
    pub paths: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Use {
    Own,
    Declared,
    Undeclared,
}

pub(super) fn check_copies(state: &State, child: &Entry, shared: &[SharedFiles]) -> CopyFindings {
    let Some(facts) = &child.screened else {
        return CopyFindings::default();
    };
    let is_foreign = |parent: &Entry| !has_same_owner(parent, child, &facts.ownership);
    let mut defect = facts.notes.title_bars.first().cloned();
    let mut declared = BTreeSet::new();
    for named in &facts.parents {
        match committer(state, named) {
            Some(parent) => declared.extend(is_foreign(parent).then_some(parent.id)),
            None if defect.is_some() => {}
            None => {
                defect = Some(format!(
                    "the label {} names uid {}, which has not committed {}",
                    labels::PARENTS,
                    named.uid,
                    named.digest.as_str()
                ));
            }
        }
    }
    let files = classify(state, child, shared).filter(|(.., usage)| *usage == Use::Undeclared);
    let files: Vec<_> = files.collect();
    let undeclared = files.chunk_by(|a, b| a.0.id == b.0.id).map(|of_one| Reuse {
        origin: of_one[0].0.id,
        files: of_one.len(),
        examples: of_one
            .iter()
            .take(MAX_EXAMPLES)
            .map(|(_, path, _)| (*path).into())
            .collect(),
    });
    CopyFindings {
        declared: declared.into_iter().collect(),
        undeclared: undeclared.collect(),
        defect,
    }
}

/// Each shared file with its origin, checked against the child's label and ownership proofs.
pub fn classify<'a>(
    state: &'a State,
    child: &'a Entry,
    shared: &'a [SharedFiles],
) -> impl Iterator<Item = (&'a Entry, &'a str, Use)> {
    let of_origin = move |files: &'a SharedFiles| {
        let origin = state
            .entries
            .get(&files.origin)
            .filter(|origin| origin.id < child.id)?;
        let facts = child.screened.as_ref()?;
        let is_own = has_same_owner(origin, child, &facts.ownership);
        // A file is declared only under the entry in which its content first appeared.
        let under_origin = facts
            .parents
            .iter()
            .filter(|named| named.digest == *origin.digest());
        let listed: HashSet<_> = under_origin
            .flat_map(|parent| &parent.files)
            .map(String::as_str)
            .collect();
        let usage = move |path: &str| {
            let mut folders = path
                .match_indices('/')
                .filter_map(|(end, _)| path.get(..=end));
            match listed.contains(path) || folders.any(|folder| listed.contains(folder)) {
                _ if is_own => Use::Own,
                true => Use::Declared,
                false => Use::Undeclared,
            }
        };
        Some(
            files
                .paths
                .iter()
                .map(move |path| (origin, path.as_str(), usage(path))),
        )
    };
    shared.iter().filter_map(of_origin).flatten()
}

/// Anyone can commit another's digest, so an entry that is known to own it goes first.
fn committer<'a>(state: &'a State, named: &Parent) -> Option<&'a Entry> {
    let of_digest = state
        .entries
        .values()
        .filter(|entry| *entry.digest() == named.digest);
    let claims: Vec<_> = of_digest
        .filter(|entry| !matches!(entry.stage, Stage::NotOwner { .. }))
        .collect();
    let owner = claims
        .iter()
        .find(|entry| entry.is_owner)
        .map(|entry| &entry.commitment.hotkey);
    claims.iter().copied().find(|entry| {
        (entry.is_inherited || entry.uids.iter().any(|&uid| u64::from(uid) == named.uid))
            && owner.is_none_or(|owner| *owner == entry.commitment.hotkey)
    })
}

impl State {
    /// By their keys, or by a proof in the later one's label for any image of the earlier one's hotkey.
    pub fn may_have_one_owner(&self, earlier: &Entry, later: &Entry) -> bool {
        let proofs = (later.screened.as_ref()).map_or(&[][..], |facts| &facts.ownership);
        let mut images = self.entries_of(&earlier.commitment.hotkey);
        images.any(|image| has_same_owner(image, later, proofs))
    }
}

/// Own code is free: that of the same hotkey or coldkey, or of a hotkey that has signed for it.
fn has_same_owner(parent: &Entry, child: &Entry, proofs: &[Ownership]) -> bool {
    let theirs = &parent.commitment;
    let ours = &child.commitment;
    let proves = |proof: &Ownership| {
        proof.parent_hotkey == theirs.hotkey
            && proof.parent_digest == theirs.image.digest
            && proof.holds_for(&ours.hotkey)
    };
    theirs.hotkey == ours.hotkey || theirs.coldkey == ours.coldkey || proofs.iter().any(proves)
}
