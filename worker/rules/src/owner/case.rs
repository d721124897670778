//! What an order is decided on.

use jiff::Timestamp;

use super::error::OrderError;
use crate::rulebook::Rules;
use crate::state::State;
use crate::{engine, model};

/// An order while it is decided.
pub(super) struct Case<'a> {
    pub state: &'a State,
    pub rules: &'a Rules,
    pub now: Timestamp,
    pub block: u64,
    pub reason: &'a str,
}

impl Case<'_> {
    pub fn model(&self, id: model::EntryId) -> Result<&model::Entry, OrderError> {
        self.state
            .model
            .entries
            .get(&id)
            .ok_or(OrderError::NoSuchEntry)
    }

    pub fn engine(&self, id: engine::EntryId) -> Result<&engine::Entry, OrderError> {
        self.state
            .engine
            .entries
            .get(&id)
            .ok_or(OrderError::NoSuchEntry)
    }
}
