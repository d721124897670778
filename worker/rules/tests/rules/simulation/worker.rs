//! The worker's part: real draws from a real pool, and made-up figures.

use rand::Rng;
use reax_rules::audit::{LOGIC_VERSION, Record};
use reax_rules::engine::LogRatios;
use reax_rules::model::{
    AdmissionOutcome, Admitted, DrawKind, DrawOutcome, EntryId, Group, OpenDraw, PairSe, RunResult,
};
use reax_rules::*;
use sealed_pools::{DrawSeed, Gain};

use super::miners::Truth;
use super::{Simulation, minutes};
use crate::world::{commitment, scoring, seal};

/// Of one model's score. A gain's is √2 times as much.
const SCORE_SE: f64 = 0.6;
const BASE_SCORE: f64 = 40.0;
const DRAW_RUN_MINUTES: i64 = 5;
const ENGINE_RUN_MINUTES: i64 = 36;

impl Simulation<'_> {
    pub(super) fn work(&mut self, task: Task) {
        match task {
            Task::Model(model::Task::Admit(id)) => self.admit(id),
            Task::Model(model::Task::Draw(group)) => self.open_draw(group),
            Task::Model(model::Task::Resume) => self.run_draw(),
            Task::Model(model::Task::EndSlot) => {
                self.report(Outcome::Model(model::Outcome::SlotEnded))
            }
            Task::Engine(task) => self.engine_task(task),
        }
    }

    fn fault(&mut self, truth: Truth) -> Option<Fault> {
        if self.real < self.broken_until || self.rng.random_bool(0.005) {
            self.seen.count("host fault");
            return Some(Fault::Host);
        }
        truth.flaw.filter(|_| self.rng.random_bool(0.5))
    }

    fn noise(&mut self, deviation: f64) -> f64 {
        deviation * ((0..12).map(|_| self.rng.random::<f64>()).sum::<f64>() - 6.0)
    }

    fn admit(&mut self, id: EntryId) {
        self.spend(minutes(4));
        let model = self.state.model.entries[&id].commitment.model.clone();
        let outcome = match self.fault(self.miners.models[&model]) {
            Some(fault) => AdmissionOutcome::Failed(fault),
            None => AdmissionOutcome::Admitted(Admitted {
                architecture: String::new(),
                parameters: 1,
                digest: model.to_string(),
                base: commitment(0).model,
                base_digest: String::new(),
                fingerprint: None,
            }),
        };
        self.report(Outcome::Model(model::Outcome::Admission(id, outcome)));
    }

    /// The draw is played as the next task, so that a prune or a restart may come between.
    fn open_draw(&mut self, group: Group) {
        let number = self.state.model.next_draw();
        let quotas = self
            .rulebook
            .for_draw(group.kind, self.now())
            .draw_of(group.kind);
        let excluded = group
            .disjoint_from
            .iter()
            .flat_map(|draw| self.items[draw].clone())
            .collect();
        let seed = DrawSeed::from_number(self.rng.random());
        let Ok(draw) = self.pool.draw(&quotas, &self.usage, &excluded, 0, seed) else {
            // The owner brings a new pool.
            self.seen.count("pool used up");
            (self.usage, self.shown) = Default::default();
            return;
        };
        self.items.insert(
            number,
            draw.items().iter().map(|item| item.id.clone()).collect(),
        );
        let planned = self.now();
        let pool = Default::default();
        let seed_block = SeedBlock::Future(1);
        self.log(Record::Draw {
            draw: number,
            group: group.clone(),
            planned,
            pool,
            seed_block,
            logic: Some(LOGIC_VERSION),
        });
        self.log(Record::Seeded {
            draw: number,
            block: 1,
            block_hash: String::new(),
            logic: Some(LOGIC_VERSION),
        });
        self.record(Event::Model(model::Event::DrawOpened {
            draw: number,
            group,
        }));
        if self.rng.random_bool(0.01) {
            self.restart();
        }
    }

    fn run_draw(&mut self) {
        let OpenDraw { number, group, .. } = self.state.model.open_draw.clone().unwrap();
        let ids = self
            .state
            .model
            .active(&group.holders)
            .chain(self.state.model.active(&group.members));
        let served: Vec<_> = ids
            .map(|entry| (entry.id, entry.commitment.model.clone()))
            .collect();
        let base = BASE_SCORE + self.noise(SCORE_SE);
        let se = SCORE_SE * 2_f64.sqrt();
        let mut outcome = DrawOutcome::default();
        let mut best_holder = None;
        let mut is_shown = false;
        for (id, model) in served {
            let truth = self.miners.models[&model];
            let is_holder = group.holders.contains(&id);
            self.spend(minutes(DRAW_RUN_MINUTES));
            outcome.shown_to.push(model);
            is_shown |= !is_holder;
            if let Some(fault) = self.fault(truth) {
                outcome.run_results.insert(id, RunResult::Failed(fault));
                if is_holder { break } else { continue }
            }
            let score = truth.merit + self.noise(SCORE_SE);
            let mut measured = scoring(score);
            if is_holder {
                best_holder = Some(score.max(best_holder.unwrap_or(score)));
            } else if let DrawKind::SlotRound { .. } = group.kind {
                let mut earlier = outcome.run_results.clone();
                earlier.retain(|_, result| matches!(result, RunResult::Answered(_)));
                outcome.pair_se.extend(earlier.keys().map(|&other| PairSe {
                    entries: [other, id],
                    se,
                }));
            } else {
                measured.over_holder = best_holder.map(|best| Gain {
                    gain: score - best,
                    se,
                });
                measured.over_base = Some(Gain {
                    gain: score - base,
                    se,
                });
            }
            outcome
                .run_results
                .insert(id, RunResult::Answered(measured));
        }
        if is_shown {
            self.show(number);
        }
        seal(&mut outcome);
        let stored = self.stored.len();
        self.report(Outcome::Model(model::Outcome::Draw(outcome)));
        // As the store does.
        if let Ok(Event::Model(model::Event::DrawClosed { spent: true, .. })) =
            serde_json::from_str(&self.stored[stored].1)
        {
            self.items[&number]
                .iter()
                .for_each(|id| self.usage.entry(id.clone()).or_default().count += 1);
        }
    }

    fn engine_task(&mut self, task: engine::Task) {
        use engine::{Outcome as Done, Task};
        let block = self.miners.chain.block;
        let done = match task {
            Task::Advance { at } => Done::Advance {
                at,
                block,
                block_hash: None,
            },
            Task::NameSeed => Done::SeedNamed(SeedBlock::Future(block + 1)),
            Task::Seed { block } => Done::Seeded {
                block,
                block_hash: String::new(),
            },
            Task::CheckCopies { entry, .. } => {
                self.report(Outcome::Engine(Done::CopiesChecked(entry, Vec::new())));
                Done::Review {
                    entry,
                    review: engine::Review::Pass,
                    block,
                }
            }
            Task::Screen { entry, .. } => {
                self.spend(minutes(5));
                let track = self.rulebook.at(self.now()).engine.live_track().unwrap();
                let declared = track
                    .models
                    .iter()
                    .map(|model| model.name.clone())
                    .collect();
                Done::Screened(
                    entry,
                    Ok(engine::Screened {
                        declared,
                        ..Default::default()
                    }),
                )
            }
            Task::Measure { run, .. } => {
                self.check_engines_turn();
                self.spend(minutes(ENGINE_RUN_MINUTES));
                let truth = self.miners.engines[self.state.engine.entries[&run.entry].digest()];
                let result = match self.fault(truth) {
                    Some(Fault::Host) => Err(Blamed::host("the disk is full")),
                    Some(Fault::Miner) => Err(Blamed::miner("it failed a gate")),
                    Some(Fault::Unknown) => Err(Blamed::unknown("it hung")),
                    None => {
                        let ratios = (0..4).map(|_| truth.merit.ln() + self.noise(0.02));
                        Ok((LogRatios(ratios.collect()), engine::Figures::default()))
                    }
                };
                Done::Measured(run, result)
            }
        };
        self.report(Outcome::Engine(done));
    }
}
