//! Counts the draws that the pool has left, and warns a week before it is used up.

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use reax_api::Supply;
use reax_rules::State;
use reax_rules::model::PACE_WINDOW_S;
use reax_store::notes::DrawsLeft;
use reax_store::{Journal, Private, Store, StoreError};

use super::versions::{LoadError, Pools};
use crate::config::Config;

pub const WARNING_DAYS: f64 = 7.0;
const DAY: SignedDuration = SignedDuration::from_hours(24);

/// At the pace of the last day or of the last week, whichever is faster, and a draw a day at least.
pub fn supply(draws_left: u64, state: &State, now: Timestamp) -> Supply {
    let per_day = |window: SignedDuration| {
        let recent = state
            .model
            .spent_draws
            .iter()
            .filter(|&&at| now.duration_since(at) < window);
        recent.count() as f64 / window.div_duration_f64(DAY)
    };
    let pace = per_day(DAY).max(per_day(SignedDuration::from_secs(PACE_WINDOW_S.into())));
    let days_left = draws_left as f64 / pace.max(1.0);
    let is_replaced_in_time = state.model.pool_versions.last().is_some_and(|(starts, _)| {
        now < *starts && starts.duration_since(now).div_duration_f64(DAY) < days_left
    });
    Supply {
        draws_left,
        days_left,
        is_low: days_left <= WARNING_DAYS && !is_replaced_in_time,
    }
}

/// By the worker's latest count; `None` until it has read the pool.
pub fn counted_supply(
    store: &Store,
    state: &State,
    now: Timestamp,
) -> Result<Option<Supply>, StoreError> {
    Ok(store
        .note("")?
        .map(|DrawsLeft(draws_left)| supply(draws_left, state, now)))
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
        let warning =
            counted_supply(journal.store(), &state, now)?.and_then(|supply| supply.warning());
        let today = Offset::UTC.to_datetime(now).date();
        if let Some(warning) = warning.as_ref().filter(|_| self.warned != Some(today)) {
            tracing::warn!("{warning}");
        }
        self.warned = warning.map(|_| today);
        Ok(())
    }
}
