//! What an entry owes to earlier ones, from its comparison with each of them.

use std::collections::BTreeSet;

use reax_protocol::fingerprint::Fingerprint;

use super::bases::{is_another_entry, undeclared_start};
use super::claims::{self, Declaration};
use super::merge::Mix;
use super::pair::{Comparison, Relation, base_obstacle};
use super::settings::CopyRules;
use super::weights::nearest;
use crate::model::entry::{CopyFindings, Dispute, Entry, Stage};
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
    /// Whether the entry has the shape of a known base that cannot be fetched.
    lacks_bases: bool,
    copies: CopyFindings,
    /// With the cosine of their changes.
    linked: Vec<(&'a Entry, f64)>,
    /// The same.
    disputes: Vec<(Dispute, f64)>,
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
            lacks_bases: false,
            copies,
            linked,
            disputes: Vec::new(),
            mix,
        }
    }

    /// Flags the entry if its nearest base is not the one that it declares.
    pub fn compare_declared_base(&mut self, declared: &Fingerprint) {
        let obstacle = base_obstacle(declared.outline());
        let is_new = |flag: &String| self.rules.by_likeness && !self.copies.flags.contains(flag);
        let obstacle = obstacle.filter(is_new);
        self.copies.flags.extend(obstacle);
        if self.is_base_trusted || !is_another_entry(self.state, self.entry, &self.base.hashes) {
            let flag = undeclared_start(self.entry, self.model, self.base, declared, self.rules);
            self.copies.flags.extend(flag);
        }
    }

    /// Flags the entry, which has the shape of these known bases. It may be an upload of one, and one
    /// may explain any likeness. So call this before the entries are compared.
    pub fn lack_bases(&mut self, names: &[&str]) {
        self.lacks_bases = !names.is_empty();
        self.copies.flags.extend(self.lacks_bases.then(|| {
            let names = names.join(", ");
            format!("it may start from a known base that cannot be fetched: {names}")
        }));
    }

    /// For each of [`claims::earlier`] in order, with its own nearest base.
    pub fn compare(&mut self, earlier: &'a Entry, theirs: &Fingerprint, their_base: &Fingerprint) {
        let declaration = claims::declaration(self.entry, earlier);
        let doubt = self.doubt(earlier, theirs, declaration);
        let has_nearer_base = self.has_nearer_base(theirs, their_base, declaration.is_some());
        let base = if has_nearer_base {
            self.base
        } else {
            their_base
        };
        let found = self.likeness(earlier, theirs, base);
        let is_linked = |found: &&Comparison| found.relation != Relation::Independent;
        let link = found.as_ref().filter(is_linked);
        if let Some(doubt) = doubt.filter(|_| link.is_some() || declaration.is_some()) {
            return self.dispute(earlier, link, doubt);
        }
        self.copies.parents.extend(declaration.map(|_| earlier.id));
        if let Some(link) = link {
            self.copies.near.extend(link.near.then_some(earlier.id));
            self.linked.push((earlier, cosine_of(link)));
        } else if let Some(found) = found.filter(|_| declaration.is_none()) {
            let uid = earlier.commitment.uid;
            let flag = found.review.map(|flag| format!("{flag} UID {uid}"));
            self.copies.flags.extend(flag);
            if has_nearer_base {
                self.check_late_base(earlier, theirs, their_base);
            }
        }
    }

    /// Why the owner must decide a link to this entry, if there is one.
    fn doubt(
        &self,
        earlier: &Entry,
        theirs: &Fingerprint,
        declaration: Option<Declaration>,
    ) -> Option<String> {
        let uid = earlier.commitment.uid;
        let nearest = self
            .entry
            .fingerprint()
            .map(|ours| &ours.nearest_base.model);
        let base_with_their_tensors = match declaration {
            Some(Declaration::ByName) => return None,
            Some(Declaration::ByTensors) => self.entry.package.as_ref().map(|ours| &ours.base),
            None => nearest.filter(|nearest| {
                !self.is_base_trusted
                    && nearest.repo != earlier.commitment.model.repo
                    && claims::has_same_tensors(&self.base.hashes, &theirs.hashes)
            }),
        };
        match base_with_their_tensors {
            Some(base) => Some(format!(
                "its base {base} has the weights of UID {uid}, and may be a public model or a copy \
                 of that entry"
            )),
            None => (self.lacks_bases)
                .then(|| format!("a missing base may explain its likeness to UID {uid}")),
        }
    }

    /// `None` if likeness to this entry does not count.
    fn likeness(
        &mut self,
        earlier: &Entry,
        theirs: &Fingerprint,
        base: &Fingerprint,
    ) -> Option<Comparison> {
        // A miner who commits a withdrawn model again does not derive from what derived from it.
        let is_this_model = |parent: &Entry| {
            let has_tensors = |theirs: &FingerprintHashes| {
                claims::has_same_tensors(&theirs.hashes, &self.model.hashes)
            };
            parent.was_withdrawn_by(self.entry) && parent.fingerprint().is_some_and(has_tensors)
        };
        if !self.rules.by_likeness || self.state.parents(earlier).any(is_this_model) {
            return None;
        }
        self.mix.offer(earlier.commitment.uid, theirs);
        Some(Comparison::of(base, theirs, self.model, self.rules))
    }

    /// Whether this entry's base is nearer to the earlier model than that model's own.
    fn has_nearer_base(
        &self,
        theirs: &Fingerprint,
        their_base: &Fingerprint,
        is_declared: bool,
    ) -> bool {
        // Through itself, an entry would seem to have changed nothing.
        let is_our_base =
            is_declared || claims::has_same_tensors(&self.base.hashes, &theirs.hashes);
        (self.is_base_trusted || !is_our_base)
            && self.base.hashes != their_base.hashes
            && nearest(theirs, [(false, their_base), (true, self.base)]) == Some(true)
    }

    /// For an entry whose base is the nearer one to the earlier model.
    ///
    /// Weights cannot tell a public model that both started from, from a copy posing as one.
    fn check_late_base(&mut self, earlier: &Entry, theirs: &Fingerprint, their_base: &Fingerprint) {
        if self.is_base_trusted || Comparison::obstacle(their_base, theirs, self.rules).is_some() {
            return;
        }
        let found = Comparison::of(their_base, theirs, self.model, self.rules);
        if found.relation != Relation::Independent || found.review.is_some() {
            let uid = earlier.commitment.uid;
            let flag =
                format!("its base, first declared after UID {uid}, may derive from that entry");
            self.dispute(earlier, Some(&found), flag);
        }
    }

    /// Without a comparison, the earlier entry is a declared one, and so counts as the closest.
    fn dispute(&mut self, earlier: &Entry, found: Option<&Comparison>, flag: String) {
        let dispute = Dispute {
            earlier: earlier.id,
            is_near: found.is_some_and(|found| found.near),
        };
        self.disputes.push((dispute, found.map_or(1.0, cosine_of)));
        self.copies.flags.push(flag);
    }

    /// Whether the model's change is a mix of the changes of those compared so far.
    pub fn looks_like_merge(&self) -> bool {
        self.mix.sources(self.rules).is_some()
    }

    /// Each parent costs a run on every draw, so of many only the earliest, the closest and the title
    /// holders are parents from the start.
    pub fn finish(self) -> CopyFindings {
        let Self {
            mut copies,
            linked,
            mut disputes,
            ..
        } = self;
        disputes.sort_by(|a, b| b.1.total_cmp(&a.1));
        copies.disputes = disputes.iter().map(|(dispute, _)| *dispute).collect();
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

fn cosine_of(found: &Comparison) -> f64 {
    (found.weights.as_ref()).map_or(0.0, |likeness| likeness.cosine)
}
