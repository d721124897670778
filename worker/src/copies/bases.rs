//! Which of the owner's known bases the store has a fingerprint of.

use reax_jobs::model_files::{DefaultBase, ModelSettings};
use reax_rules::model::Admitted;
use reax_store::notes::{BaseLookup, KnownBases};
use reax_store::{Store, StoreError};

/// What is known of a default base so far. A pinned one has its commit from the start.
pub fn lookup_of(store: &Store, base: &DefaultBase) -> Result<BaseLookup, StoreError> {
    let lookup: BaseLookup = store.note(&base.to_string())?.unwrap_or_default();
    Ok(BaseLookup {
        model: base.pinned().or(lookup.model),
        ..lookup
    })
}

/// A listed base is never missing, because no entry is admitted without it.
pub fn known_bases(store: &Store, settings: &ModelSettings) -> Result<KnownBases, StoreError> {
    let mut bases = KnownBases::default();
    for base in settings.listed_bases() {
        let is_taken = store.fingerprinted(base)?.is_some();
        bases.trusted.extend(is_taken.then(|| base.clone()));
    }
    for base in &settings.default_bases {
        let BaseLookup { model, shape, .. } = lookup_of(store, base)?;
        match model {
            Some(model) if store.fingerprinted(&model)?.is_some() => bases.trusted.push(model),
            _ => {
                let shape = shape.unwrap_or_else(|| base.assumed_shape());
                bases.missing.push((base.to_string(), shape));
            }
        }
    }
    Ok(bases)
}

/// The names of the missing bases whose shape this package has.
pub fn missing_bases<'a>(bases: &'a KnownBases, package: &Admitted) -> Vec<&'a str> {
    let missing = bases.missing.iter();
    missing
        .filter(|(_, shape)| shape.fits(&package.architecture, package.parameters))
        .map(|(name, _)| name.as_str())
        .collect()
}
