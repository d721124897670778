//! Plays a grid of draw sizes and cycles, to show what power costs.

use rayon::prelude::*;

use super::advice::ADVISED_GAIN;
use super::scenario::Scenario;
use super::simulation::{Load, Simulation};

/// Times the size of the present draw.
const SCALES: [f64; 5] = [1.0, 1.5, 2.25, 3.5, 5.0];
pub(super) const CYCLE_HOURS: [u32; 4] = [1, 6, 24, 48];
const ATTEMPTS: u32 = 300;
/// Each pair of a size and a cycle is played with about this many entries.
const ARRIVING_ENTRIES: f64 = 600.0;

/// One size of a draw.
pub struct TradeRow {
    pub scored_items: usize,
    /// At `ADVISED_GAIN`.
    pub power: f64,
    /// From an unused pool, for each of `CYCLE_HOURS`.
    pub loads: Vec<Load>,
}

/// It ends at the first size that the pool cannot supply.
pub fn trade(present: &Scenario) -> Vec<TradeRow> {
    let quick = present.quick(ARRIVING_ENTRIES);
    let row = |scale: f64| {
        let sized = quick.resized((scale * quick.scored_items() as f64) as usize);
        let scored_items = sized.scored_items();
        tracing::info!("playing draws of {scored_items} items for the page");
        let chance = Simulation::new(&sized).ok()?.chance(ADVISED_GAIN, ATTEMPTS);
        let load = |hours| Some(Simulation::new(&sized.gathering_for(hours)).ok()?.load());
        Some(TradeRow {
            scored_items,
            power: chance.ok()?.rate,
            loads: CYCLE_HOURS
                .into_par_iter()
                .map(load)
                .collect::<Option<_>>()?,
        })
    };
    SCALES.into_iter().map_while(row).collect()
}
