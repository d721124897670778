//! From an outcome to the store, the public log and the state. It is for whoever holds the folder's lock.

use jiff::Timestamp;
use reax_protocol::fingerprint::Sha256 as Hash;
use reax_rules::audit::Record;
use reax_rules::owner::{Act, Correction, Order, Subject};
use reax_rules::{Event, Outcome, Rules, State, decide};
use sha2::{Digest, Sha256};

use super::cycle::Cause;
use super::engine::retire_findings;
use crate::api::log_line;
use crate::common::text::sanitize;
use crate::config::Config;
use crate::store::{Addition, OrderId, Private, Store, StoreError, Trail};

pub struct Ledger<'a> {
    pub config: &'a Config,
    pub store: &'a mut Store,
    pub state: &'a mut State,
    pub trail: &'a mut Trail,
}

/// The orders that can be carried out now. None overtakes a waiting one on the same entry.
pub fn due_orders(store: &Store, state: &State) -> Result<Vec<(OrderId, Order)>, StoreError> {
    let (mut orders, mut blocked) = (store.waiting_orders()?, Vec::new());
    orders.retain(|(_, order)| {
        let waits =
            order.must_wait(state) || order.subject().is_some_and(|it| blocked.contains(&it));
        blocked.extend(order.subject().filter(|_| waits));
        !waits
    });
    Ok(orders)
}

impl Ledger<'_> {
    /// Has the rules decide an outcome, and records what they decide.
    pub fn settle(
        &mut self,
        outcome: &Outcome,
        now: Timestamp,
        private: Private,
    ) -> Result<(), StoreError> {
        let (events, rules) = decide(self.state, &self.config.rulebook, outcome, now);
        let record = Vec::from_iter(self.public_record(outcome, &events));
        self.record(now, rules, &events, &record, private)
    }

    pub fn public_record(&self, outcome: &Outcome, events: &[Event]) -> Option<Record> {
        let with_areas = self.config.api.area_scores;
        (!events.is_empty()).then(|| Record::of(outcome, events, &self.trail.told, with_areas))
    }

    pub fn record(
        &mut self,
        at: Timestamp,
        rules: &Rules,
        events: &[Event],
        records: &[Record],
        private: Private,
    ) -> Result<(), StoreError> {
        if records.is_empty() {
            return Ok(());
        }
        let events: Vec<_> = events.iter().map(|event| (at, event.clone())).collect();
        self.trail.append(
            self.store,
            Addition {
                at,
                rules,
                events: &events,
                records,
                private,
            },
        )?;
        for (_, event) in &events {
            self.state.apply(at, event);
            if let Some(line) = log_line(self.state, event) {
                tracing::info!("{}", sanitize(&line));
            }
        }
        Ok(())
    }

    /// Logs the rulebook, unless the log has this very one.
    pub fn announce_rulebook(
        &mut self,
        secret: &[u8; 32],
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let versions = self.config.rulebook.versions().to_vec();
        let record = Record::Rulebook {
            versions,
            secret_sha256: Hash(Sha256::digest(secret).into()),
        };
        let new = Some(record).filter(|it| self.trail.rulebook.as_ref() != Some(it));
        self.record(
            now,
            self.config.rulebook.at(now),
            &[],
            new.as_slice(),
            Private::Nothing,
        )
    }

    /// Each order is answered in the transaction that holds its events, so it acts exactly once.
    pub fn take_in_orders(&mut self, now: Timestamp) -> Result<(), Cause> {
        let block = self.store.highest_block()?;
        for (id, order) in due_orders(self.store, self.state)? {
            if let Err(why) = order.events(self.state, self.config.rulebook.at(now), now, block) {
                tracing::warn!("an order of the owner's is refused: {why}");
                self.store.refuse_order(id, &why)?;
                continue;
            }
            if let Act::Correct(
                Correction::Requeue(Subject::Engine(entry))
                | Correction::LiftStrike(Subject::Engine(entry)),
            ) = order.act
            {
                retire_findings(self.config, self.state.engine.entries[&entry].digest())?;
            }
            self.settle(
                &Outcome::Order { order, block },
                now,
                Private::CarriedOut(id),
            )?;
        }
        Ok(())
    }
}
