//! The records of the public log, and what they leave out.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use reax_protocol::fingerprint::Sha256;
use serde::{Deserialize, Serialize};

use super::handover::Handover;
use crate::common::{Blamed, Metagraph, Neuron, SeedBlock};
use crate::engine;
use crate::event::Event;
use crate::model::{self, DrawNumber, Group, Measured, RunResult};
use crate::outcome::Outcome;
use crate::rulebook::Rules;
use crate::slip::Slip;

/// The version of the code that decides. Raise it with any change that makes `plan` or `decide` give
/// another event, code or figure for the same input, or that changes a field of the state files. A
/// change of wording needs none.
pub const LOGIC_VERSION: u32 = 2;
/// The logic of a decision that names none, as those of version 0.1 do.
pub(super) const FIRST_LOGIC_VERSION: u32 = 1;

/// Each record that is a decision names, in `logic`, the [`LOGIC_VERSION`] that made it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// The versions from here on, and the hash of the secret that seeds every draw.
    Rulebook {
        versions: Vec<Rules>,
        secret_sha256: Sha256,
        /// So that a worker names its logic before it publishes anything.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        logic: Option<u32>,
    },
    /// The new key signs this record and all later ones.
    Key(Handover),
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
        #[serde(default, skip_serializing_if = "Option::is_none")]
        logic: Option<u32>,
    },
    Seeded {
        draw: DrawNumber,
        block: u64,
        block_hash: String,
        /// From version 2 on, a draw takes one item of a group.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        logic: Option<u32>,
    },
    /// `chain` holds only the neurons that are new or changed since the last such record.
    Intake {
        chain: Metagraph,
        gone: Vec<u16>,
        events: Vec<Event>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        logic: Option<u32>,
    },
    Decision {
        outcome: Box<Outcome>,
        events: Vec<Event>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        logic: Option<u32>,
    },
    /// Which files of an image are an earlier entry's. The list is too long to publish.
    Finding {
        events: Vec<Event>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        logic: Option<u32>,
    },
}

/// The neurons, as the log has last told of them.
#[derive(Clone, Debug, Default)]
pub struct LoggedNeurons(BTreeMap<u16, Neuron>);

impl LoggedNeurons {
    pub fn follow(&mut self, record: &Record) {
        if let Record::Intake { chain, gone, .. } = record {
            self.0.retain(|uid, _| !gone.contains(uid));
            self.0.extend(
                chain
                    .neurons
                    .iter()
                    .map(|neuron| (neuron.uid, neuron.clone())),
            );
        }
    }

    /// Whether `chain` has each of these commitments or a later one, as no older snapshot would.
    pub fn are_kept_by(&self, chain: &Metagraph) -> bool {
        let rows = chain.neurons.iter().map(|neuron| (neuron.uid, neuron));
        let rows: BTreeMap<_, _> = rows.collect();
        self.0.values().all(|logged| {
            rows.get(&logged.uid).is_some_and(|row| {
                let is_same = row.hotkey == logged.hotkey && row.submission == logged.submission;
                is_same || row.since_block() > logged.since_block()
            })
        })
    }

    /// An intake's snapshot with the neurons that its record leaves out.
    pub fn complete(&self, chain: &Metagraph) -> Metagraph {
        Metagraph {
            neurons: self.0.values().cloned().collect(),
            ..chain.clone()
        }
    }

    fn record(&self, chain: &Metagraph, events: Vec<Event>) -> Record {
        let changed = chain
            .neurons
            .iter()
            .filter(|neuron| self.0.get(&neuron.uid) != Some(neuron));
        let present: BTreeSet<_> = chain.neurons.iter().map(|neuron| neuron.uid).collect();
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
            logic: Some(LOGIC_VERSION),
        }
    }
}

impl Record {
    /// What may be published of an outcome and of the events that it gave.
    pub fn of(
        outcome: &Outcome,
        events: &[Event],
        logged_neurons: &LoggedNeurons,
        with_areas: bool,
    ) -> Self {
        let mut events = events.to_vec();
        for event in &mut events {
            redact_event(event, with_areas);
        }
        let mut outcome = match outcome {
            Outcome::Snapshot(chain) => return logged_neurons.record(chain, events),
            Outcome::Engine(engine::Outcome::CopiesChecked(..)) => {
                return Self::Finding {
                    events,
                    logic: Some(LOGIC_VERSION),
                };
            }
            outcome => outcome.clone(),
        };
        match &mut outcome {
            Outcome::Model(model::Outcome::Draw(draw)) => {
                for run_result in draw.run_results.values_mut() {
                    if let RunResult::Answered(measured) = run_result {
                        redact(measured, with_areas);
                    }
                }
            }
            // JSON has no form for such ratios, and the rules take them for a host fault.
            Outcome::Engine(engine::Outcome::Measured(_, result))
                if result.as_ref().is_ok_and(|(ratios, _)| !ratios.is_usable()) =>
            {
                *result = Err(Blamed::host(""));
            }
            _ => {}
        }
        Self::Decision {
            outcome: outcome.into(),
            events,
            logic: Some(LOGIC_VERSION),
        }
    }

    /// The version of the logic that made it. A decision that names none is of the first.
    pub fn logic(&self) -> Option<u32> {
        match self {
            Self::Draw { logic, .. }
            | Self::Intake { logic, .. }
            | Self::Decision { logic, .. }
            | Self::Finding { logic, .. } => Some(logic.unwrap_or(FIRST_LOGIC_VERSION)),
            Self::Rulebook { logic, .. } | Self::Seeded { logic, .. } => *logic,
            Self::Key(_) | Self::Import { .. } | Self::Pool { .. } => None,
        }
    }

    /// The latest time that counts in a log, once this record is added to it `at` that time.
    pub fn latest_time(&self, before: Timestamp, at: Timestamp) -> Timestamp {
        match self {
            Self::Decision { outcome, .. }
                if matches!(**outcome, Outcome::Slip(Slip::Clock { .. })) =>
            {
                at
            }
            _ => before.max(at),
        }
    }

    /// All that it does to the state, if it was logged `at` that time.
    pub fn events(&self, at: Timestamp) -> Vec<(Timestamp, Event)> {
        match self {
            Self::Rulebook { .. } | Self::Key(_) | Self::Pool { .. } | Self::Seeded { .. } => {
                Vec::new()
            }
            Self::Import { events } => events.clone(),
            Self::Draw { draw, group, .. } => {
                vec![(
                    at,
                    Event::Model(model::Event::DrawOpened {
                        draw: *draw,
                        group: group.clone(),
                    }),
                )]
            }
            Self::Intake { events, .. }
            | Self::Decision { events, .. }
            | Self::Finding { events, .. } => {
                events.iter().map(|event| (at, event.clone())).collect()
            }
        }
    }

    pub fn import(events: &[(Timestamp, Event)]) -> Self {
        let mut events = events.to_vec();
        for (_, event) in &mut events {
            redact_event(event, true);
        }
        Self::Import { events }
    }
}

pub(super) fn redact_event(event: &mut Event, with_areas: bool) {
    if let Event::Model(model::Event::Scored { result, .. }) = event {
        redact(&mut result.measured, with_areas);
    }
}

/// No decision reads these.
fn redact(measured: &mut Measured, with_areas: bool) {
    measured.v4_gap = None;
    measured.score.non_procedural = None;
    measured.score.areas.retain(|_, _| with_areas);
}
