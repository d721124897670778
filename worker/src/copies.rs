//! Compares an entry's stored fingerprint with those of the known bases and of earlier entries.

use std::collections::HashSet;
use std::collections::hash_map::{self, HashMap};

use reax_rules::model::copies::{CopyChecker, CopyRules, claims, nearest};
use reax_rules::model::{CopyFindings, Entry, FingerprintHashes, NearestBase, ProbeKey};
use reax_rules::{ModelRef, State};
use reax_store::{Store, StoreError};

pub struct CopyCheck<'a> {
    pub store: &'a Store,
    pub key: &'a ProbeKey,
    pub state: &'a State,
    /// The bases that the owner lists in the config.
    pub known_bases: &'a [ModelRef],
}

impl CopyCheck<'_> {
    /// A base that only a later entry declares could be a copy of this one, so it does not count.
    pub fn fingerprint_hashes(
        &self,
        entry: &Entry,
        declared: &ModelRef,
    ) -> Result<FingerprintHashes, StoreError> {
        let load = |model| self.store.fingerprint(self.key, model);
        let own = load(&entry.commitment.model)?;
        let is_earlier = |other: &&Entry| other.commitment_order() < entry.commitment_order();
        let earlier = self.state.model.entries.values().filter(is_earlier);
        let of_earlier =
            earlier.filter_map(|other| other.fingerprint().and(other.package.as_ref()));
        let bases = self
            .known_bases
            .iter()
            .chain(of_earlier.map(|package| &package.base))
            .chain([declared]);
        let mut seen = HashSet::new();
        let mut failure = Ok(());
        let bases = bases.filter(|base| seen.insert(*base) && !self.is_lost(base));
        let loaded = bases
            .map_while(|base| Some((base, load(base).map_err(|why| failure = Err(why)).ok()?)));
        let model = nearest(&own, loaded).unwrap_or(declared);
        failure?;
        Ok(FingerprintHashes {
            hashes: own.hashes,
            base_hashes: load(declared)?.hashes,
            nearest_base: NearestBase {
                model: model.clone(),
                hashes: load(model)?.hashes,
            },
        })
    }

    pub fn check_copies(
        &self,
        entry: &Entry,
        rules: &CopyRules,
    ) -> Result<CopyFindings, StoreError> {
        let Some(FingerprintHashes { nearest_base, .. }) = entry.fingerprint() else {
            return Ok(CopyFindings::default());
        };
        if self.is_lost(&entry.commitment.model) || self.is_lost(&nearest_base.model) {
            return Ok(entry.copies.clone());
        }
        let load = |model| self.store.fingerprint(self.key, model);
        let own = load(&entry.commitment.model)?;
        let base = load(&nearest_base.model)?;
        let is_trusted = self.known_bases.contains(&nearest_base.model);
        let mut checker =
            CopyChecker::new(&self.state.model, rules, entry, &own, &base, is_trusted);
        let mut bases = HashMap::new();
        for earlier in claims::earlier(&self.state.model, entry) {
            let Some(FingerprintHashes { nearest_base, .. }) = earlier.fingerprint() else {
                continue;
            };
            if self.is_lost(&earlier.commitment.model) || self.is_lost(&nearest_base.model) {
                continue;
            }
            let their_base = match bases.entry(&nearest_base.model) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                hash_map::Entry::Vacant(new) => new.insert(load(&nearest_base.model)?),
            };
            checker.compare(earlier, &load(&earlier.commitment.model)?, their_base);
        }
        Ok(checker.finish())
    }

    /// If the store fails, loading the fingerprint says so.
    fn is_lost(&self, model: &ModelRef) -> bool {
        self.store.has_lost_fingerprint(model).unwrap_or(false)
    }
}
