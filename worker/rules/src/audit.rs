//! The public log's records, and the check that each decision follows from the figures beside it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use reax_protocol::fingerprint::Sha256;
use serde::{Deserialize, Serialize};

use crate::engine::title;
use crate::owner::{Act, Order};
use crate::{DrawNumber, Event, Group, Measured, Metagraph, Neuron, Outcome, Rulebook, Rules};
use crate::{Serving, State, Task, decide, plan};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// The versions from here on, and the hash of the secret that seeds every draw.
    Rulebook {
        versions: Vec<Rules>,
        secret_sha256: Sha256,
    },
    /// Taken over from upstream's files, on trust.
    Import { events: Vec<(Timestamp, Event)> },
    /// The Merkle root of a pool's rows, before any is drawn.
    Pool {
        version: String,
        rows: usize,
        root: Sha256,
    },
    /// A draw's number, before the block that seeds it is made.
    Draw {
        draw: DrawNumber,
        group: Group,
        planned: Timestamp,
        pool: Sha256,
        seed_block: SeedBlock,
    },
    Seeded {
        draw: DrawNumber,
        block: u64,
        block_hash: String,
    },
    /// `chain` holds only the neurons that are new or changed since the last such record.
    Intake {
        chain: Metagraph,
        gone: Vec<u16>,
        events: Vec<Event>,
    },
    Decision {
        outcome: Box<Outcome>,
        events: Vec<Event>,
    },
    /// Which files of an image are an earlier entry's. The list is too long to publish.
    Finding { events: Vec<Event> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SeedBlock {
    /// It had not been made when the draw was logged.
    Future(u64),
    /// The snapshot file's, which its keeper knew beforehand.
    Known(u64),
}

/// The neurons, as the log has last told of them.
#[derive(Clone, Debug, Default)]
pub struct Told(BTreeMap<u16, Neuron>);

impl Told {
    pub fn follow(&mut self, record: &Record) {
        if let Record::Intake { chain, gone, .. } = record {
            self.0.retain(|uid, _| !gone.contains(uid));
            self.0
                .extend(chain.neurons.iter().map(|it| (it.uid, it.clone())));
        }
    }

    fn record(&self, chain: &Metagraph, events: Vec<Event>) -> Record {
        let changed = chain
            .neurons
            .iter()
            .filter(|it| self.0.get(&it.uid) != Some(it));
        let present: BTreeSet<_> = chain.neurons.iter().map(|it| it.uid).collect();
        let gone = self
            .0
            .keys()
            .copied()
            .filter(|uid| !present.contains(uid))
            .collect();
        Record::Intake {
            chain: Metagraph {
                neurons: changed.cloned().collect(),
                ..chain.clone()
            },
            gone,
            events,
        }
    }
}

impl Record {
    /// What may be published of an outcome and of the events that it gave.
    pub fn of(outcome: &Outcome, events: &[Event], told: &Told, with_areas: bool) -> Self {
        let mut events = events.to_vec();
        events
            .iter_mut()
            .for_each(|event| redact_event(event, with_areas));
        let mut outcome = match outcome {
            Outcome::Snapshot(chain) => return told.record(chain, events),
            Outcome::Engine(title::Outcome::Traced(..)) => return Self::Finding { events },
            outcome => outcome.clone(),
        };
        match &mut outcome {
            Outcome::Draw(draw) => draw.servings.values_mut().for_each(|serving| {
                if let Serving::Answered(measured) = serving {
                    redact(measured, with_areas);
                }
            }),
            // JSON has no form for such ratios, and the rules take them for a host fault.
            Outcome::Engine(title::Outcome::Measured(_, result))
                if result.as_ref().is_ok_and(|(ratios, _)| !ratios.is_usable()) =>
            {
                *result = Err(title::Failure::Host);
            }
            _ => {}
        }
        Self::Decision {
            outcome: outcome.into(),
            events,
        }
    }

    /// All that it does to the state, if it was logged `at` that time.
    pub fn events(&self, at: Timestamp) -> Vec<(Timestamp, Event)> {
        match self {
            Self::Rulebook { .. } | Self::Pool { .. } | Self::Seeded { .. } => Vec::new(),
            Self::Import { events } => events.clone(),
            Self::Draw { draw, group, .. } => {
                vec![(
                    at,
                    Event::DrawOpened {
                        draw: *draw,
                        group: group.clone(),
                    },
                )]
            }
            Self::Intake { events, .. }
            | Self::Decision { events, .. }
            | Self::Finding { events } => events.iter().map(|event| (at, event.clone())).collect(),
        }
    }

    pub fn import(events: &[(Timestamp, Event)]) -> Self {
        let mut events = events.to_vec();
        events
            .iter_mut()
            .for_each(|(_, event)| redact_event(event, true));
        Self::Import { events }
    }
}

fn redact_event(event: &mut Event, with_areas: bool) {
    if let Event::Scored { result, .. } = event {
        redact(&mut result.measured, with_areas);
    }
}

/// No decision reads these.
fn redact(measured: &mut Measured, with_areas: bool) {
    (measured.v4_gap, measured.score.non_procedural) = (None, None);
    measured.score.areas.retain(|_, _| with_areas);
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    /// Derived again from their figures.
    pub decisions: usize,
    pub draws: usize,
    /// Logged, and then given up without a result.
    pub abandoned_draws: usize,
    /// Their owner could have chosen them.
    pub draws_on_known_blocks: usize,
    pub rulebooks: usize,
    /// By the owner, each with its reason in the log.
    pub corrections: usize,
    pub imported_events: usize,
}

/// Plays the log through the rules.
#[derive(Default)]
pub struct Auditor {
    pub state: State,
    pub tally: Tally,
    /// Each root, with its number of rows.
    pub pools: BTreeMap<[u8; 32], usize>,
    rulebook: Rulebook,
    secret: Option<Sha256>,
    told: Told,
    /// The highest that the log has shown to exist.
    block: u64,
    /// The block of the open draw, until it has seeded it.
    unseeded: Option<u64>,
}

impl Auditor {
    pub fn check(&mut self, at: Timestamp, record: &Record) -> Result<(), String> {
        let require = |holds: bool, defect: &str| holds.then_some(()).ok_or(defect.to_owned());
        match record {
            Record::Rulebook {
                versions,
                secret_sha256,
            } => {
                require(
                    self.secret.get_or_insert(*secret_sha256) == secret_sha256,
                    "the secret has changed",
                )?;
                self.rulebook = versions.clone().try_into()?;
                self.tally.rulebooks += 1;
            }
            Record::Import { events } => {
                require(
                    self.state == State::default(),
                    "an import follows other events",
                )?;
                events
                    .iter()
                    .for_each(|(at, event)| self.state.apply(*at, event));
                self.tally.imported_events += events.len();
            }
            Record::Pool { rows, root, .. } => drop(self.pools.insert(root.0, *rows)),
            Record::Draw {
                draw,
                group,
                planned,
                pool,
                seed_block,
            } => {
                require(
                    *draw == self.state.next_draw(),
                    "a draw's number is not the next",
                )?;
                require(
                    self.secret.is_some() && self.pools.contains_key(&pool.0),
                    "a draw precedes its pool's root",
                )?;
                let due = plan(&self.state, &self.rulebook, *planned);
                require(
                    *planned <= at && due.contains(&Task::Draw(group.clone())),
                    "the rules do not call for this draw",
                )?;
                self.state.apply(
                    at,
                    &Event::DrawOpened {
                        draw: *draw,
                        group: group.clone(),
                    },
                );
                let (SeedBlock::Future(block) | SeedBlock::Known(block)) = *seed_block;
                self.unseeded = Some(block);
                self.tally.draws += 1;
                self.tally.draws_on_known_blocks +=
                    usize::from(*seed_block == SeedBlock::Known(block) || block <= self.block);
            }
            Record::Seeded { draw, block, .. } => {
                let is_open = self
                    .state
                    .open_draw
                    .as_ref()
                    .is_some_and(|it| it.number == *draw);
                require(
                    is_open && self.unseeded.take() == Some(*block),
                    "a draw is seeded by another block than it named",
                )?;
                self.block = self.block.max(*block);
            }
            Record::Intake { chain, events, .. } => {
                self.told.follow(record);
                self.block = self.block.max(chain.block);
                let chain = Metagraph {
                    neurons: self.told.0.values().cloned().collect(),
                    ..chain.clone()
                };
                self.derive(at, &Outcome::Snapshot(chain), events)?;
            }
            Record::Decision { outcome, events } => {
                let is_played = matches!(**outcome, Outcome::Draw(_));
                require(
                    !is_played || self.unseeded.is_none(),
                    "a draw is played without its seed",
                )?;
                self.derive(at, outcome, events)?;
                let corrects = |it: &Event| {
                    matches!(
                        it,
                        Event::Ordered(Order {
                            act: Act::Correct(_),
                            ..
                        })
                    )
                };
                self.tally.corrections += usize::from(events.iter().any(corrects));
                let has_result = events
                    .iter()
                    .any(|event| matches!(event, Event::Scored { .. }));
                let closes = events
                    .iter()
                    .any(|event| matches!(event, Event::DrawClosed { .. }));
                self.tally.abandoned_draws += usize::from(closes && !has_result);
            }
            Record::Finding { events } => {
                let is_finding =
                    |it: &Event| matches!(it, Event::Engine(title::Event::Traced { .. }));
                require(events.iter().all(is_finding), "a decision has no figures")?;
                events.iter().for_each(|event| self.state.apply(at, event));
            }
        }
        Ok(())
    }

    fn derive(&mut self, at: Timestamp, outcome: &Outcome, logged: &[Event]) -> Result<(), String> {
        let (derived, _) = decide(&self.state, &self.rulebook, outcome, at);
        if let Some(place) =
            (0..derived.len().max(logged.len())).find(|&it| derived.get(it) != logged.get(it))
        {
            let [derived, logged] =
                [&derived[..], logged].map(|it| serde_json::json!(it.get(place)));
            return Err(format!(
                "the log says {logged}, but its figures give {derived}"
            ));
        }
        logged.iter().for_each(|event| self.state.apply(at, event));
        self.tally.decisions += 1;
        Ok(())
    }
}
