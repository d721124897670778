//! A worker in simulated time, and the miners who enter.

use std::fs;
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use reax_jobs::model_files::folder;
use reax_rules::State;
use reax_rules::audit::Auditor;
use reax_rules::model::{Entry, SandboxKind};
use reax_store::{LogEntry, StoreError};
use reax_worker::scheduler::{Scheduler, reasons};
use tokio::runtime::Runtime;

use super::fake::{Fake, Flaw, Machine, Model};
use super::timers::Timers;
use crate::support::*;

/// A Sunday. Slots are on Monday and on Thursday, at 14:30.
pub const START: &str = "2030-01-06T00:00Z";
pub const MONDAY: &str = "2030-01-07T14:30Z";
pub const THURSDAY: &str = "2030-01-10T14:30Z";
pub const BASE_SKILL: f64 = 0.2;
pub const WEAK: f64 = 0.1;
pub const GOOD: f64 = 0.55;
pub const BEST: f64 = 0.95;

pub fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

pub fn minutes(count: i64) -> SignedDuration {
    SignedDuration::from_mins(count)
}

pub fn hours(count: i64) -> SignedDuration {
    SignedDuration::from_hours(count)
}

pub struct World {
    scheduler: Option<Scheduler>,
    pub machine: Rc<Machine>,
    pub site: Site,
    /// How often the chain is read.
    pub poll: SignedDuration,
    /// What the last cycle left undone.
    pub abstentions: Vec<String>,
    /// Only for the publisher's heartbeat, which never beats here.
    runtime: Runtime,
}

impl World {
    /// `kinds` has the kind of each card.
    pub fn new(kinds: &[&'static str]) -> Self {
        Self::with_settings(kinds, |_| {})
    }

    pub fn with_settings(kinds: &[&'static str], change: impl FnOnce(&mut Site)) -> Self {
        let mut site = Site::new(SandboxKind::Process);
        let cards: Vec<_> = (0..kinds.len()).map(|card| card.to_string()).collect();
        site.set("sandbox", "device", "cuda");
        site.set("sandbox", "gpus", cards);
        // A download's own failures are the miner's only where there is a Hub. It is never asked.
        site.set("models", "hub", true);
        change(&mut site);
        fs::remove_dir_all(site.model_dir("base")).unwrap();
        let package = site.path("package");
        Site::package(0, "expert", &package);
        let mut inspect = Command::new(runner_path());
        let inspected = run(inspect
            .args(["inspect", "--licences", "--model"])
            .arg(&package));
        let found = (
            folder::listing(&package).unwrap(),
            serde_json::from_str(&inspected.expect(0, "").stdout).unwrap(),
        );
        let timers = Timers::starting(time(START));
        let world = Self {
            scheduler: None,
            machine: Machine::new(timers, site.config(), kinds, found).into(),
            site,
            poll: minutes(20),
            abstentions: Vec::new(),
            runtime: tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap(),
        };
        world.publish("base", 0, "base", BASE_SKILL, None);
        world
    }

    pub fn publish(&self, name: &str, uid: u8, base: &str, skill: f64, flaw: Option<Flaw>) {
        let base = model_ref(base);
        let model = Model {
            uid,
            base,
            skill,
            flaw,
        };
        self.machine
            .models
            .borrow_mut()
            .insert(model_ref(name), model);
    }

    pub fn enter(&mut self, uid: u8, skill: f64) {
        self.enter_on(uid, "base", skill, None);
    }

    pub fn enter_on(&mut self, uid: u8, base: &str, skill: f64, flaw: Option<Flaw>) {
        let name = format!("uid{uid}");
        self.publish(&name, uid, base, skill, flaw);
        self.site.commit(uid, &model_ref(&name).commitment_text());
    }

    pub fn set_flaw(&self, uid: u8, flaw: Option<Flaw>) {
        let mut models = self.machine.models.borrow_mut();
        models
            .get_mut(&model_ref(&format!("uid{uid}")))
            .unwrap()
            .flaw = flaw;
    }

    /// The cache loses its files, and they cannot be had again.
    pub fn lose(&self, uid: u8, flaw: Flaw) {
        self.set_flaw(uid, Some(flaw));
        fs::remove_dir_all(self.site.model_dir(&format!("uid{uid}"))).unwrap();
    }

    pub fn now(&self) -> Timestamp {
        self.machine.timers.clock.now()
    }

    /// Whatever was running is lost, as after `kill -9`.
    pub fn kill(&mut self) {
        self.scheduler = None;
    }

    pub fn run_for(&mut self, span: SignedDuration) {
        self.run_until(self.now() + span);
    }

    pub fn run_until(&mut self, end: Timestamp) {
        let _runtime = self.runtime.enter();
        let Machine { timers, config, .. } = &*self.machine;
        let scheduler = self.scheduler.get_or_insert_with(|| {
            let fake = Box::new(Fake(self.machine.clone()));
            let opened = Scheduler::with_executor(config.clone(), timers.clock.clone(), Some(fake));
            timers.run(opened).unwrap()
        });
        while timers.clock.now() < end {
            let next = end.min(timers.clock.now() + self.poll);
            let until_next = || timers.sleep(next.duration_since(timers.clock.now()));
            self.abstentions = reasons(&timers.run(scheduler.cycle_until(until_next())));
            timers.run(until_next());
        }
    }

    pub fn state(&self) -> Arc<State> {
        self.scheduler.as_ref().unwrap().context.state()
    }

    pub fn entry(&self, uid: u8) -> Entry {
        let state = self.state();
        let mut entries = state.model.entries.values();
        entries
            .find(|entry| entry.commitment.uid == u16::from(uid))
            .unwrap()
            .clone()
    }

    /// The slot and the UIDs of each crowning.
    pub fn titles(&self) -> Vec<(Timestamp, Vec<u16>)> {
        let state = &self.state().model;
        let uids = |ids: &Vec<_>| {
            ids.iter()
                .map(|id| state.entries[id].commitment.uid)
                .collect()
        };
        state
            .crownings
            .iter()
            .map(|(slot, ids)| (*slot, uids(ids)))
            .collect()
    }

    /// Each job that has read the model's weights, in order.
    pub fn reads(&self, name: &str) -> Vec<&'static str> {
        let reads = self.machine.reads.borrow();
        let own = reads.iter().filter(|(model, _)| *model == model_ref(name));
        own.map(|(_, job)| *job).collect()
    }

    /// What `review` prints now.
    pub fn review(&self) -> String {
        self.site.set_time(self.now());
        self.site.owner("review", "").expect(0, "").stdout
    }

    /// Every decision in the public log follows from the rules.
    pub fn audit(&self) {
        let mut auditor = Auditor::default();
        let checked = self.site.store().read_log(0, |line| {
            let entry = LogEntry::of_line(line)?;
            auditor.check(entry.at, &entry.record).unwrap();
            Ok::<_, StoreError>(())
        });
        checked.unwrap();
        assert!(auditor.state.model.crownings == self.state().model.crownings);
    }
}
