//! Which known base a model starts from, and whether it is only an upload of one.

use reax_protocol::fingerprint::{Fingerprint, Hashes};

use super::answers::{Agreement, Logits};
use super::claims::has_same_tensors;
use super::settings::CopyRules;
use super::weights::{LEAST_CHANGE, distance, kinship, largest_gap};
use crate::common::ModelRef;
use crate::model::entry::Entry;
use crate::model::hashes::NearestBase;
use crate::model::state::State;

/// A base that only another entry declares must be this much nearer than the others. Otherwise a
/// miner could declare a known base plus noise, and it would be the nearest for half of all entries.
const CLEARLY_NEARER: f64 = 0.9;

/// From the strongest evidence to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sameness {
    Tensors,
    /// It is stored in another way, and no part of its fingerprint has moved.
    Function,
    /// No part has moved further than rounding to BF16 explains.
    Rounded,
}

impl Sameness {
    /// `None` if the model differs from the base in its weights or in its answers.
    pub fn of(base: &Fingerprint, model: &Fingerprint, rules: &CopyRules) -> Option<Self> {
        if has_same_tensors(&base.hashes, &model.hashes) {
            return Some(Self::Tensors);
        }
        let gap = largest_gap(model, base).filter(|_| rules.by_likeness)?;
        let answers = Agreement::of(None, &Logits::of_probes(base), &Logits::of_probes(model))?;
        if !answers.is_of_twins(rules) {
            None
        } else if gap < LEAST_CHANGE {
            Some(Self::Function)
        } else {
            (gap < rules.rounding_gap).then_some(Self::Rounded)
        }
    }
}

/// Who names a base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NamedBy {
    /// In the config, or by default.
    Owner,
    ThisEntry,
    EarlierEntry,
}

/// An entry that has the weights of a known base.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upload {
    pub base: ModelRef,
    pub sameness: Sameness,
}

impl Upload {
    pub fn problem(&self) -> String {
        let but_for = match self.sameness {
            Sameness::Tensors => "",
            Sameness::Function => ", stored in another way",
            Sameness::Rounded => ", but for rounding or faint noise",
        };
        format!(
            "it has the weights of the known base {}{but_for}",
            self.base
        )
    }
}

/// Takes the known bases one at a time, so that their fingerprints need not all be in memory.
pub struct BaseSearch<'a> {
    state: &'a State,
    rules: &'a CopyRules,
    entry: &'a Entry,
    model: &'a Fingerprint,
    nearest: Option<(f64, NearestBase)>,
    upload: Option<Upload>,
}

impl<'a> BaseSearch<'a> {
    pub fn new(
        state: &'a State,
        rules: &'a CopyRules,
        entry: &'a Entry,
        model: &'a Fingerprint,
    ) -> Self {
        Self {
            state,
            rules,
            entry,
            model,
            nearest: None,
            upload: None,
        }
    }

    /// Of two bases that are equally near, the one that is offered first counts.
    pub fn offer(&mut self, name: &ModelRef, base: &Fingerprint, named_by: NamedBy) {
        let own = &self.entry.commitment.model;
        let is_own_work = match named_by {
            NamedBy::Owner => name == own,
            NamedBy::ThisEntry => false,
            NamedBy::EarlierEntry => {
                name.repo == own.repo && has_same_tensors(&base.hashes, &self.model.hashes)
            }
        };
        if is_own_work {
            return;
        }
        let distance = match named_by {
            NamedBy::EarlierEntry => distance(self.model, base) / CLEARLY_NEARER,
            NamedBy::Owner | NamedBy::ThisEntry => distance(self.model, base),
        };
        if (self.nearest.as_ref()).is_none_or(|(least, _)| distance < *least) {
            let nearest = NearestBase {
                model: name.clone(),
                hashes: base.hashes,
            };
            self.nearest = Some((distance, nearest));
        }
        let sameness = Sameness::of(base, self.model, self.rules)
            .filter(|&sameness| self.refuses(base, named_by, sameness));
        if let Some(sameness) = sameness
            && (self.upload.as_ref()).is_none_or(|upload| sameness < upload.sameness)
        {
            self.upload = Some(Upload {
                base: name.clone(),
                sameness,
            });
        }
    }

    fn refuses(&self, base: &Fingerprint, named_by: NamedBy, sameness: Sameness) -> bool {
        // So that the owner can undo a refusal by likeness, by sending the entry back to the queue.
        if sameness != Sameness::Tensors && self.entry.restarted.is_some() {
            return false;
        }
        match named_by {
            NamedBy::Owner => true,
            NamedBy::ThisEntry => sameness <= Sameness::Function,
            NamedBy::EarlierEntry => {
                sameness <= Sameness::Function
                    && !is_another_entry(self.state, self.entry, &base.hashes)
            }
        }
    }

    pub fn finish(self) -> (Option<NearestBase>, Option<Upload>) {
        (self.nearest.map(|(_, nearest)| nearest), self.upload)
    }
}

/// A base with an entry's tensors is left to the comparison with that entry.
pub(super) fn is_another_entry(state: &State, entry: &Entry, base: &Hashes) -> bool {
    state.sharing(base).into_iter().any(|other| {
        let theirs = other.fingerprint().filter(|_| other.id != entry.id);
        theirs.is_some_and(|theirs| has_same_tensors(&theirs.hashes, base))
    })
}

/// The flag of an entry whose nearest base is not the one that it declares. Its gain is measured over
/// the declared base, which its miner may have chosen for being weak.
pub(super) fn undeclared_start(
    entry: &Entry,
    model: &Fingerprint,
    nearest: &Fingerprint,
    declared: &Fingerprint,
    rules: &CopyRules,
) -> Option<String> {
    let nearest_name = &entry.fingerprint()?.nearest_base.model;
    let declared_name = &entry.package.as_ref()?.base;
    let is_start = has_same_tensors(&nearest.hashes, &model.hashes)
        || (rules.by_likeness && kinship(model, nearest) >= rules.base_cosine);
    (is_start && Sameness::of(nearest, declared, rules).is_none()).then(|| {
        format!(
            "its nearest known base is {nearest_name} (gap {:.3}), but it declares \
             {declared_name} (gap {:.3})",
            distance(model, nearest),
            distance(model, declared)
        )
    })
}
