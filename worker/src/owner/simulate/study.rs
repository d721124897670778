//! A whole study of a worker's rulebook and pool.

use jiff::Timestamp;
use reax_rules::{Rulebook, Rules};
use reax_store::Store;
use sealed_pools::Pool;
use serde::Serialize;

use super::model::Model;
use super::simulation::{Arrivals, Chance, Load, Simulation};
use crate::config::Config;
use crate::exit;

pub struct StudyOptions {
    /// The study uses the rulebook version of this time.
    pub start: Timestamp,
    /// The share of items that the champion gets right.
    pub accuracy: f64,
    /// The share of items that just one of two equally good models gets right.
    pub disagreement: f64,
    pub seed: u64,
    pub gains: Vec<f64>,
    /// At each of the gains.
    pub attempts: u32,
    /// At a gain of 0.
    pub null_attempts: u32,
    pub arrivals: Arrivals,
}

#[derive(Serialize)]
pub struct Study {
    pub false_crowns: Chance,
    pub chances: Vec<Chance>,
    pub load: Load,
}

pub fn study(config: &Config, options: &StudyOptions) -> anyhow::Result<Study> {
    let rules = Rules {
        starts: Timestamp::MIN,
        ..config.rulebook.at(options.start).clone()
    };
    let pool =
        Pool::load(&config.pool_paths(), rules.evaluation, &rules.score).map_err(exit::refused)?;
    let usage = Store::open_read_only(&config.store_path())?.usage()?;
    let rulebook = Rulebook::try_from(vec![rules])?;
    let champion = Model::new(options.seed, options.accuracy, options.disagreement);
    let simulation =
        Simulation::new(&rulebook, &pool, options.start, champion).map_err(exit::refused)?;
    let chance = |gain: f64, attempts: u32| {
        tracing::info!("playing {attempts} attempts at a true gain of {gain}");
        simulation.chance(gain, attempts).map_err(exit::refused)
    };
    let false_crowns = chance(0.0, options.null_attempts)?;
    let chances = options
        .gains
        .iter()
        .map(|&gain| chance(gain, options.attempts));
    let chances = chances.collect::<anyhow::Result<_>>()?;
    tracing::info!("playing {} days of arrivals", options.arrivals.days);
    Ok(Study {
        false_crowns,
        chances,
        load: simulation.load(&options.arrivals, usage),
    })
}
