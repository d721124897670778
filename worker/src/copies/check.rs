//! Compares an entry's stored fingerprint with those of the known bases and of earlier entries.

use std::collections::HashSet;
use std::collections::hash_map::{self, HashMap};

use reax_protocol::fingerprint::Fingerprint;
use reax_rules::model::copies::{BaseSearch, CopyChecker, CopyRules, NamedBy, Upload, claims};
use reax_rules::model::{CopyFindings, Entry, FingerprintHashes, NearestBase, ProbeKey};
use reax_rules::{ModelRef, State};
use reax_store::notes::KnownBases;
use reax_store::{Store, StoreError};

use super::bases::missing_bases;

pub struct CopyCheck<'a> {
    pub store: &'a Store,
    pub key: &'a ProbeKey,
    pub state: &'a State,
    pub rules: &'a CopyRules,
    pub bases: &'a KnownBases,
}

impl CopyCheck<'_> {
    /// Also tells whether the entry is an upload of a known base.
    ///
    /// A base that only a later entry declares could be a copy of this one, so it does not count.
    pub fn fingerprint_hashes(
        &self,
        entry: &Entry,
        declared: &ModelRef,
    ) -> Result<(FingerprintHashes, Option<Upload>), StoreError> {
        let is_earlier = |other: &&Entry| other.commitment_order() < entry.commitment_order();
        let earlier = self.state.model.entries.values().filter(is_earlier);
        let packages = earlier.filter_map(|other| other.fingerprint().and(other.package.as_ref()));
        let own = self.load(&entry.commitment.model)?;
        let of_earlier = packages.map(|package| &package.base);
        let (nearest, upload) = self.search(entry, &own, declared, of_earlier)?;
        let base_hashes = self.load(declared)?.hashes;
        let fingerprint = FingerprintHashes {
            hashes: own.hashes,
            base_hashes,
            nearest_base: nearest.unwrap_or_else(|| NearestBase {
                model: declared.clone(),
                hashes: base_hashes,
            }),
        };
        Ok((fingerprint, upload))
    }

    /// The nearest base of an admitted entry, now that the owner's bases have changed. `None` if
    /// the entry has no fingerprint.
    pub fn search_again(
        &self,
        entry: &Entry,
    ) -> Result<Option<(NearestBase, Option<Upload>)>, StoreError> {
        let model = &entry.commitment.model;
        let both = entry.package.as_ref().zip(entry.fingerprint());
        let Some((package, fingerprint)) = both.filter(|_| !self.is_lost(model)) else {
            return Ok(None);
        };
        let so_far = [&fingerprint.nearest_base.model];
        let (nearest, upload) = self.search(entry, &self.load(model)?, &package.base, so_far)?;
        Ok(nearest.map(|nearest| (nearest, upload)))
    }

    fn search<'m>(
        &'m self,
        entry: &Entry,
        own: &Fingerprint,
        declared: &'m ModelRef,
        of_earlier: impl IntoIterator<Item = &'m ModelRef>,
    ) -> Result<(Option<NearestBase>, Option<Upload>), StoreError> {
        let trusted = self.bases.trusted.iter();
        let of_earlier = of_earlier.into_iter();
        let bases = trusted
            .map(|base| (base, NamedBy::Owner))
            .chain([(declared, NamedBy::ThisEntry)])
            .chain(of_earlier.map(|base| (base, NamedBy::EarlierEntry)));
        let mut seen = HashSet::new();
        let mut search = BaseSearch::new(&self.state.model, self.rules, entry, own);
        for (base, named_by) in bases {
            if seen.insert(base) && !self.is_lost(base) {
                search.offer(base, &self.load(base)?, named_by);
            }
        }
        Ok(search.finish())
    }

    pub fn check_copies(&self, entry: &Entry) -> Result<CopyFindings, StoreError> {
        let Some((package, FingerprintHashes { nearest_base, .. })) =
            entry.package.as_ref().zip(entry.fingerprint())
        else {
            return Ok(CopyFindings::default());
        };
        if self.is_lost(&entry.commitment.model) || self.is_lost(&nearest_base.model) {
            return Ok(entry.copies.clone());
        }
        let own = self.load(&entry.commitment.model)?;
        let base = self.load(&nearest_base.model)?;
        let is_trusted = self.bases.trusted.contains(&nearest_base.model);
        let mut checker = CopyChecker::new(
            &self.state.model,
            self.rules,
            entry,
            &own,
            &base,
            is_trusted,
        );
        checker.lack_bases(&missing_bases(self.bases, package));
        if package.base != nearest_base.model && !self.is_lost(&package.base) {
            checker.compare_declared_base(&self.load(&package.base)?);
        }
        let mut bases = HashMap::new();
        let mut uncompared = Vec::new();
        for earlier in claims::earlier(&self.state.model, entry) {
            let Some(FingerprintHashes { nearest_base, .. }) = earlier.fingerprint() else {
                continue;
            };
            if self.is_lost(&earlier.commitment.model) || self.is_lost(&nearest_base.model) {
                uncompared.push(earlier.id);
                continue;
            }
            let their_base = match bases.entry(&nearest_base.model) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                hash_map::Entry::Vacant(new) => new.insert(self.load(&nearest_base.model)?),
            };
            checker.compare(earlier, &self.load(&earlier.commitment.model)?, their_base);
        }
        // What was found before a fingerprint was lost still stands.
        let mut found = checker.finish();
        let is_uncompared = |earlier: &&_| uncompared.contains(*earlier);
        let old = &entry.copies;
        found
            .parents
            .extend(old.parents.iter().filter(is_uncompared));
        found.linked.extend(old.linked.iter().filter(is_uncompared));
        found.near.extend(old.near.iter().filter(is_uncompared));
        Ok(found)
    }

    fn load(&self, model: &ModelRef) -> Result<Fingerprint, StoreError> {
        self.store.fingerprint(self.key, model)
    }

    /// If the store fails, loading the fingerprint says so.
    fn is_lost(&self, model: &ModelRef) -> bool {
        self.store.has_lost_fingerprint(model).unwrap_or(false)
    }
}
