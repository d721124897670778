//! The public log's records, and the check that each decision follows from the figures beside it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use reax_protocol::fingerprint::Sha256;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::engine::title;
use crate::owner::{Act, Order};
use crate::{DrawNumber, Event, Group, Measured, Metagraph, Neuron, Outcome, Rulebook, Rules};
use crate::{Serving, State, Task, decide, plan};

/// The version of the code that decides. Raise it with any change that makes `plan` or `decide` give
/// another event, code or figure for the same input. New wording and new settings values need none.
pub const LOGIC_VERSION: u32 = 1;
/// The logic of a decision that names none, as those of version 0.2 do.
const FIRST_LOGIC_VERSION: u32 = 1;

/// Each record that is a decision names, in `logic`, the [`LOGIC_VERSION`] that made it.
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
        #[serde(default, skip_serializing_if = "Option::is_none")]
        logic: Option<u32>,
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

    /// An intake's snapshot with the neurons that its record leaves out.
    pub(crate) fn complete(&self, chain: &Metagraph) -> Metagraph {
        Metagraph {
            neurons: self.0.values().cloned().collect(),
            ..chain.clone()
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
            logic: Some(LOGIC_VERSION),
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
            Outcome::Engine(title::Outcome::Traced(..)) => {
                return Self::Finding {
                    events,
                    logic: Some(LOGIC_VERSION),
                };
            }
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
            logic: Some(LOGIC_VERSION),
        }
    }

    /// The version of the logic that made it, if it is a decision.
    pub fn logic(&self) -> Option<u32> {
        match self {
            Self::Draw { logic, .. }
            | Self::Intake { logic, .. }
            | Self::Decision { logic, .. }
            | Self::Finding { logic, .. } => Some(logic.unwrap_or(FIRST_LOGIC_VERSION)),
            Self::Rulebook { .. }
            | Self::Import { .. }
            | Self::Pool { .. }
            | Self::Seeded { .. } => None,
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
            | Self::Finding { events, .. } => {
                events.iter().map(|event| (at, event.clone())).collect()
            }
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
    /// Decisions and draws of an older logic than the auditor's. They are folded in, not derived again.
    pub older_logic: usize,
    /// The same, of a newer logic.
    pub newer_logic: usize,
}

/// Folds in every record of a log, and decides again those of its own logic.
pub struct Auditor {
    pub state: State,
    pub tally: Tally,
    /// Each root, with its number of rows.
    pub pools: BTreeMap<[u8; 32], usize>,
    own_logic: u32,
    /// The logic of the latest decision.
    log_logic: u32,
    rulebook: Rulebook,
    secret: Option<Sha256>,
    told: Told,
    /// The highest block that the log has shown to exist.
    block: u64,
    /// The block of the open draw, until it has seeded it.
    unseeded: Option<u64>,
}

impl Default for Auditor {
    fn default() -> Self {
        Self::of_logic(LOGIC_VERSION)
    }
}

impl Auditor {
    /// An auditor that takes this crate's rules for version `own_logic`.
    pub fn of_logic(own_logic: u32) -> Self {
        Self {
            state: State::default(),
            tally: Tally::default(),
            pools: BTreeMap::new(),
            own_logic,
            log_logic: FIRST_LOGIC_VERSION,
            rulebook: Rulebook::default(),
            secret: None,
            told: Told::default(),
            block: 0,
            unseeded: None,
        }
    }

    pub fn check(&mut self, at: Timestamp, record: &Record) -> Result<(), AuditError> {
        if let Some(logic) = record.logic() {
            self.follow_logic(logic)?;
        }
        match record {
            Record::Rulebook {
                versions,
                secret_sha256,
            } => {
                let secret = self.secret.get_or_insert(*secret_sha256);
                require(secret == secret_sha256, AuditError::SecretChanged)?;
                self.rulebook = versions.clone().try_into().map_err(AuditError::Rulebook)?;
                self.tally.rulebooks += 1;
            }
            Record::Import { events } => {
                require(self.state == State::default(), AuditError::LateImport)?;
                self.tally.imported_events += events.len();
            }
            Record::Pool { rows, root, .. } => {
                self.pools.insert(root.0, *rows);
            }
            Record::Draw {
                draw,
                group,
                planned,
                pool,
                seed_block,
                ..
            } => {
                require(*draw == self.state.next_draw(), AuditError::DrawNumber)?;
                let has_root = self.secret.is_some() && self.pools.contains_key(&pool.0);
                require(has_root, AuditError::DrawBeforePool)?;
                let is_due = || {
                    plan(&self.state, &self.rulebook, *planned).contains(&Task::Draw(group.clone()))
                };
                require(
                    *planned <= at && (!self.is_own_logic() || is_due()),
                    AuditError::DrawNotDue,
                )?;
                self.count_draw(*seed_block);
            }
            Record::Seeded { draw, block, .. } => {
                let open_draw = self.state.open_draw.as_ref();
                let is_open = open_draw.is_some_and(|open| open.number == *draw);
                require(
                    is_open && self.unseeded.take() == Some(*block),
                    AuditError::OtherSeedBlock,
                )?;
                self.block = self.block.max(*block);
            }
            Record::Intake {
                chain,
                events,
                logic,
                ..
            } => {
                self.told.follow(record);
                self.block = self.block.max(chain.block);
                let snapshot = Outcome::Snapshot(self.told.complete(chain));
                self.derive(at, &snapshot, events, *logic)?;
            }
            Record::Decision {
                outcome,
                events,
                logic,
            } => {
                let is_played = matches!(**outcome, Outcome::Draw(_));
                require(!is_played || self.unseeded.is_none(), AuditError::Unseeded)?;
                self.derive(at, outcome, events, *logic)?;
                self.count_decision(events);
            }
            Record::Finding { events, .. } => {
                let is_finding =
                    |event: &Event| matches!(event, Event::Engine(title::Event::Traced { .. }));
                require(events.iter().all(is_finding), AuditError::NoFigures)?;
            }
        }
        for (at, event) in record.events(at) {
            self.state.apply(at, &event);
        }
        Ok(())
    }

    fn follow_logic(&mut self, logic: u32) -> Result<(), AuditError> {
        if logic < self.log_logic {
            return Err(AuditError::LogicGoesDown {
                from: self.log_logic,
                to: logic,
            });
        }
        self.log_logic = logic;
        self.tally.older_logic += usize::from(logic < self.own_logic);
        self.tally.newer_logic += usize::from(logic > self.own_logic);
        Ok(())
    }

    fn is_own_logic(&self) -> bool {
        self.log_logic == self.own_logic
    }

    fn count_draw(&mut self, seed_block: SeedBlock) {
        let (SeedBlock::Future(block) | SeedBlock::Known(block)) = seed_block;
        let was_known = seed_block == SeedBlock::Known(block) || block <= self.block;
        self.unseeded = Some(block);
        self.tally.draws += 1;
        self.tally.draws_on_known_blocks += usize::from(was_known);
    }

    fn count_decision(&mut self, events: &[Event]) {
        let has = |is_wanted: fn(&Event) -> bool| events.iter().any(is_wanted);
        let corrects = has(|event| {
            matches!(
                event,
                Event::Ordered(Order {
                    act: Act::Correct(_),
                    ..
                })
            )
        });
        let has_result = has(|event| matches!(event, Event::Scored { .. }));
        let closes = has(|event| matches!(event, Event::DrawClosed { .. }));
        self.tally.corrections += usize::from(corrects);
        self.tally.abandoned_draws += usize::from(closes && !has_result);
    }

    /// Decides the outcome again, if the record is of the auditor's own logic.
    fn derive(
        &mut self,
        at: Timestamp,
        outcome: &Outcome,
        logged: &[Event],
        named_logic: Option<u32>,
    ) -> Result<(), AuditError> {
        if !self.is_own_logic() {
            return Ok(());
        }
        let (mut derived, _) = decide(&self.state, &self.rulebook, outcome, at);
        if named_logic.is_none() {
            derived = derived.into_iter().map(Event::without_code).collect();
        }
        let verdict = |event: Option<&Event>| event.cloned().map(Event::without_wording);
        for place in 0..derived.len().max(logged.len()) {
            if verdict(logged.get(place)) != verdict(derived.get(place)) {
                return Err(AuditError::OtherDecision {
                    logged: logged.get(place).cloned().map(Box::new),
                    derived: derived.get(place).cloned().map(Box::new),
                });
            }
        }
        self.tally.decisions += 1;
        Ok(())
    }
}

fn require(holds: bool, defect: AuditError) -> Result<(), AuditError> {
    if holds { Ok(()) } else { Err(defect) }
}

/// Why a record does not follow from the log before it.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AuditError {
    #[error("the secret has changed")]
    SecretChanged,
    #[error("{0}")]
    Rulebook(String),
    #[error("an import follows other events")]
    LateImport,
    #[error("the version of the logic goes down from {from} to {to}")]
    LogicGoesDown { from: u32, to: u32 },
    #[error("a draw's number is not the next")]
    DrawNumber,
    #[error("a draw precedes its pool's root")]
    DrawBeforePool,
    #[error("the rules do not call for this draw")]
    DrawNotDue,
    #[error("a draw is seeded by another block than it named")]
    OtherSeedBlock,
    #[error("a draw is played without its seed")]
    Unseeded,
    #[error("a decision has no figures")]
    NoFigures,
    /// The first event that differs. `None` stands for the end of the decision's events.
    #[error("the log says {}, but its figures give {}", json!(.logged), json!(.derived))]
    OtherDecision {
        logged: Option<Box<Event>>,
        derived: Option<Box<Event>>,
    },
}
