//! The names that retired items have in the public log.

use std::collections::{BTreeMap, HashSet};

use reax_rules::{Rules, State};
use reax_store::StoreError;
use sha2::{Digest, Sha256};

use super::versions::{Pools, load_pool_files};

/// An id may say where its item is from, so the log must not have it, nor a hash that a guess could match.
pub fn item_tag(secret: &[u8; 32], id: &str) -> String {
    let hash = Sha256::digest([b"reax-retired-item/1", &secret[..], id.as_bytes()].concat());
    format!("{:.20}", hex::encode(hash))
}

impl Pools<'_> {
    /// The ids of each version that can be read, and of every item that was drawn, by their tags.
    pub fn items_by_tag(
        &self,
        state: &State,
        rules: &Rules,
        secret: &[u8; 32],
    ) -> Result<BTreeMap<String, String>, StoreError> {
        let mut ids: HashSet<String> = self.store.usage()?.into_keys().collect();
        for paths in self.all_paths(state)? {
            if let Ok(pool) = load_pool_files(&paths, rules) {
                ids.extend(pool.item_ids().map(String::from));
            }
        }
        Ok(ids
            .into_iter()
            .map(|id| (item_tag(secret, &id), id))
            .collect())
    }
}
