//! An engine competition whose screens and measurements the test dictates.

use std::collections::{BTreeMap, VecDeque};

use jiff::{SignedDuration, Timestamp};
use reax_rules::engine::labels::Parent;
use reax_rules::engine::{Entry, EntryId, LogRatios, Review, Run, Screened, SharedFiles, Stage};
use reax_rules::*;

use crate::log::Log;

/// A Monday, between two checks.
pub const START: &str = "2027-01-04T08:05:00Z";
pub const TUESDAY: &str = "2027-01-05T14:30:00Z";
pub const FRIDAY: &str = "2027-01-08T14:30:00Z";
/// One model, and a margin of 3 %.
pub const SINGLE: &str = r#"{"title": {"track": "s1-fast"}}"#;

pub fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

pub fn digest(image: u32) -> Digest {
    format!("{image:064x}").try_into().unwrap()
}

pub fn hotkey(uid: u8) -> Hotkey {
    Hotkey::from_account(&[uid; 32])
}

pub fn parent(uid: u8, image: u32, files: &[&str]) -> Parent {
    let files = files.iter().map(|&path| path.into()).collect();
    Parent {
        uid: uid.into(),
        digest: digest(image),
        files,
    }
}

/// The settings are those under `engine`, in JSON.
pub fn version(starts: &str, engine: &str) -> Rules {
    Rules {
        starts: time(starts),
        engine: serde_json::from_str(engine).unwrap(),
        ..Rules::default()
    }
}

#[track_caller]
pub fn assert_near(value: Option<f64>, expected: f64) {
    assert!(
        value.is_some_and(|number| (number - expected).abs() < 1e-6),
        "{value:?} is not {expected}"
    );
}

#[derive(Default)]
pub struct Image {
    /// Without declared models, it declares all.
    pub facts: Screened,
    pub screen_failures: VecDeque<Blamed>,
    /// Paths, by the image in which their content first appeared.
    pub shared: Vec<(u32, &'static str)>,
    /// What its next runs give. After them, each gives `speed`.
    pub script: VecDeque<Result<f64, Blamed>>,
    pub speed: f64,
    /// By how much the logs of its pairs differ.
    pub noise: f64,
}

pub struct Arena {
    pub state: State,
    pub rulebook: Rulebook,
    pub now: Timestamp,
    pub chain: Metagraph,
    pub images: BTreeMap<u32, Image>,
    /// Each run so far, with its image.
    pub runs: Vec<(u32, Run)>,
    log: Vec<(Timestamp, String)>,
    pub public_log: Log,
}

impl Arena {
    pub fn new(engine: &str) -> Self {
        Self::under(vec![version("2020-01-01T00:00:00Z", engine)])
    }

    pub fn under(versions: Vec<Rules>) -> Self {
        let rulebook = versions.try_into().unwrap();
        Self {
            state: State::default(),
            public_log: Log::under(&rulebook, time(START)),
            rulebook,
            now: time(START),
            chain: Metagraph {
                block: 1000,
                ..Metagraph::default()
            },
            images: BTreeMap::new(),
            runs: Vec::new(),
            log: Vec::new(),
        }
    }

    /// Image 1 of UID 1 has just been crowned at this score.
    pub fn with_champion(engine: &str, score: f64) -> Self {
        let mut arena = Self::new(engine);
        arena.enter(1, score);
        arena.until(TUESDAY);
        assert_eq!(arena.champion(), Some(1));
        arena.runs.clear();
        arena
    }

    pub fn engine(&self) -> &engine::State {
        &self.state.engine
    }

    /// The image's latest entry.
    pub fn entry(&self, image: u32) -> &Entry {
        self.engine()
            .entries
            .values()
            .rfind(|entry| *entry.digest() == digest(image))
            .unwrap()
    }

    pub fn stage(&self, image: u32) -> &Stage {
        &self.entry(image).stage
    }

    pub fn champion(&self) -> Option<u32> {
        self.engine()
            .champion()
            .map(|(_, entry)| self.number(entry.id))
    }

    pub fn confirmed(&self) -> Option<u32> {
        self.engine()
            .confirmed()
            .map(|(entry, _)| self.number(entry.id))
    }

    /// Why it cannot take the title; empty if nothing but a rival is in its way.
    pub fn obstacle(&self, image: u32) -> String {
        let track = self.rulebook.at(self.now).engine.live_track().unwrap();
        self.engine()
            .obstacle(self.entry(image), track, self.now)
            .map(|reason| reason.text)
            .unwrap_or_default()
    }

    /// The image of each run since the last call.
    pub fn take_runs(&mut self) -> Vec<u32> {
        self.runs.drain(..).map(|(image, _)| image).collect()
    }

    fn number(&self, entry: EntryId) -> u32 {
        u32::from_str_radix(self.engine().entries[&entry].digest().as_str(), 16).unwrap()
    }

    pub fn image(&mut self, image: u32) -> &mut Image {
        self.images.entry(image).or_default()
    }

    pub fn script(&mut self, image: u32, scores: &[f64]) {
        self.image(image)
            .script
            .extend(scores.iter().map(|&score| Ok(score)));
    }

    /// Puts the commitment on chain. The rules learn of it in the next cycle.
    pub fn commit(&mut self, uid: u8, image: u32) -> &mut Neuron {
        self.withdraw(uid);
        self.chain.block += 1;
        let track = self.rulebook.at(self.now).engine.title.track.clone();
        let image: ImageRef = format!("miner/engine@sha256:{image:064x}").parse().unwrap();
        self.chain.neurons.push_mut(Neuron {
            uid: uid.into(),
            hotkey: hotkey(uid),
            coldkey: Coldkey::from_account(&[uid; 32]),
            registered_block: None,
            commitment_block: self.chain.block,
            submission: Some(Submission::Engine { track, image }),
        })
    }

    pub fn withdraw(&mut self, uid: u8) {
        self.chain
            .neurons
            .retain(|neuron| neuron.uid != u16::from(uid));
    }

    /// The UID commits the image of its own number, which is screened and reviewed.
    pub fn enter(&mut self, uid: u8, speed: f64) {
        self.enter_image(uid, uid.into(), speed);
    }

    pub fn enter_image(&mut self, uid: u8, image: u32, speed: f64) {
        self.image(image).speed = speed;
        self.now += SignedDuration::from_secs(1);
        self.commit(uid, image);
        self.cycle();
        self.review(image, Review::Pass);
    }

    pub fn review(&mut self, image: u32, review: Review) {
        let entry = self.entry(image).id;
        let block = self.chain.block;
        self.report(&Outcome::Engine(engine::Outcome::Review {
            entry,
            review,
            block,
        }));
    }

    pub fn report(&mut self, outcome: &Outcome) -> usize {
        let (events, _) = decide(&self.state, &self.rulebook, outcome, self.now);
        self.public_log.decided(self.now, outcome, &events);
        for event in &events {
            self.state.apply(self.now, event);
            self.log
                .push((self.now, serde_json::to_string(event).unwrap()));
        }
        events.len()
    }

    pub fn read_chain(&mut self) {
        self.report(&Outcome::Snapshot(self.chain.clone()));
    }

    /// Does the first task that is due, and gives it.
    pub fn step(&mut self) -> Option<engine::Task> {
        let Task::Engine(task) = plan(&self.state, &self.rulebook, self.now)
            .into_iter()
            .next()?
        else {
            panic!("there is no generalist entry")
        };
        let outcome = Outcome::Engine(self.outcome(&task));
        assert!(
            self.report(&outcome) > 0,
            "{task:?} would be planned for ever"
        );
        Some(task)
    }

    /// Does tasks until this many more runs have ended.
    pub fn step_runs(&mut self, runs: usize) {
        let total = self.runs.len() + runs;
        while self.runs.len() < total {
            self.step().unwrap();
        }
    }

    pub fn cycle(&mut self) {
        self.read_chain();
        assert!(
            (0..2000).any(|_| self.step().is_none()),
            "the cycle does not end"
        );
    }

    /// Has a cycle at each time that the rules name, and at `end`.
    pub fn until(&mut self, end: &str) {
        self.run_to(time(end));
    }

    /// Long enough for a check, and for every retry.
    pub fn pass_hours(&mut self, hours: i64) {
        self.run_to(self.now + SignedDuration::from_hours(hours));
    }

    /// Goes to the next check, and does nothing there yet.
    pub fn skip_to_check(&mut self) {
        self.now = self.rulebook.at(self.now).engine.title.next_check(self.now);
    }

    fn run_to(&mut self, end: Timestamp) {
        assert!(self.now <= end);
        self.cycle();
        while self.now < end {
            let next = next_due(&self.state, &self.rulebook, self.now)
                .unwrap_or(end)
                .min(end);
            self.chain.block += (next.duration_since(self.now).as_secs() / BLOCK_S) as u64;
            self.now = next;
            self.cycle();
        }
        let mut folded = State::default();
        for (at, json) in &self.log {
            folded.apply(*at, &serde_json::from_str(json).unwrap());
        }
        assert!(
            folded == self.state,
            "the stored events fold to another state"
        );
    }

    fn outcome(&mut self, task: &engine::Task) -> engine::Outcome {
        match task.clone() {
            engine::Task::Advance { at } => engine::Outcome::Advance {
                at,
                block: self.chain.block,
                block_hash: None,
            },
            engine::Task::NameSeed => {
                engine::Outcome::SeedNamed(SeedBlock::Future(self.chain.block + 1))
            }
            engine::Task::Seed { block } => engine::Outcome::Seeded {
                block,
                block_hash: "0x01".into(),
            },
            engine::Task::CheckCopies { entry, .. } => {
                let files = self.images[&self.number(entry)].shared.iter();
                let known = files.filter(|(origin, _)| self.entry(*origin).is_owner);
                let shared = known.map(|&(origin, path)| SharedFiles {
                    origin: self.entry(origin).id,
                    paths: vec![path.into()],
                });
                engine::Outcome::CopiesChecked(entry, shared.collect())
            }
            engine::Task::Screen { entry, .. } => {
                let track = self.rulebook.at(self.now).engine.live_track().unwrap();
                let all = track.declared(None).unwrap();
                let image = self.image(self.number(entry));
                let mut facts = image.facts.clone();
                facts.declared = if facts.declared.is_empty() {
                    all
                } else {
                    facts.declared
                };
                let failure = image.screen_failures.pop_front();
                engine::Outcome::Screened(entry, failure.map_or(Ok(facts), Err))
            }
            engine::Task::Measure { run, .. } => {
                self.runs.push((self.number(run.entry), run.clone()));
                let image = self.image(self.number(run.entry));
                let score = image.script.pop_front().unwrap_or(Ok(image.speed));
                let pairs =
                    |score: f64| [1.0, -1.0, -1.0, 1.0].map(|sign| score.ln() + sign * image.noise);
                let result =
                    score.map(|score| (LogRatios(pairs(score).into()), Default::default()));
                engine::Outcome::Measured(run, result)
            }
        }
    }
}
