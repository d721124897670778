//! Counts the draws that the pool has left, and warns a week before it is dry.

use jiff::civil::Date;
use jiff::tz::Offset;

use super::versions::{DrawsLeft, LoadError, Supply};
use crate::scheduler::Worker;

#[derive(Default)]
pub struct SupplyWatch {
    /// All that the last count depended on, so that an idle worker reads no pool.
    counted: String,
    warned: Option<Date>,
}

impl Worker {
    /// The warning is repeated once a day.
    pub fn watch_supply(&mut self) -> Result<(), LoadError> {
        let now = self.clock.now();
        let rules = self.config.rulebook.at(now);
        let version = self.state.pool_at(rules, now);
        let files = self.pools().paths(version)?.row_files();
        let files = files.map(|it| it.metadata().and_then(|it| it.modified()).ok());
        let basis = format!(
            "{:?}",
            (version, files, rules.starts, self.state.spent_draws.last())
        );
        if basis != self.supply.counted {
            self.supply.counted = basis;
            self.store.remove_note::<DrawsLeft>("")?;
            let runway = self
                .pools()
                .load(version, rules)?
                .runway(&rules.draw, &self.store.usage()?);
            self.store.set_note("", &DrawsLeft(runway.draws_left))?;
        }
        let supply = self
            .store
            .note("")?
            .map(|left| Supply::of(left, &self.state, now));
        let (warning, today) = (
            supply.and_then(|it| it.warning()),
            Offset::UTC.to_datetime(now).date(),
        );
        if let Some(warning) = warning
            .as_ref()
            .filter(|_| self.supply.warned != Some(today))
        {
            tracing::warn!("{warning}");
        }
        self.supply.warned = warning.map(|_| today);
        Ok(())
    }
}
