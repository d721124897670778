//! Gathers the plain values that the public view is made from.

use std::collections::BTreeSet;

use ed25519_dalek::VerifyingKey;
use jiff::Timestamp;
use reax_api::{Activity, Facts, Provenances, View};
use reax_rules::{Metagraph, State};
use reax_store::{Store, StoreError};

use super::approvals::counted_approvals;
use crate::config::Config;
use crate::pools::counted_supply;

/// What a view shows that is not in the store.
pub struct Situation<'a> {
    pub activity: Activity,
    pub now: Timestamp,
    pub chain: &'a ChainReading,
    pub public_key: VerifyingKey,
}

/// What the worker last read of the chain.
#[derive(Default)]
pub struct ChainReading {
    pub metagraph: Option<Metagraph>,
    /// The UID of each commitment that makes no entry, with the reason.
    pub ignored: BTreeSet<(u16, String)>,
}

pub fn public_view(
    store: &Store,
    state: &State,
    config: &Config,
    situation: &Situation,
) -> Result<View, StoreError> {
    let now = situation.now;
    let withheld = state.withheld(config.rulebook.at(now));
    Ok(View::of(&Facts {
        state,
        rulebook: &config.rulebook,
        settings: &config.api,
        has_engine_track: config.engine.enabled,
        approvals: &counted_approvals(config, &withheld),
        provenances: &provenances(store, state)?,
        supply: counted_supply(store, state, now)?,
        activity: situation.activity,
        now,
        chain: situation.chain.metagraph.as_ref(),
        ignored: &situation.chain.ignored,
        public_key: situation.public_key,
    }))
}

fn provenances(store: &Store, state: &State) -> Result<Provenances, StoreError> {
    let mut provenances = Provenances::new();
    for entry in state.model.entries.values() {
        for result in &entry.results {
            if let Some(provenance) = store.provenance(result.draw, &entry.commitment.model)? {
                provenances.insert((entry.id, result.draw), provenance.into());
            }
        }
    }
    Ok(provenances)
}
