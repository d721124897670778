//! Gathers the plain values that the public view is made from.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;

use ed25519_dalek::VerifyingKey;
use jiff::Timestamp;
use reax_api::{Activity, Archive, Changes, Facts, Provenances, View};
use reax_rules::{Metagraph, Neuron, State};
use reax_store::{Store, StoreError};

use super::counted_approvals::CountedApprovals;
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

impl ChainReading {
    /// None until the chain has been read.
    pub fn neurons(&self) -> &[Neuron] {
        self.metagraph.as_ref().map_or(&[], |chain| &chain.neurons)
    }
}

/// Makes one view after another, each from what has changed since the last.
#[derive(Default)]
pub struct Views {
    archive: Archive,
    provenances: Provenances,
    approvals: CountedApprovals,
}

/// A view that is made from nothing.
pub fn public_view(
    store: &Store,
    state: &State,
    config: &Config,
    situation: &Situation,
) -> Result<View, StoreError> {
    Views::default().next(store, state, config, situation, &Changes::everything())
}

impl Views {
    /// `changes` are those since the last call that succeeded.
    pub fn next(
        &mut self,
        store: &Store,
        state: &State,
        config: &Config,
        situation: &Situation,
        changes: &Changes,
    ) -> Result<View, StoreError> {
        if !changes.is_empty() {
            self.read_provenances(store, state, changes)?;
        }
        let now = situation.now;
        let withheld = state.withheld(config.rulebook.at(now));
        let facts = Facts {
            state,
            rulebook: &config.rulebook,
            settings: &config.api,
            has_engine_track: config.engine.enabled,
            approvals: self.approvals.update(config, &withheld),
            provenances: &self.provenances,
            supply: counted_supply(store, state, config, now)?,
            activity: situation.activity,
            now,
            chain: situation.chain.metagraph.as_ref(),
            ignored: &situation.chain.ignored,
            public_key: situation.public_key,
        };
        Ok(View::of(&facts, &mut self.archive, changes))
    }

    /// A stored run never changes, so each is read once.
    fn read_provenances(
        &mut self,
        store: &Store,
        state: &State,
        changes: &Changes,
    ) -> Result<(), StoreError> {
        let entries = state.model.entries.iter();
        for (&id, entry) in entries.filter(|(id, _)| changes.touches_model(**id)) {
            for result in &entry.results {
                if let Entry::Vacant(place) = self.provenances.entry((id, result.draw))
                    && let Some(provenance) =
                        store.provenance(result.draw, &entry.commitment.model)?
                {
                    place.insert(provenance.into());
                }
            }
        }
        Ok(())
    }
}
