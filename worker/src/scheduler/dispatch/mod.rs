//! Decides which tasks start, and takes in those that end.

mod admissions;
mod engines;
mod turn;

use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::future::pending;
use jiff::{SignedDuration, Timestamp};
use reax_rules::{Fault, ModelRef};

use super::abstentions::Abstentions;
use super::blocked::{Blocked, Cause, Scope};
use super::cards::Wish;
use super::context::Context;
use super::engine::EngineTrack;
use super::intake::take_in;
use super::model::{self, BaseFailures, Disclosures, Examined, OfficialBase};
use super::orders::carry_out_orders;
use super::pinned::InUse;
use super::running::{Done, Job, Running};
use crate::chain::Snapshot;

pub struct Dispatcher {
    running: Running,
    context: Rc<Context>,
    abstentions: Abstentions,
    engines: Rc<EngineTrack>,
    official_base: Rc<OfficialBase>,
    disclosures: Rc<Disclosures>,
    base_failures: Rc<BaseFailures>,
    /// The latest that could be read.
    snapshot: Option<Rc<Snapshot>>,
    /// Whether this cycle has yet to look for new known bases, and for files to scrub.
    owes_bases: bool,
    owes_scrub: bool,
    /// Whether a cycle has begun or an engine's task has run since the engines were last found tidy.
    owes_tidying: bool,
    /// They are committed between draws, so that the bars of an open draw stay as they are.
    examined: Vec<Examined>,
    /// Since when something has waited for the admissions that are under way.
    gathering_since: Option<Timestamp>,
    /// The failures of preparing a model that no draw has taken up yet.
    unprepared: BTreeMap<ModelRef, Fault>,
    /// The models of the next draw.
    wanted: Vec<InUse>,
    /// When a wait of the dispatcher's own is over.
    wakes_at: Option<Timestamp>,
}

impl Dispatcher {
    pub fn new(context: Rc<Context>) -> Self {
        Self {
            running: Running::default(),
            context,
            abstentions: Abstentions::default(),
            engines: Rc::default(),
            official_base: Rc::default(),
            disclosures: Rc::default(),
            base_failures: Rc::default(),
            snapshot: None,
            owes_bases: false,
            owes_scrub: false,
            owes_tidying: false,
            examined: Vec::new(),
            gathering_since: None,
            unprepared: BTreeMap::new(),
            wanted: Vec::new(),
            wakes_at: None,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub fn is_evaluating(&self) -> bool {
        self.running.jobs().any(|job| match job {
            Job::Admit(_) | Job::Prepare(_) | Job::Turn(_) | Job::OfficialBase => true,
            job => *job == Job::Engine,
        })
    }

    pub fn blocked(&self) -> Vec<Blocked> {
        self.abstentions.all().cloned().collect()
    }

    pub fn has_failed_canary(&self) -> bool {
        self.abstentions.has_failed_check()
    }

    pub fn begin_cycle(&mut self) {
        // An order must not wait for the chain.
        self.take_orders();
        self.owes_tidying = true;
        if !self.running.has(&Job::Intake) {
            self.add(Job::Intake, async |context| {
                take_in(context).await.map(Done::Read)
            });
        }
    }

    /// Waits until a task ends or a wait is over, and then starts what can start. Dropping this future
    /// loses nothing.
    pub async fn step(&mut self) {
        let context = self.context.clone();
        let left = self
            .wakes_at
            .map(|at| at.duration_since(context.clock.now()));
        let alarm = async {
            match left {
                Some(left) => {
                    context
                        .machine
                        .executor
                        .sleep(left.try_into().unwrap_or_default())
                        .await
                }
                None => pending().await,
            }
        };
        let ended = tokio::select! {
            biased;
            ended = self.running.next() => Some(ended),
            () = alarm => None,
        };
        if let Some((job, done)) = ended {
            self.finish(job, done);
        }
        self.start_due();
        if self.is_idle() {
            self.abstentions.forget_last_cycle();
        }
    }

    fn finish(&mut self, job: Job, done: Result<Done, Cause>) {
        if job == Job::Intake {
            self.abstentions.begin_cycle(|job| self.running.has(job));
            self.context
                .planned
                .set(done.is_ok().then(|| self.context.clock.now()));
        }
        match self.note(job, done) {
            Some(Done::Read(snapshot)) => self.follow_snapshot(snapshot),
            Some(Done::Examined(examined)) => self.examined.push(*examined),
            Some(Done::Unprepared(model, fault)) => drop(self.unprepared.insert(model, fault)),
            Some(Done::Excused(entry, reason)) => self.note_excused(entry, reason),
            Some(Done::Nothing) | None => {}
        }
    }

    fn note<T>(&mut self, job: Job, done: Result<T, Cause>) -> Option<T> {
        let scope = |cause: &Cause| match job {
            // Nothing may be decided on a snapshot that lacks the owner's holds.
            Job::Intake | Job::Orders => Scope::Cycle,
            Job::Check(_) => Scope::Task,
            _ => cause.scope(),
        };
        let failure = done
            .as_ref()
            .err()
            .map(|cause| Blocked::new(scope(cause), cause));
        self.abstentions.note(job, failure);
        done.ok()
    }

    /// Starts what each cycle does once.
    fn follow_snapshot(&mut self, snapshot: Snapshot) {
        self.snapshot = Some(snapshot.into());
        self.check_engine_track();
        let context = self.context.clone();
        if !context.config().worker.generalist {
            return;
        }
        self.owes_bases = true;
        self.owes_scrub = true;
        for card in context.machine.cards.all() {
            let check = async move |context: &Context| model::check_card(context, card).await;
            self.start(Job::Check(card), check);
        }
    }

    fn take_orders(&mut self) {
        let done = carry_out_orders(&self.context);
        self.note(Job::Orders, done);
    }

    fn start_due(&mut self) {
        self.wakes_at = None;
        // A hold that was given during the last task must come before a crowning.
        self.take_orders();
        self.context
            .pins
            .follow(&self.context.state(), &self.context.config());
        self.cancel_needless_admissions();
        self.tidy_engines();
        if self.abstentions.stop(Scope::Cycle) || self.awaits_a_check() {
            return;
        }
        if self.can_run_models() {
            if std::mem::take(&mut self.owes_bases) {
                self.start(Job::KnownBases, model::take_known_bases);
            }
            self.start_admissions();
            self.commit_admissions();
            self.start_admissions();
            let official_base = self.official_base.clone();
            if official_base.is_due(&self.context) {
                self.start(Job::OfficialBase, async move |context| {
                    official_base.compare_holders(context).await
                });
            }
        }
        self.start_disclosure();
        let tasks = self.context.plan();
        self.start_engine_task(&tasks);
        self.start_turn(&tasks);
        if self.is_idle() && self.can_run_models() && std::mem::take(&mut self.owes_scrub) {
            self.start(Job::Scrub, model::scrub);
        }
    }

    fn start_disclosure(&mut self) {
        let disclosures = self.disclosures.clone();
        let has_read_chain = self.context.planned.get().is_some();
        if let Some(entry) = disclosures.due(&self.context).filter(|_| has_read_chain) {
            self.start(Job::Disclose, async move |context| {
                disclosures.disclose(context, entry).await
            });
        }
    }

    /// Nothing starts while a card that is not busy is being checked, so that no draw opens in vain. The
    /// check of a lost node takes long, so one that has failed is not waited for while another card works.
    fn awaits_a_check(&mut self) -> bool {
        let cards = &self.context.machine.cards;
        let is_spare = |card| cards.is_left_out(card) && cards.count(&Wish::Any) > 0;
        let idle = cards
            .all()
            .filter(|&card| !cards.is_busy(card) && !is_spare(card));
        let latest = idle
            .filter_map(|card| self.running.since(&Job::Check(card)))
            .max();
        latest.is_some_and(|since| self.is_patient(since))
    }

    fn can_run_models(&self) -> bool {
        self.context.planned.get().is_some() && self.context.machine.cards.count(&Wish::Any) > 0
    }

    fn may_start(&self, job: &Job) -> bool {
        !self.running.has(job) && self.abstentions.allow(job)
    }

    /// Whether it was started.
    fn start<T: Into<Done>>(
        &mut self,
        job: Job,
        task: impl AsyncFnOnce(&Context) -> Result<T, Cause> + 'static,
    ) -> bool {
        let may_start = self.may_start(&job);
        if may_start {
            self.add(job, task);
        }
        may_start
    }

    fn add<T: Into<Done>>(
        &mut self,
        job: Job,
        task: impl AsyncFnOnce(&Context) -> Result<T, Cause> + 'static,
    ) {
        let context = self.context.clone();
        let now = context.clock.now();
        self.running
            .add(job, now, async move { task(&context).await });
    }

    /// Whether a wait that began at `since` still lasts. If so, the dispatcher wakes when it is over.
    fn is_patient(&mut self, since: Timestamp) -> bool {
        let now = self.context.clock.now();
        let end = since + SignedDuration::from_secs(self.context.config().worker.gather_s.into());
        // A start that lies ahead was noted under a wrong clock.
        let lasts = (since..end).contains(&now);
        if lasts {
            self.wakes_at = Some(self.wakes_at.map_or(end, |other| other.min(end)));
        }
        lasts
    }
}
