//! A whole study of one scenario.

use serde::Serialize;

use super::scenario::Scenario;
use super::simulation::{Chance, Load, Simulation};
use super::thresholds::confirmation_chance;
use crate::exit;

pub struct Attempts {
    pub gains: Vec<f64>,
    pub at_each_gain: u32,
    /// By an entry that is as good as the champion.
    pub at_no_gain: u32,
}

#[derive(Serialize)]
pub struct Study {
    pub false_crowns: Chance,
    /// The rate of false crowns if the standard errors were exact.
    pub false_crowns_by_thresholds: f64,
    pub chances: Vec<Chance>,
    pub load: Load,
}

pub fn study(scenario: &Scenario, attempts: &Attempts) -> anyhow::Result<Study> {
    let simulation = Simulation::new(scenario).map_err(exit::refused)?;
    let chance = |gain: f64, attempts: u32| {
        tracing::info!("playing {attempts} attempts at a true gain of {gain}");
        simulation.chance(gain, attempts).map_err(exit::refused)
    };
    let false_crowns = chance(0.0, attempts.at_no_gain)?;
    let chances = attempts.gains.iter();
    let chances = chances.map(|&gain| chance(gain, attempts.at_each_gain));
    let chances = chances.collect::<anyhow::Result<_>>()?;
    tracing::info!("playing {} days of arrivals", scenario.arrivals.days);
    Ok(Study {
        false_crowns_by_thresholds: confirmation_chance(
            0.0,
            false_crowns.se,
            &scenario.rules.stage,
        ),
        false_crowns,
        chances,
        load: simulation.load(),
    })
}
