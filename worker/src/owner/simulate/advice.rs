//! Searches for the draw size that gives the wanted power, and the cycle that keeps the pool longest.

use anyhow::Context;
use rayon::prelude::*;

use super::scenario::Scenario;
use super::simulation::{Chance, Load, Simulation};
use super::thresholds::confirmation_chance;
use crate::exit;

/// In points.
pub const ADVISED_GAIN: f64 = 3.0;
/// Attempts that measure the standard error, and attempts that prove a size.
const PILOT_ATTEMPTS: u32 = 100;
const PROOF_ATTEMPTS: u32 = 2000;
/// A size aims this many standard errors of the proof above the goal, so that it mostly passes.
const AIM_ABOVE: f64 = 3.0;
/// A size that is more standard errors than this above the aim is made smaller.
const NEAR_ENOUGH: f64 = 2.0;
const MAX_PROOFS: usize = 4;
/// Each size that may be tried is this factor larger than the one before it.
const STEP: f64 = 1.005;
const SIZES: i32 = 1000;
const CYCLE_HOURS: [u32; 9] = [1, 3, 6, 12, 18, 24, 36, 48, 72];
/// Each cycle is played with about this many entries.
const ARRIVING_ENTRIES: f64 = 1500.0;

pub struct Goal {
    /// The share of entries that are `ADVISED_GAIN` better, and are crowned.
    pub power: f64,
    /// For a first result, of the median entry.
    pub max_wait_h: f64,
}

pub struct Advice {
    /// The scenario under the advised rules.
    pub scenario: Scenario,
    pub power: Chance,
    /// From an unused pool.
    pub load: Load,
    /// The same two under the present rules.
    pub present_power: Chance,
    pub present_load: Load,
}

pub fn advise(present: &Scenario, goal: &Goal) -> anyhow::Result<Advice> {
    let quick = present.quick(ARRIVING_ENTRIES);
    tracing::info!("playing the present rules");
    let simulation = Simulation::new(&quick).map_err(exit::refused)?;
    let present_power = simulation.chance(ADVISED_GAIN, PROOF_ATTEMPTS / 4);
    let present_power = present_power.map_err(exit::refused)?;

    let (sized, power) = smallest_size(&quick, goal.power).map_err(exit::refused)?;
    let (hours, load) = best_cycle(&sized, goal.max_wait_h)?;
    Ok(Advice {
        scenario: present.resized(sized.scored_items()).gathering_for(hours),
        power,
        load,
        present_power,
        present_load: simulation.load(),
    })
}

/// The thresholds suggest a size. It stands once the real rules give `power` with 97.5 % confidence.
fn smallest_size(present: &Scenario, power: f64) -> anyhow::Result<(Scenario, Chance)> {
    let play = |items: usize, attempts| {
        let sized = present.resized(items);
        // The gap check decides no title, and takes a third of the time.
        let mut private = sized.clone();
        private.rules.draw.public_items = 0;
        let chance = Simulation::new(&private)
            .and_then(|simulation| Ok(simulation.chance(ADVISED_GAIN, attempts)?))
            .with_context(|| format!("this pool cannot give one entry its draws of {items} items, which that power needs; add items, or lower --power"))?;
        anyhow::Ok((sized, chance))
    };
    let proof_se = (power * (1.0 - power) / f64::from(PROOF_ATTEMPTS)).sqrt();
    let wanted = power + AIM_ABOVE * proof_se;
    let least = fewest_items(present) as f64;
    let sizes = Vec::from_iter((0..SIZES).map(|steps| (least * STEP.powi(steps)) as usize));
    let mut items = present.scored_items();
    let (_, mut latest) = play(items, PILOT_ATTEMPTS)?;
    let mut aim = wanted;
    let mut proven: Option<(Scenario, Chance)> = None;
    for _ in 0..MAX_PROOFS {
        let by_thresholds = |size: usize| {
            let se = latest.se * (items as f64 / size as f64).sqrt();
            confirmation_chance(ADVISED_GAIN, se, &present.rules.stage)
        };
        let size = sizes.get(sizes.partition_point(|&size| by_thresholds(size) < aim));
        let is_smaller =
            |size: &&usize| proven.iter().all(|(best, _)| **size < best.scored_items());
        let Some(&size) = size.filter(is_smaller) else {
            break;
        };
        tracing::info!("playing {PROOF_ATTEMPTS} attempts on draws of {size} items");
        let (sized, chance) = play(size, PROOF_ATTEMPTS)?;
        if chance.interval[0] >= power {
            proven = Some((sized, chance.clone()));
            if chance.rate <= wanted + NEAR_ENOUGH * proof_se {
                break;
            }
        }
        // The next size makes up for what the thresholds have promised too much or too little.
        let promised = confirmation_chance(ADVISED_GAIN, chance.se, &present.rules.stage);
        aim = (promised + wanted - chance.rate).min(promised.midpoint(1.0));
        items = size;
        latest = chance;
    }
    proven.context(
        "no size of a draw was found to give that power under these thresholds; lower --power",
    )
}

/// The smallest draw that gives each task type its minimum, and is at least a quarter of the present one.
fn fewest_items(present: &Scenario) -> usize {
    let most = present.scored_items();
    let is_too_small = |items: &usize| {
        let rules = present.pool.resized(&present.rules.draw, *items);
        present
            .pool
            .runway(&rules, &present.usage)
            .blocked
            .is_some()
    };
    let sizes: Vec<_> = (most.div_ceil(4)..most).collect();
    let place = sizes.partition_point(is_too_small);
    sizes.get(place).copied().unwrap_or(most)
}

/// In hours. If no cycle keeps the wait, it is the one that comes closest.
fn best_cycle(sized: &Scenario, max_wait_h: f64) -> anyhow::Result<(u32, Load)> {
    tracing::info!("playing arrivals under each cycle");
    // The median entry waits for half a cycle at least.
    let may_do = |hours: &u32| *hours == CYCLE_HOURS[0] || f64::from(*hours) / 2.0 < max_wait_h;
    let play = |hours: u32| {
        let load = Simulation::new(&sized.gathering_for(hours))?.load();
        anyhow::Ok((hours, load))
    };
    let cycles = CYCLE_HOURS.into_par_iter().filter(may_do);
    let loads: Vec<_> = cycles.map(play).collect::<Result<_, _>>()?;
    let merit = |load: &Load| {
        let too_long = (load.median_wait_h.unwrap_or(0.0) - max_wait_h).max(0.0);
        (-too_long, load.pool_days.unwrap_or(f64::INFINITY))
    };
    loads
        .into_iter()
        .reduce(|best, other| {
            if merit(&other.1) > merit(&best.1) {
                other
            } else {
                best
            }
        })
        .context("no cycle was played")
}
