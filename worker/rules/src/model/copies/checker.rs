//! An entry's lineage, from its comparison with every earlier entry.

use std::collections::BTreeSet;

use reax_protocol::fingerprint::Fingerprint;

use super::claims;
use super::merge::Mix;
use super::pair::{Comparison, Relation};
use super::settings::CopyRules;
use super::weights::nearest;
use crate::model::entry::{Entry, Lineage, Stage};
use crate::model::hashes::Marks;
use crate::model::state::State;

/// More add nothing to a review, and they are published.
const MAX_ODDITIES: usize = 5;

/// Takes the earlier entries one at a time, so that their fingerprints need not all be in memory.
pub struct Tracer<'a> {
    state: &'a State,
    rules: &'a CopyRules,
    entry: &'a Entry,
    model: &'a Fingerprint,
    base: &'a Fingerprint,
    /// Whether the owner vouches that `base` was public before any entry.
    is_base_trusted: bool,
    lineage: Lineage,
    /// With the cosine of their changes.
    linked: Vec<(&'a Entry, f64)>,
    mix: Mix<'a, u16>,
}

impl<'a> Tracer<'a> {
    /// `base` is the entry's nearest one.
    pub fn new(
        state: &'a State,
        rules: &'a CopyRules,
        (entry, model): (&'a Entry, &'a Fingerprint),
        base: &'a Fingerprint,
        is_base_trusted: bool,
    ) -> Self {
        let obstacle = Comparison::obstacle(base, model, rules).filter(|_| rules.by_likeness);
        let lineage = Lineage {
            oddities: obstacle.into_iter().collect(),
            ..Lineage::default()
        };
        let (linked, mix) = (Vec::new(), Mix::new(base, model));
        Self {
            state,
            rules,
            entry,
            model,
            base,
            is_base_trusted,
            lineage,
            linked,
            mix,
        }
    }

    /// For each of [`claims::earlier`] in order, with its own nearest base.
    pub fn compare(&mut self, earlier: &'a Entry, theirs: &Fingerprint, their_base: &Fingerprint) {
        let is_declared = claims::declares(self.entry, earlier);
        self.lineage
            .parents
            .extend(is_declared.then_some(earlier.id));
        // A miner who commits a withdrawn model again does not derive from what derived from it.
        let is_this_model = |it: &Entry| {
            let has_tensors = |it: &Marks| claims::has_same_tensors(&it.hashes, &self.model.hashes);
            it.was_withdrawn_by(self.entry) && it.marks().is_some_and(has_tensors)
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
        self.lineage.near.extend(found.near.then_some(earlier.id));
        if found.relation != Relation::Independent {
            return self
                .linked
                .push((earlier, found.weights.map_or(0.0, |it| it.cosine)));
        } else if is_declared {
            return;
        }
        self.lineage
            .oddities
            .extend(found.review.map(|oddity| format!("{oddity} UID {uid}")));
        // Weights cannot tell a public model that both started from, from a copy posing as one.
        let is_disputed = has_nearer_base
            && !self.is_base_trusted
            && Comparison::obstacle(their_base, theirs, self.rules).is_none()
            && [through(their_base)]
                .iter()
                .any(|it| it.relation != Relation::Independent || it.review.is_some());
        if is_disputed {
            let oddity =
                format!("its base, first declared after UID {uid}, may derive from that entry");
            self.lineage.oddities.push(oddity);
        }
    }

    /// Each parent costs a run on every draw, so of many only the earliest, the closest and the title
    /// holders are parents from the start.
    pub fn finish(self) -> Lineage {
        let Self {
            mut lineage,
            linked,
            ..
        } = self;
        lineage.linked = linked.iter().map(|(it, _)| it.id).collect();
        let closest = linked.iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let holders = linked.iter().filter(|(it, _)| it.stage == Stage::Champion);
        let parents = linked
            .first()
            .into_iter()
            .chain(closest)
            .chain(holders)
            .map(|(it, _)| it);
        let mut seen = BTreeSet::from_iter(lineage.parents.clone());
        for parent in parents.filter(|parent| seen.insert(parent.id)) {
            lineage.parents.push(parent.id);
            // Its repo may be gone, and a parent that cannot be run is no bar.
            if parent.stage == Stage::Withdrawn {
                let uid = parent.commitment.uid;
                lineage
                    .oddities
                    .insert(0, format!("it derives from UID {uid}'s withdrawn entry"));
            }
        }
        if let Some((sources, cosine)) = self.mix.sources(self.rules) {
            let words = sources
                .iter()
                .map(|(uid, share)| format!("{share:.2} of UID {uid}"));
            let words = words.collect::<Vec<_>>().join(" and ");
            lineage.oddities.insert(
                0,
                format!("it looks like a merge of {words} (cosine {cosine:.2})"),
            );
        }
        lineage.oddities.truncate(MAX_ODDITIES);
        lineage
    }
}
