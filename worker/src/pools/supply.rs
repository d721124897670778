//! Counts the draws that the pool has left, and warns a week before it is used up.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use reax_api::Supply;
use reax_rules::State;
use reax_store::notes::DrawsLeft;
use reax_store::{Journal, Private, Store, StoreError};

use super::pace::{DAY, draws_per_day};
use super::versions::{LoadError, Pools};
use crate::config::Config;

pub const WARNING_DAYS: f64 = 7.0;

pub fn supply(draws_left: u64, state: &State, config: &Config, now: Timestamp) -> Supply {
    let entries_per_day = config.pools.expected_entries_per_day.into();
    let (per_day, pace) = draws_per_day(&state.model, &config.rulebook, entries_per_day, now);
    let days_left = draws_left as f64 / per_day;
    let is_replaced_in_time = state.model.pool_versions.last().is_some_and(|(starts, _)| {
        now < *starts && starts.duration_since(now).div_duration_f64(DAY) < days_left
    });
    Supply {
        draws_left,
        days_left,
        pace,
        is_low: days_left <= WARNING_DAYS && !is_replaced_in_time,
    }
}

/// By the worker's latest count; `None` until it has read the pool.
pub fn counted_supply(
    store: &Store,
    state: &State,
    config: &Config,
    now: Timestamp,
) -> Result<Option<Supply>, StoreError> {
    Ok(store
        .note("")?
        .map(|DrawsLeft(draws_left)| supply(draws_left, state, config, now)))
}

#[derive(Default)]
pub struct SupplyWatch {
    /// All that the last count depended on, so that an idle worker counts nothing.
    counted: String,
    warned: Option<Date>,
}

impl SupplyWatch {
    /// The warning is repeated once a day.
    pub fn update(
        &mut self,
        journal: &mut Journal,
        config: &Config,
        now: Timestamp,
    ) -> Result<(), LoadError> {
        let state = journal.snapshot();
        let rules = config.rulebook.at(now);
        let version = state.model.pool_at(&rules.for_models(), now);
        let paths = Pools {
            config,
            store: journal.store(),
        }
        .paths(version)?;
        let changed = paths
            .row_files()
            .map(|path| path.metadata().and_then(|file| file.modified()).ok());
        let inputs = format!(
            "{:?}",
            (
                version,
                changed,
                rules.starts,
                state.model.spent_draws.last(),
                state.review_queue.orders.len()
            )
        );
        if inputs != self.counted {
            self.counted = inputs;
            let store = journal.store();
            let pool = match (Pools { config, store }).load(version, rules) {
                Ok(pool) => pool,
                Err(error) => {
                    journal.commit(Private::remove_note::<DrawsLeft>(""))?;
                    return Err(error);
                }
            };
            let runway = pool.runway(&rules.draw, &store.usage()?);
            journal.commit(Private::set_note("", &DrawsLeft(runway.draws_left)))?;
        }
        let warning = counted_supply(journal.store(), &state, config, now)?
            .and_then(|supply| supply.warning());
        let today = Offset::UTC.to_datetime(now).date();
        if let Some(warning) = warning.as_ref().filter(|_| self.warned != Some(today)) {
            tracing::warn!("{warning}");
        }
        self.warned = warning.map(|_| today);
        Ok(())
    }
}
