//! The check that each decision in the log follows from the figures beside it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reax_protocol::fingerprint::Sha256;
use serde::Serialize;
use serde_json::json;

use super::record::{FIRST_LOGIC_VERSION, LOGIC_VERSION, LoggedNeurons, Record, SeedBlock};
use crate::common::SettingError;
use crate::decide::decide;
use crate::event::Event;
use crate::order::{Act, Order};
use crate::outcome::Outcome;
use crate::plan::{Task, plan};
use crate::rulebook::Rulebook;
use crate::slip::Slip;
use crate::state::State;
use crate::{engine, model};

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
    /// Repairs after a clock that was ahead, or a block number that was too high.
    pub slips: usize,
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
    logged_neurons: LoggedNeurons,
    /// The highest block that the log has shown to exist.
    block: u64,
    /// The latest time in the log since the clock was last set back.
    latest: Timestamp,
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
            logged_neurons: LoggedNeurons::default(),
            block: 0,
            latest: Timestamp::MIN,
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
                self.rulebook = versions.clone().try_into()?;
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
                require(
                    *draw == self.state.model.next_draw(),
                    AuditError::DrawNumber,
                )?;
                let has_root = self.secret.is_some() && self.pools.contains_key(&pool.0);
                require(has_root, AuditError::DrawBeforePool)?;
                let is_due = || {
                    plan(&self.state, &self.rulebook, *planned)
                        .contains(&Task::Model(model::Task::Draw(group.clone())))
                };
                require(
                    *planned <= at && (!self.is_own_logic() || is_due()),
                    AuditError::DrawNotDue,
                )?;
                self.count_draw(*seed_block);
            }
            Record::Seeded { draw, block, .. } => {
                let open_draw = self.state.model.open_draw.as_ref();
                let is_open = open_draw.is_some_and(|open| open.number == *draw);
                require(
                    is_open && self.unseeded.take() == Some(*block),
                    AuditError::OtherSeedBlock,
                )?;
                self.block = self.block.max(*block);
            }
            Record::Intake { chain, events, .. } => {
                self.logged_neurons.follow(record);
                self.block = self.block.max(chain.block);
                let snapshot = Outcome::Snapshot(self.logged_neurons.complete(chain));
                self.derive(at, &snapshot, events)?;
            }
            Record::Decision {
                outcome, events, ..
            } => {
                let is_played = matches!(**outcome, Outcome::Model(model::Outcome::Draw(_)));
                require(!is_played || self.unseeded.is_none(), AuditError::Unseeded)?;
                if let Outcome::Slip(slip) = &**outcome {
                    self.follow_slip(at, slip)?;
                }
                self.derive(at, outcome, events)?;
                self.count_decision(events);
            }
            Record::Finding { events, .. } => {
                let is_finding = |event: &Event| {
                    matches!(event, Event::Engine(engine::Event::CopiesChecked { .. }))
                };
                require(events.iter().all(is_finding), AuditError::NoFigures)?;
            }
        }
        self.latest = record.latest_time(self.latest, at);
        for (at, event) in record.events(at) {
            self.state.apply(at, &event);
        }
        Ok(())
    }

    fn follow_slip(&mut self, at: Timestamp, slip: &Slip) -> Result<(), AuditError> {
        match slip {
            Slip::Clock { from, not_before } => require(
                *not_before <= at && at < self.latest && self.latest <= *from,
                AuditError::ClockNotAhead,
            )?,
            Slip::Blocks { chain, .. } => self.block = chain.block,
        }
        self.tally.slips += 1;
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
        let has_result = has(|event| matches!(event, Event::Model(model::Event::Scored { .. })));
        let closes = has(|event| matches!(event, Event::Model(model::Event::DrawClosed { .. })));
        self.tally.corrections += usize::from(corrects);
        self.tally.abandoned_draws += usize::from(closes && !has_result);
    }

    /// Decides the outcome again, if the record is of the auditor's own logic.
    fn derive(
        &mut self,
        at: Timestamp,
        outcome: &Outcome,
        logged: &[Event],
    ) -> Result<(), AuditError> {
        if !self.is_own_logic() {
            return Ok(());
        }
        let (derived, _) = decide(&self.state, &self.rulebook, outcome, at);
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
    #[error(transparent)]
    Rulebook(#[from] SettingError),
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
    #[error("the clock is set back, but the log's times do not fit that")]
    ClockNotAhead,
    #[error("a decision has no figures")]
    NoFigures,
    /// The first event that differs. `None` stands for the end of the decision's events.
    #[error("the log says {}, but its figures give {}", json!(.logged), json!(.derived))]
    OtherDecision {
        logged: Option<Box<Event>>,
        derived: Option<Box<Event>>,
    },
}
