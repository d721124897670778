//! Accepts a runner or a driver whose answers have drifted.

use reax_store::notes::{CanaryPass, CanaryReference};
use reax_store::{Access, Journal, Private, StoreError};

use crate::config::Config;
use crate::scheduler::canary_names;

/// The next cycle then takes the canary's answers as its reference.
pub fn reset_canary(config: &Config) -> Result<(), StoreError> {
    let mut journal = Journal::open(&config.store_path(), Access::Private)?;
    journal.commit(Private::remove_note::<CanaryReference>(""))?;
    for name in canary_names(config) {
        journal.commit(Private::remove_note::<CanaryPass>(name))?;
    }
    Ok(())
}
