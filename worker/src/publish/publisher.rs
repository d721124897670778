//! What the cycle records, and everything that is published of it.

use std::sync::Arc;

use reax_rules::Outcome;

use crate::api::{Activity, Facts, Published, View};
use crate::common::text::error_chain;
use crate::scheduler::{Ledger, Worker};
use crate::store::{Private, StoreError};

impl Worker {
    pub fn ledger(&mut self) -> Ledger<'_> {
        let Self {
            config,
            store,
            state,
            trail,
            ..
        } = self;
        Ledger {
            config,
            store,
            state,
            trail,
        }
    }

    pub fn settle(&mut self, outcome: &Outcome) -> Result<(), StoreError> {
        let now = self.clock.now();
        self.ledger().settle(outcome, now, Private::Nothing)
    }

    /// Brings the validators' files and the API up to date.
    pub fn publish(&mut self, activity: Activity) {
        let facts = Facts {
            state: &self.state,
            config: &self.config,
            store: &self.store,
            activity,
            now: self.clock.now(),
            chain: self.latest_chain.as_ref(),
            ignored: &self.ignored,
            public_key: self.trail.key().verifying_key(),
        };
        let copied = self.log_copy.catch_up(&self.store);
        match View::of(&facts) {
            Ok(view) => drop(
                self.published
                    .send_replace(Some(Arc::new(Published::new(view, self.log_copy.clone())))),
            ),
            Err(error) => tracing::error!("cannot update the API's view: {}", error_chain(&error)),
        }
        // Last, so that no file names an entry of the log that is not served yet.
        match copied {
            Ok(()) => {
                self.remote
                    .update(&self.state, &self.config, self.clock.now(), self.trail.head)
            }
            Err(error) => tracing::error!("{}", error_chain(&error)),
        }
    }
}
