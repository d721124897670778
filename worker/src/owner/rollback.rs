//! Keeps the owner's commands from believing a store that has lost published records.

use reax_store::{Store, StoreError};

use crate::config::{Config, paths};

/// Fails if the store is behind the log's copy beside it. Without that copy it can only warn.
pub fn require_current(config: &Config, store: &Store) -> Result<(), StoreError> {
    // Some commands need no key, and each that needs one reports its absence.
    let Ok(signer) = paths::read_signer(config) else {
        return Ok(());
    };
    match store.require_caught_up(&signer.keyring()) {
        Err(lost @ StoreError::KeptLogLost(_)) => {
            tracing::warn!("{lost}");
            Ok(())
        }
        result => result,
    }
}
