//! What an entry owes to earlier ones, from its comparison with each of them.

use std::collections::BTreeSet;

use reax_protocol::fingerprint::Fingerprint;

use super::claims;
use super::merge::Mix;
use super::pair::{Comparison, Relation};
use super::settings::CopyRules;
use super::weights::nearest;
use crate::model::entry::{CopyFindings, Entry, Stage};
use crate::model::hashes::FingerprintHashes;
use crate::model::state::State;

/// More add nothing to a review, and they are published.
const MAX_FLAGS: usize = 5;

/// Takes the earlier entries one at a time, so that their fingerprints need not all be in memory.
pub struct CopyChecker<'a> {
    state: &'a State,
    rules: &'a CopyRules,
    entry: &'a Entry,
    model: &'a Fingerprint,
    base: &'a Fingerprint,
    /// Whether the owner vouches that `base` was public before any entry.
    is_base_trusted: bool,
    copies: CopyFindings,
    /// With the cosine of their changes.
    linked: Vec<(&'a Entry, f64)>,
    mix: Mix<'a, u16>,
}

impl<'a> CopyChecker<'a> {
    /// `base` is the entry's nearest one.
    pub fn new(
        state: &'a State,
        rules: &'a CopyRules,
        entry: &'a Entry,
        model: &'a Fingerprint,
        base: &'a Fingerprint,
        is_base_trusted: bool,
    ) -> Self {
        let obstacle = Comparison::obstacle(base, model, rules).filter(|_| rules.by_likeness);
        let copies = CopyFindings {
            flags: obstacle.into_iter().collect(),
            ..CopyFindings::default()
        };
        let linked = Vec::new();
        let mix = Mix::new(base, model);
        Self {
            state,
            rules,
            entry,
            model,
            base,
            is_base_trusted,
            copies,
            linked,
            mix,
        }
    }

    /// For each of [`claims::earlier`] in order, with its own nearest base.
    pub fn compare(&mut self, earlier: &'a Entry, theirs: &Fingerprint, their_base: &Fingerprint) {
        let is_declared = claims::declares(self.entry, earlier);
        self.copies
            .parents
            .extend(is_declared.then_some(earlier.id));
        // A miner who commits a withdrawn model again does not derive from what derived from it.
        let is_this_model = |parent: &Entry| {
            let has_tensors = |theirs: &FingerprintHashes| {
                claims::has_same_tensors(&theirs.hashes, &self.model.hashes)
            };
            parent.was_withdrawn_by(self.entry) && parent.fingerprint().is_some_and(has_tensors)
        };
        if !self.rules.by_likeness || self.state.parents(earlier).any(is_this_model) {
            return;
        }
        // Through itself, an entry would seem to have changed nothing.
        let is_our_base =
            is_declared || claims::has_same_tensors(&self.base.hashes, &theirs.hashes);
        let has_nearer_base = (self.is_base_trusted || !is_our_base)
            && self.base.hashes != their_base.hashes
            && nearest(theirs, [(false, their_base), (true, self.base)]) == Some(true);
        let through = |base| Comparison::of(base, theirs, self.model, self.rules);
        let found = through(if has_nearer_base {
            self.base
        } else {
            their_base
        });
        let uid = earlier.commitment.uid;
        self.mix.offer(uid, theirs);
        self.copies.near.extend(found.near.then_some(earlier.id));
        if found.relation != Relation::Independent {
            return self.linked.push((
                earlier,
                found.weights.map_or(0.0, |likeness| likeness.cosine),
            ));
        } else if is_declared {
            return;
        }
        self.copies
            .flags
            .extend(found.review.map(|flag| format!("{flag} UID {uid}")));
        // Weights cannot tell a public model that both started from, from a copy posing as one.
        let is_disputed = has_nearer_base
            && !self.is_base_trusted
            && Comparison::obstacle(their_base, theirs, self.rules).is_none()
            && [through(their_base)].iter().any(|comparison| {
                comparison.relation != Relation::Independent || comparison.review.is_some()
            });
        if is_disputed {
            let flag =
                format!("its base, first declared after UID {uid}, may derive from that entry");
            self.copies.flags.push(flag);
        }
    }

    /// Whether the model's change is a mix of the changes of those compared so far.
    pub fn looks_like_merge(&self) -> bool {
        self.mix.sources(self.rules).is_some()
    }

    /// Each parent costs a run on every draw, so of many only the earliest, the closest and the title
    /// holders are parents from the start.
    pub fn finish(self) -> CopyFindings {
        let Self {
            mut copies, linked, ..
        } = self;
        copies.linked = linked.iter().map(|(entry, _)| entry.id).collect();
        let closest = linked.iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let holders = linked
            .iter()
            .filter(|(entry, _)| entry.stage == Stage::Champion);
        let parents = linked
            .first()
            .into_iter()
            .chain(closest)
            .chain(holders)
            .map(|(entry, _)| entry);
        let mut seen = BTreeSet::from_iter(copies.parents.clone());
        for parent in parents.filter(|parent| seen.insert(parent.id)) {
            copies.parents.push(parent.id);
            // Its repo may be gone, and a parent that cannot be run is no bar.
            if parent.stage == Stage::Withdrawn {
                let uid = parent.commitment.uid;
                copies
                    .flags
                    .insert(0, format!("it derives from UID {uid}'s withdrawn entry"));
            }
        }
        if let Some((sources, cosine)) = self.mix.sources(self.rules) {
            let shares = sources
                .iter()
                .map(|(uid, share)| format!("{share:.2} of UID {uid}"));
            let shares = shares.collect::<Vec<_>>().join(" and ");
            copies.flags.insert(
                0,
                format!("it looks like a merge of {shares} (cosine {cosine:.2})"),
            );
        }
        copies.flags.truncate(MAX_FLAGS);
        copies
    }
}
