//! The check that each decision in the log follows from the figures beside it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use reax_protocol::fingerprint::Sha256;

use super::error::AuditError;
use super::host_faults::HostFaultCounts;
use super::record::{FIRST_LOGIC_VERSION, LOGIC_VERSION, LoggedNeurons, Record};
use super::tally::{Counts, Tally};
use super::unplayed::Unplayed;
use crate::common::SeedBlock;
use crate::decide::decide;
use crate::event::Event;
use crate::model::{DrawNumber, DrawOutcome, Group};
use crate::order::Act;
use crate::outcome::Outcome;
use crate::plan::{Task, plan};
use crate::rulebook::{Rulebook, Rules};
use crate::slip::Slip;
use crate::state::State;
use crate::{engine, model};

/// Folds in every record of a log, and decides again those of its own logic. After an error it must not
/// be used any further.
pub struct Auditor {
    pub state: State,
    pub counts: Counts,
    /// Each root, with its number of rows.
    pub pools: BTreeMap<[u8; 32], usize>,
    pool_of_draw: BTreeMap<DrawNumber, Sha256>,
    own_logic: u32,
    /// The logic that the log has last named.
    log_logic: u32,
    /// Whether the present record is decided again.
    is_deriving: bool,
    has_gap: bool,
    rulebook: Rulebook,
    secret: Option<Sha256>,
    logged_neurons: LoggedNeurons,
    /// The highest block that the log has shown to exist.
    block: u64,
    /// The latest time in the log since the clock was last set back.
    latest: Timestamp,
    /// How much of that an older logic has reached.
    inherited: Timestamp,
    /// The block of the open draw, until it has seeded it.
    unseeded: Option<u64>,
    host_faults: HostFaultCounts,
    unplayed: Unplayed,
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
            counts: Counts::default(),
            pools: BTreeMap::new(),
            pool_of_draw: BTreeMap::new(),
            own_logic,
            log_logic: FIRST_LOGIC_VERSION,
            is_deriving: false,
            has_gap: false,
            rulebook: Rulebook::default(),
            secret: None,
            logged_neurons: LoggedNeurons::default(),
            block: 0,
            latest: Timestamp::MIN,
            inherited: Timestamp::MIN,
            unseeded: None,
            host_faults: HostFaultCounts::default(),
            unplayed: Unplayed::default(),
        }
    }

    pub fn check(&mut self, at: Timestamp, record: &Record) -> Result<(), AuditError> {
        self.take(at, record, true)
    }

    /// For a record that has been checked before. The tally is then incomplete.
    pub fn fold(&mut self, at: Timestamp, record: &Record) -> Result<(), AuditError> {
        self.take(at, record, false)
    }

    /// For a record that cannot be read, and that may name its `logic`. Gives whether a newer logic
    /// explains that. The state is then no longer known, and only versions are checked.
    pub fn skip(&mut self, logic: Option<u32>) -> bool {
        let logic = logic.unwrap_or(self.log_logic);
        let is_newer = logic > self.own_logic && self.follow_logic(logic).is_ok();
        self.counts.newer_logic += usize::from(is_newer);
        self.has_gap |= is_newer;
        is_newer
    }

    /// What the log has shown until `now`.
    pub fn tally(&self, now: Timestamp) -> Tally {
        let mut unplayed = self.unplayed.clone();
        if self.is_own_logic() {
            unplayed.pass_time(&self.state, &self.rulebook, now);
        }
        let host_faults_by_entry = self.host_faults.by_entry(&self.state);
        let winners = self.state.winners_to_disclose(&self.rulebook);
        let undisclosed = winners.filter(|&id| self.state.is_undisclosed(id));
        Tally {
            counts: self.counts.clone(),
            host_faults: host_faults_by_entry.iter().map(|entry| entry.count).sum(),
            host_faults_by_entry,
            unplayed_draws: unplayed.into_draws(),
            undisclosed_winners: undisclosed
                .filter_map(|id| Some(self.state.model.entries.get(&id)?.commitment.uid))
                .collect(),
        }
    }

    /// The version that the worker has last named.
    pub fn log_logic(&self) -> u32 {
        self.log_logic
    }

    pub fn rulebook(&self) -> &Rulebook {
        &self.rulebook
    }

    pub fn latest_time(&self) -> Timestamp {
        self.latest
    }

    /// By how many seconds the log is dated ahead. Records of an older logic are taken on trust, and no
    /// later one can be dated before them.
    pub fn lead_s(&self, now: Timestamp) -> i64 {
        self.latest.as_second() - now.max(self.inherited).as_second()
    }

    pub(crate) fn pool_of(&self, draw: DrawNumber) -> Option<[u8; 32]> {
        self.pool_of_draw.get(&draw).map(|root| root.0)
    }

    pub(super) fn is_own_logic(&self) -> bool {
        self.log_logic == self.own_logic
    }

    pub(super) fn has_gap(&self) -> bool {
        self.has_gap
    }

    fn take(&mut self, at: Timestamp, record: &Record, is_new: bool) -> Result<(), AuditError> {
        if let Some(logic) = record.logic() {
            self.follow_logic(logic)?;
            let is_decision = !matches!(record, Record::Rulebook { .. } | Record::Seeded { .. });
            self.counts.older_logic += usize::from(is_decision && logic < self.own_logic);
            self.counts.newer_logic += usize::from(is_decision && logic > self.own_logic);
        }
        if self.has_gap {
            return Ok(());
        }
        self.is_deriving = is_new && self.is_own_logic();
        if self.is_deriving {
            self.unplayed.pass_time(&self.state, &self.rulebook, at);
        }
        self.check_record(at, record)?;
        self.latest = record.latest_time(self.latest, at);
        if self.log_logic < self.own_logic || self.latest < self.inherited {
            self.inherited = self.latest;
        }
        for (at, event) in record.events(at) {
            self.state.apply(at, &event);
        }
        Ok(())
    }

    fn check_record(&mut self, at: Timestamp, record: &Record) -> Result<(), AuditError> {
        match record {
            Record::Rulebook {
                versions,
                secret_sha256,
                ..
            } => self.follow_rulebook(at, versions, *secret_sha256),
            Record::Key(_) => {
                self.counts.key_changes += 1;
                Ok(())
            }
            Record::Import { events } => {
                self.counts.imported_events += events.len();
                require(self.state == State::default(), AuditError::LateImport)
            }
            Record::Pool { rows, root, .. } => {
                self.pools.insert(root.0, *rows);
                Ok(())
            }
            Record::Draw {
                draw,
                group,
                planned,
                pool,
                seed_block,
                ..
            } => {
                let is_next = *draw == self.state.model.next_draw();
                require(is_next, AuditError::DrawNumber)?;
                let has_root = self.secret.is_some() && self.pools.contains_key(&pool.0);
                require(has_root, AuditError::DrawBeforePool)?;
                self.pool_of_draw.insert(*draw, *pool);
                self.follow_draw(at, group, *planned, *seed_block)
            }
            Record::Seeded { draw, block, .. } => {
                let open_draw = self.state.model.open_draw.as_ref();
                let is_open = open_draw.is_some_and(|open| open.number == *draw);
                self.block = self.block.max(*block);
                let is_named = is_open && self.unseeded.take() == Some(*block);
                require(is_named, AuditError::OtherSeedBlock)
            }
            Record::Intake { chain, events, .. } => {
                self.logged_neurons.follow(record);
                self.block = self.block.max(chain.block);
                if !self.is_deriving {
                    return Ok(());
                }
                let snapshot = Outcome::Snapshot(self.logged_neurons.complete(chain));
                self.derive(at, &snapshot, events)
            }
            Record::Decision {
                outcome, events, ..
            } => {
                match &**outcome {
                    Outcome::Model(model::Outcome::Draw(played)) => self.check_played(played)?,
                    Outcome::Slip(slip) => self.follow_slip(at, slip)?,
                    Outcome::Snapshot(_) => return Err(AuditError::SnapshotAsDecision),
                    _ => {}
                }
                self.host_faults.follow(&self.state, outcome, events);
                self.count_decision(events);
                self.derive(at, outcome, events)
            }
            Record::Finding { events, .. } => {
                let is_finding = |event: &Event| {
                    matches!(event, Event::Engine(engine::Event::CopiesChecked { .. }))
                };
                require(events.iter().all(is_finding), AuditError::NoFigures)
            }
        }
    }

    fn follow_logic(&mut self, logic: u32) -> Result<(), AuditError> {
        let from = self.log_logic;
        require(logic >= from, AuditError::LogicGoesDown { from, to: logic })?;
        self.log_logic = logic;
        Ok(())
    }

    /// Only the first rulebook may say what held before it.
    fn follow_rulebook(
        &mut self,
        at: Timestamp,
        versions: &[Rules],
        secret: Sha256,
    ) -> Result<(), AuditError> {
        let rulebook = Rulebook::try_from(versions.to_vec())?;
        if let Some(known) = self.secret.replace(secret) {
            require(known == secret, AuditError::SecretChanged)?;
            let opened = self.state.model.open_draw.as_ref().map(|draw| draw.opened);
            let after_opening =
                opened.and_then(|time| time.checked_add(SignedDuration::from_nanos(1)).ok());
            let from = at.max(self.latest).max(after_opening.unwrap_or(at));
            let keeps_past = !self.is_deriving || rulebook.has_same_past(&self.rulebook, from);
            require(keeps_past, AuditError::Backdated)?;
        }
        self.rulebook = rulebook;
        self.counts.rulebooks += 1;
        Ok(())
    }

    fn follow_draw(
        &mut self,
        at: Timestamp,
        group: &Group,
        planned: Timestamp,
        seed_block: SeedBlock,
    ) -> Result<(), AuditError> {
        let task = Task::Model(model::Task::Draw(group.clone()));
        let is_due =
            !self.is_deriving || plan(&self.state, &self.rulebook, planned).contains(&task);
        require(planned <= at && is_due, AuditError::DrawNotDue)?;
        require(
            !self.is_deriving || at >= self.latest,
            AuditError::TimeGoesBack,
        )?;
        self.unplayed.played(&self.state, group);
        self.unseeded = Some(seed_block.number());
        self.counts.draws += 1;
        self.counts.draws_on_known_blocks += usize::from(self.was_known(seed_block));
        Ok(())
    }

    fn was_known(&self, block: SeedBlock) -> bool {
        matches!(block, SeedBlock::Known(_)) || block.number() <= self.block
    }

    fn check_played(&self, played: &DrawOutcome) -> Result<(), AuditError> {
        require(self.unseeded.is_none(), AuditError::Unseeded)?;
        let open_draw = self.state.model.open_draw.as_ref();
        if let Some(open) = open_draw.filter(|_| self.is_deriving) {
            let rules = self.rulebook.for_draw(open.group.kind, open.opened);
            played.check(&self.state.model, &rules.for_models())?;
        }
        Ok(())
    }

    fn follow_slip(&mut self, at: Timestamp, slip: &Slip) -> Result<(), AuditError> {
        match slip {
            Slip::Clock { from, not_before } => {
                let fits = *not_before <= at && at < self.latest && self.latest <= *from;
                require(fits, AuditError::ClockNotAhead)?;
                self.latest = at;
                self.unplayed.forget_due();
            }
            Slip::Blocks { chain, .. } => self.block = chain.block,
        }
        self.counts.slips += 1;
        Ok(())
    }

    fn count_decision(&mut self, events: &[Event]) {
        let mut is_abandoned = false;
        for event in events {
            match event {
                Event::Ordered(order) => {
                    self.counts.corrections += usize::from(matches!(order.act, Act::Correct(_)));
                    self.counts.disclosures += usize::from(matches!(order.act, Act::Disclose(_)));
                }
                Event::Model(model::Event::DrawClosed { .. }) => is_abandoned = true,
                Event::Model(model::Event::Scored { .. }) => is_abandoned = false,
                Event::Engine(engine::Event::SeedNamed(block)) => {
                    self.count_batch(self.was_known(*block))
                }
                Event::Engine(engine::Event::BatchOpened {
                    block_hash: Some(_),
                    ..
                }) => self.count_batch(true),
                _ => {}
            }
        }
        self.counts.abandoned_draws += usize::from(is_abandoned);
    }

    fn count_batch(&mut self, was_known: bool) {
        self.counts.batches += 1;
        self.counts.batches_on_known_blocks += usize::from(was_known);
    }

    fn derive(
        &mut self,
        at: Timestamp,
        outcome: &Outcome,
        logged: &[Event],
    ) -> Result<(), AuditError> {
        if !self.is_deriving {
            return Ok(());
        }
        require(at >= self.latest, AuditError::TimeGoesBack)?;
        let (derived, _) = decide(&self.state, &self.rulebook, outcome, at);
        require(!derived.is_empty(), AuditError::NotDue)?;
        let verdict = |event: Option<&Event>| event.cloned().map(Event::without_wording);
        for place in 0..derived.len().max(logged.len()) {
            if verdict(logged.get(place)) != verdict(derived.get(place)) {
                return Err(AuditError::OtherDecision {
                    logged: logged.get(place).cloned().map(Box::new),
                    derived: derived.get(place).cloned().map(Box::new),
                });
            }
        }
        self.counts.decisions += 1;
        Ok(())
    }
}

fn require(holds: bool, defect: AuditError) -> Result<(), AuditError> {
    if holds { Ok(()) } else { Err(defect) }
}
