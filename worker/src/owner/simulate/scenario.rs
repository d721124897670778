//! What a simulation starts from: the rules, the pool, the models and their arrivals.

use jiff::{SignedDuration, Timestamp};
use reax_rules::Rules;
use sealed_pools::{Pool, Usage};

use super::model::Model;
use crate::config::Config;
use crate::exit;
use crate::owner::context::OwnerContext;

/// A search needs many runs, and no exact standard error.
const QUICK_RESAMPLES: usize = 200;
const MIN_QUICK_DAYS: u32 = 7;
pub const MAX_DAYS: u32 = 120;
/// A draw also runs holders, bases and parents.
const SPARE_RUNS: usize = 8;

#[derive(Clone, Copy)]
pub struct Arrivals {
    pub days: u32,
    pub entries_per_day: f64,
    /// How long one model takes on a full draw.
    pub run_time: SignedDuration,
}

pub struct Assumptions {
    /// The scenario has the rulebook version and the pool version of this time.
    pub start: Timestamp,
    pub champion: Model,
    pub arrivals: Arrivals,
}

#[derive(Clone)]
pub struct Scenario {
    pub rules: Rules,
    pub pool: Pool,
    pub usage: Usage,
    pub start: Timestamp,
    pub champion: Model,
    pub arrivals: Arrivals,
}

impl Scenario {
    /// Without a `worker`, the pool is the config's, and unused.
    pub fn new(
        config: &Config,
        worker: Option<&OwnerContext>,
        assumptions: Assumptions,
    ) -> anyhow::Result<Self> {
        let Assumptions {
            start,
            champion,
            arrivals,
        } = assumptions;
        let rules = config.rulebook.at(start).clone();
        let (paths, usage) = match worker {
            Some(worker) => {
                let version = worker.state.model.pool_at(&rules.for_models(), start);
                (worker.pools().paths(version)?, worker.store().usage()?)
            }
            None => (config.pool_paths(), Usage::new()),
        };
        Ok(Self {
            pool: Pool::load(&paths, rules.evaluation, &rules.score).map_err(exit::refused)?,
            rules,
            usage,
            start,
            champion,
            arrivals,
        })
    }

    pub fn scored_items(&self) -> usize {
        self.rules.draw.scored_items(self.rules.evaluation)
    }

    /// The same with an unused pool, and without the work that changes no verdict of made-up models.
    /// Its days are those in which about this many entries arrive.
    pub fn quick(&self, arriving_entries: f64) -> Self {
        let mut quick = self.clone();
        let days = arriving_entries / self.arrivals.entries_per_day;
        quick.arrivals.days = (days as u32).clamp(MIN_QUICK_DAYS, MAX_DAYS);
        quick.usage = Usage::new();
        quick.pool = (self.pool).with_resamples(self.rules.score.resamples.min(QUICK_RESAMPLES));
        quick.rules.copies.by_likeness = false;
        quick
    }

    /// A model's run takes longer in proportion.
    pub(super) fn resized(&self, scored_items: usize) -> Self {
        let mut resized = self.clone();
        resized.rules.draw = self.pool.resized(&self.rules.draw, scored_items);
        let [old, new] = [self, &resized].map(|of| of.rules.draw.all_items(of.rules.evaluation));
        resized.arrivals.run_time = self.arrivals.run_time.mul_f64(new as f64 / old as f64);
        resized
    }

    /// The budget lets twice a cycle's usual entries share a draw. One that it leaves out waits a whole cycle.
    pub(super) fn gathering_for(&self, hours: u32) -> Self {
        let mut gathering = self.clone();
        let entries = self.arrivals.entries_per_day * f64::from(hours) / 24.0;
        let queue = &mut gathering.rules.queue;
        queue.cycle_s = hours * 3600;
        queue.runs_per_hour = (queue.runs_per_hour).max((2.0 * entries) as usize + SPARE_RUNS);
        gathering
    }
}
