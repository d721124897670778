//! Simulates attempts and arrivals under a rulebook, and counts the results.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use reax_rules::model::Stage;
use reax_rules::{Rulebook, Rules};
use sealed_pools::{DrawError, DrawSeed, Usage};
use serde::Serialize;

use super::arena::Arena;
use super::model::Model;
use super::scenario::Scenario;

/// The base is so far behind that the champion is the bar, which is when a false crown is likeliest.
const BASE_ACCURACY_BEHIND: f64 = 0.15;
/// The true gains of arriving entries over the current champion are uniform in this range.
const ARRIVING_GAINS: std::ops::Range<f64> = -8.0..2.0;
const CALIBRATION_DRAWS: u64 = 20;
const CALIBRATION_MODELS: u64 = 25;
const CALIBRATION_STEP: f64 = 0.03;
/// No rulebook takes this long over one entry, unless it is broken.
const LONGEST_ATTEMPT: SignedDuration = SignedDuration::from_hours(24 * 365);
const DAY_S: f64 = 86_400.0;

pub struct Simulation<'a> {
    scenario: &'a Scenario,
    rulebook: Rulebook,
    /// Points of score for a whole unit of accuracy, near the champion's.
    slope: f64,
}

/// Independent attempts by entries that are `gain` points better than the champion.
#[derive(Clone, Debug, Serialize)]
pub struct Chance {
    pub gain: f64,
    pub attempts: u32,
    pub crowned: u32,
    pub rate: f64,
    /// Wilson's, at 95 %.
    pub interval: [f64; 2],
    /// The mean, over the champion on the first draw.
    pub measured_gain: f64,
    pub se: f64,
    /// The standard deviation of those gains. It is what `se` estimates.
    pub spread: f64,
}

#[derive(Debug, Serialize)]
pub struct Load {
    pub days: f64,
    pub entries: usize,
    /// Those with no result at the end. Their wait so far is counted.
    pub still_waiting: usize,
    /// From the commitment to the first result.
    pub median_wait_h: Option<f64>,
    pub p95_wait_h: Option<f64>,
    pub draws_per_day: f64,
    /// Each use of an item counts.
    pub items_per_day: f64,
    pub gpu_hours_per_day: f64,
    pub crownings: usize,
    /// The day on which the pool ran out, or else on which it would at this rate.
    pub pool_days: Option<f64>,
}

impl Chance {
    /// The rate and its interval.
    pub fn in_percent(&self, digits: usize) -> String {
        let [rate, low, high] =
            [self.rate, self.interval[0], self.interval[1]].map(|rate| 100.0 * rate);
        format!("{rate:.digits$} % ({low:.digits$} to {high:.digits$})")
    }
}

impl Load {
    /// For a figure that too few entries leave unknown.
    pub fn figure(value: Option<f64>) -> String {
        value.map_or("?".into(), |value| format!("{value:.1}"))
    }
}

impl<'a> Simulation<'a> {
    pub fn new(scenario: &'a Scenario) -> anyhow::Result<Self> {
        let Scenario {
            rules,
            pool,
            champion,
            ..
        } = scenario;
        let slope_on = |number: u64| -> Result<_, DrawError> {
            let seed = DrawSeed::from_number(number);
            let draw = pool.draw(&rules.draw, &Usage::new(), &HashSet::new(), 0, seed)?;
            let rise = |seed: u64| {
                let [lower, higher] = [-CALIBRATION_STEP, CALIBRATION_STEP].map(|step| Model {
                    accuracy: champion.accuracy + step,
                    seed,
                    family: seed,
                    ..*champion
                });
                draw.score(&higher.answer(&draw)).total - draw.score(&lower.answer(&draw)).total
            };
            let seeds = (0..CALIBRATION_MODELS).map(|model| number * CALIBRATION_MODELS + model);
            Ok(seeds.map(rise).sum::<f64>() / CALIBRATION_MODELS as f64 / (2.0 * CALIBRATION_STEP))
        };
        let slopes: Vec<f64> = (0..CALIBRATION_DRAWS)
            .into_par_iter()
            .map(slope_on)
            .collect::<Result<_, _>>()?;
        let slope = slopes.iter().sum::<f64>() / slopes.len() as f64;
        Ok(Self {
            scenario,
            rulebook: Rulebook::try_from(vec![Rules {
                starts: Timestamp::MIN,
                ..rules.clone()
            }])?,
            slope,
        })
    }

    /// Each attempt has a champion, a challenger and an unused copy of the pool to itself.
    pub fn chance(&self, gain: f64, attempts: u32) -> Result<Chance, DrawError> {
        let mut rng = StdRng::seed_from_u64(self.scenario.champion.seed ^ gain.to_bits());
        let seeds: Vec<u64> = (0..attempts).map(|_| rng.random()).collect();
        let attempt = |seed| {
            let mut rng = StdRng::seed_from_u64(seed);
            let mut arena = self.arena(&mut rng);
            let id = arena.commit(self.challenger(&arena, gain, &mut rng), self.scenario.start);
            let end = self.scenario.start + LONGEST_ATTEMPT;
            while arena.state.model.entries[&id].stage.is_open() && arena.now < end {
                arena.step(end)?;
            }
            let entry = &arena.state.model.entries[&id];
            let first = entry
                .first_draw()
                .and_then(|result| result.measured.over_holder);
            Ok((entry.stage == Stage::Champion, first))
        };
        let ends: Vec<_> = seeds
            .into_par_iter()
            .map(attempt)
            .collect::<Result<_, _>>()?;
        let crowned = ends.iter().filter(|(is_crowned, _)| *is_crowned).count() as u32;
        let firsts: Vec<_> = ends.iter().filter_map(|(_, first)| *first).collect();
        let mean = |sum: f64| sum / firsts.len().max(1) as f64;
        let measured_gain = mean(firsts.iter().map(|first| first.gain).sum());
        let squares = firsts
            .iter()
            .map(|first| (first.gain - measured_gain).powi(2));
        Ok(Chance {
            gain,
            attempts,
            crowned,
            rate: f64::from(crowned) / f64::from(attempts),
            interval: wilson(crowned.into(), attempts.into()),
            measured_gain,
            spread: mean(squares.sum()).sqrt(),
            se: mean(firsts.iter().map(|first| first.se).sum()),
        })
    }

    /// Entries arrive at random, from the pool's use counts on, until the days or the items are over.
    pub fn load(&self) -> Load {
        let Scenario {
            arrivals,
            usage,
            rules,
            pool,
            ..
        } = self.scenario;
        let mut rng = StdRng::seed_from_u64(self.scenario.champion.seed);
        let mut arena = self.arena(&mut rng);
        let draws_left = |usage: &Usage| pool.runway(&rules.draw, usage).draws_left as f64;
        let left_before = draws_left(usage);
        arena.usage.clone_from(usage);
        arena.run_time = arrivals.run_time;

        let end = self.scenario.start + SignedDuration::from_hours(24) * arrivals.days as i32;
        let pause = |rng: &mut StdRng| {
            let days = -(1.0 - rng.random::<f64>()).ln() / arrivals.entries_per_day;
            SignedDuration::from_secs_f64(days.min(arrivals.days.into()) * DAY_S)
        };
        let mut next = self.scenario.start + pause(&mut rng);
        let mut is_used_up = false;
        while arena.now < end && !is_used_up {
            if next <= arena.now {
                let gain = rng.random_range(ARRIVING_GAINS);
                arena.commit(self.challenger(&arena, gain, &mut rng), next);
                next += pause(&mut rng);
            } else {
                is_used_up = arena.step(next.min(end)).is_err();
            }
        }

        let days = arena
            .now
            .duration_since(self.scenario.start)
            .as_secs_f64()
            .max(1.0)
            / DAY_S;
        let used = left_before - draws_left(&arena.usage);
        let entries = || arena.state.model.entries.values().skip(1);
        let waits = entries().map(|entry| {
            let result = entry.results.first().map_or(arena.now, |result| result.at);
            result.duration_since(entry.made).as_secs_f64() / 3600.0
        });
        let mut waits: Vec<_> = waits.collect();
        waits.sort_by(f64::total_cmp);
        Load {
            days,
            entries: waits.len(),
            still_waiting: entries().filter(|entry| entry.results.is_empty()).count(),
            median_wait_h: waits.get(waits.len() / 2).copied(),
            p95_wait_h: waits.get(waits.len() * 95 / 100).copied(),
            draws_per_day: f64::from(arena.state.model.draws_opened) / days,
            items_per_day: arena.items_drawn as f64 / days,
            gpu_hours_per_day: arena.gpu_time.as_secs_f64() / 3600.0 / days,
            crownings: arena.state.model.former_titles.len(),
            pool_days: if is_used_up {
                Some(days)
            } else {
                (used > 0.0).then(|| days * left_before / used)
            },
        }
    }

    fn arena(&self, rng: &mut StdRng) -> Arena<'_> {
        let champion = Model {
            seed: rng.random(),
            family: rng.random(),
            ..self.scenario.champion
        };
        let accuracy = champion.accuracy - BASE_ACCURACY_BEHIND;
        let base = Model {
            seed: rng.random(),
            accuracy,
            ..champion
        };
        Arena::new(
            &self.rulebook,
            &self.scenario.pool,
            base,
            champion,
            self.scenario.start,
        )
    }

    fn challenger(&self, arena: &Arena, gain: f64, rng: &mut StdRng) -> Model {
        let champion = arena.champion().unwrap_or(self.scenario.champion);
        let step = if self.slope > 0.0 {
            gain / self.slope
        } else {
            0.0
        };
        Model {
            seed: rng.random(),
            accuracy: champion.accuracy + step,
            ..champion
        }
    }
}

fn wilson(successes: f64, trials: f64) -> [f64; 2] {
    const Z: f64 = 1.96;
    let half_width = Z * (successes * (1.0 - successes / trials) + Z * Z / 4.0).sqrt();
    [-half_width, half_width]
        .map(|side| ((successes + Z * Z / 2.0 + side) / (trials + Z * Z)).clamp(0.0, 1.0))
}

#[cfg(test)]
mod tests {
    #[test]
    fn wilsons_interval_has_its_textbook_values() {
        let [low, high] = super::wilson(81.0, 263.0);
        assert!((low - 0.2553).abs() < 1e-4 && (high - 0.3662).abs() < 1e-4);
    }
}
