//! A worker in simulated time, and the miners who enter.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use jiff::{SignedDuration, Timestamp};
use reax_jobs::model_files::folder;
use reax_protocol::inspect::Inspection;
use reax_rules::State;
use reax_rules::audit::Auditor;
use reax_rules::model::admission::Listing;
use reax_rules::model::{Entry, SandboxKind};
use reax_rules::owner::{Act, Order, Subject, Verdict};
use reax_store::{LogEntry, Private, StoreError};
use reax_worker::publish::drafts;
use reax_worker::scheduler::{Context, Executors, Scheduler, reasons};
use serde_json::json;
use tokio::runtime::Runtime;

use super::fake::{Fake, Flaw, Machine, Model};
use super::fake_engines::{Docker, Engine, FakeEngines, image_of};
use super::timers::Timers;
use crate::support::*;

/// A Sunday. Slots are on Monday and on Thursday, at 14:30.
pub const START: &str = "2030-01-06T00:00Z";
pub const MONDAY: &str = "2030-01-07T14:30Z";
pub const THURSDAY: &str = "2030-01-10T14:30Z";
/// The engine track's slots.
pub const TUESDAY: &str = "2030-01-08T14:30Z";
pub const FRIDAY: &str = "2030-01-11T14:30Z";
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

/// What the real runner finds in a sample's package.
static PACKAGE: LazyLock<(Listing, Inspection)> = LazyLock::new(|| {
    let dir = tempfile::tempdir().unwrap();
    Site::package(0, "expert", dir.path());
    let mut inspect = Command::new(runner_path());
    let inspected = run(inspect
        .args(["inspect", "--licences", "--model"])
        .arg(dir.path()));
    (
        folder::listing(dir.path()).unwrap(),
        serde_json::from_str(&inspected.expect(0, "").stdout).unwrap(),
    )
});

/// Turns on an engine track of two models, with a margin of 3 %.
pub fn with_engine_track(site: &mut Site) {
    let model = |name| json!({"name": name, "snapshot": model_ref("weights"), "reference": image_of(0), "weight": 0.5});
    let track = json!({"name": "duo", "models": [model("one"), model("two")]});
    site.set_rule("engine", "tracks", toml::Value::try_from([track]).unwrap());
    site.set_rule("engine", "title", toml::toml! { track = "duo" });
    site.set("engine", "enabled", true);
}

pub struct World {
    scheduler: Option<Scheduler>,
    pub machine: Rc<Machine>,
    pub docker: Rc<Docker>,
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
        let world = Self::of(site, kinds);
        world.publish("base", 0, "base", BASE_SKILL, None);
        world
    }

    /// Its folder is in memory, since it is made for each of many seeds.
    pub fn of_engines() -> Self {
        let mut site = Site::without_models(Path::new("/dev/shm"), SandboxKind::Process);
        site.set("worker", "generalist", false);
        with_engine_track(&mut site);
        Self::of(site, &["a"])
    }

    fn of(site: Site, kinds: &[&'static str]) -> Self {
        let timers = Timers::starting(time(START));
        let machine = Rc::new(Machine::new(timers, site.config(), kinds, PACKAGE.clone()));
        Self {
            scheduler: None,
            docker: Docker::new(machine.clone()).into(),
            machine,
            site,
            poll: minutes(20),
            abstentions: Vec::new(),
            runtime: tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap(),
        }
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
        self.start();
        while self.now() < end {
            let next = end.min(self.now() + self.poll);
            self.cycle_until(next);
            self.sleep_until(next);
        }
    }

    /// With the config as it is now, unless the worker is running.
    pub fn start(&mut self) {
        let _runtime = self.runtime.enter();
        self.scheduler.get_or_insert_with(|| {
            let timers = &self.machine.timers;
            let fakes = Executors {
                models: Box::new(Fake(self.machine.clone())),
                engines: Box::new(FakeEngines(self.docker.clone())),
            };
            let opened =
                Scheduler::with_executors(self.site.config(), timers.clock.clone(), Some(fakes));
            timers.run(opened).unwrap()
        });
    }

    /// Whether the cycle has come to its end by then.
    pub fn cycle_until(&mut self, end: Timestamp) -> bool {
        let _runtime = self.runtime.enter();
        let timers = &self.machine.timers;
        let end = timers.sleep(end.duration_since(self.now()));
        let scheduler = self.scheduler.as_mut().unwrap();
        self.abstentions = reasons(&timers.run(scheduler.cycle_until(end)));
        scheduler.is_idle()
    }

    pub fn sleep_until(&self, end: Timestamp) {
        let timers = &self.machine.timers;
        timers.run(timers.sleep(end.duration_since(self.now())));
    }

    /// Posts what the worker has to tell the owner.
    pub fn flush_notices(&mut self) {
        let scheduler = self.scheduler.as_mut().unwrap();
        self.runtime.block_on(scheduler.flush_notices()).unwrap();
    }

    /// Runs a command of the owner's that must succeed. The worker goes on meanwhile, so that it takes an order.
    pub fn command(&mut self, line: &str) -> String {
        self.site.set_time(self.now());
        let mut command = self.site.command(&Vec::from_iter(line.split(' ')));
        command.current_dir(self.site.path(""));
        let ran = std::thread::spawn(move || run(&mut command));
        eventually(line, || {
            if !self.site.store().waiting_orders().unwrap().is_empty() {
                self.run_for(minutes(1));
            }
            ran.is_finished().then_some(())
        });
        ran.join().unwrap().expect(0, "").stdout
    }

    pub fn context(&self) -> &Context {
        &self.scheduler.as_ref().unwrap().context
    }

    pub fn state(&self) -> Arc<State> {
        self.context().state()
    }

    pub fn enter_engine(&mut self, uid: u8, engine: Engine) {
        self.docker.engines.borrow_mut().insert(uid, engine);
        self.commit_engine(uid, uid.into());
    }

    pub fn commit_engine(&mut self, uid: u8, block: u64) {
        let text = image_of(uid).commitment_text("duo").unwrap();
        self.site.commit_in_block(uid, &text, block);
    }

    /// The owner's verdict on what is open about this UID's engine.
    pub fn rule_on_engine(&self, uid: u8, verdict: Verdict) {
        let subject = Subject::Engine(self.engine_entry(uid).unwrap().id);
        let config = self.context().config();
        let open = self.state().matter(subject, config.rulebook.at(self.now()));
        let (matter, since) = open.unzip();
        self.order(Act::Rule {
            subject,
            matter,
            since,
            verdict,
        });
    }

    /// The next cycle carries it out.
    pub fn order(&self, act: Act) {
        let reason = "why".into();
        let order = Order { act, reason };
        self.context().commit(Private::OrderPlaced(&order)).unwrap();
    }

    /// Its latest.
    pub fn engine_entry(&self, uid: u8) -> Option<reax_rules::engine::Entry> {
        let state = self.state();
        let mut entries = state.engine.entries.values();
        entries
            .rfind(|entry| entry.commitment.uid == u16::from(uid))
            .cloned()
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
        assert!(auditor.state.engine == self.state().engine);
        let config = self.context().config();
        for (name, draft) in drafts(&self.state(), &config, self.now()) {
            let file = serde_json::from_str(&draft).unwrap();
            assert_eq!(auditor.check_file(name, &file, self.now()), Ok(()));
        }
    }
}
