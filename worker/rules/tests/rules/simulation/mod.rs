//! 90 days of both tracks, with prunes, outages, restarts and clock jumps. A seed replays a run.

mod checks;
mod clock_slip;
mod miners;
mod published;
mod slips;
mod worker;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reax_rules::audit::{Auditor, LoggedNeurons, Record};
use reax_rules::model::{DrawNumber, ScreeningRules};
use reax_rules::*;
use sealed_pools::{DrawRules, GenerateOptions, Pool, PoolPaths, Usage, generate_pool};

use crate::log::reword;
use crate::world::{START, time};
use checks::Seen;
use miners::Miners;

const DAYS: i64 = 90;

struct Simulation<'a> {
    rng: ChaCha8Rng,
    slip_rng: ChaCha8Rng,
    /// The checks of each event would take a slip's for real ones.
    is_slipping: bool,
    rulebook: Rulebook,
    pool: &'a Pool,
    miners: Miners,
    /// The true time, which the chain keeps.
    real: Timestamp,
    /// How far the worker's clock is ahead.
    skew: SignedDuration,
    /// The time for which the worker was up and its host sound.
    uptime: SignedDuration,
    /// Until then every run fails, by the host's fault.
    broken_until: Timestamp,
    state: State,
    stored: Vec<(Timestamp, String)>,
    usage: Usage,
    items: BTreeMap<DrawNumber, Vec<String>>,
    /// How many draws have shown each item of the current pool to a challenger.
    shown: HashMap<String, u32>,
    seen: Seen,
    /// What the public log has told, and one who has read it.
    logged_neurons: LoggedNeurons,
    auditor: Auditor,
    /// Reads the same log in other words.
    auditor_of_reworded: Auditor,
}

fn minutes(minutes: i64) -> SignedDuration {
    SignedDuration::from_mins(minutes)
}

impl Simulation<'_> {
    fn now(&self) -> Timestamp {
        self.real + self.skew
    }

    fn spend(&mut self, span: SignedDuration) {
        if self.real >= self.broken_until {
            self.uptime += span;
        }
        self.real += span;
    }

    fn report(&mut self, outcome: Outcome) {
        let (events, _) = decide(&self.state, &self.rulebook, &outcome, self.now());
        if !events.is_empty() {
            self.log(Record::of(&outcome, &events, &self.logged_neurons, false));
        }
        for event in events {
            self.record(event);
        }
    }

    fn log(&mut self, record: Record) {
        self.logged_neurons.follow(&record);
        let published = serde_json::from_str(&serde_json::to_string(&record).unwrap()).unwrap();
        self.auditor.check(self.now(), &published).unwrap();
        let mut reworded = serde_json::json!(record);
        reword(&mut reworded);
        self.auditor_of_reworded
            .check(self.now(), &serde_json::from_value(reworded).unwrap())
            .unwrap();
    }

    fn record(&mut self, event: Event) {
        if !self.is_slipping {
            self.check(&event);
        }
        self.stored
            .push((self.now(), serde_json::to_string(&event).unwrap()));
        self.state.apply(self.now(), &event);
    }

    fn restart(&mut self) {
        let mut state = State::default();
        for (at, event) in &self.stored {
            state.apply(*at, &serde_json::from_str(event).unwrap());
        }
        assert!(
            state == self.state,
            "the stored events fold to another state"
        );
        self.state = state;
        self.seen.count("restart");
    }

    /// About one in three days has an outage, a broken host or a jump of the clock.
    fn misfortune(&mut self) {
        let span = minutes(self.rng.random_range(10..20 * 60));
        match self.rng.random_range(0..9) {
            0 => {
                self.real += span;
                self.restart();
            }
            1 => self.broken_until = self.real + span,
            2 => {
                let skew = minutes(self.rng.random_range(-120..120));
                // A worker's time never goes back, so the hours that a clock repeats are lost.
                self.real += (self.skew - skew).max(SignedDuration::ZERO);
                self.skew = skew;
                self.seen.count("clock jump");
            }
            8 => self.start_a_year_ahead(),
            _ => {}
        }
    }

    fn run(&mut self) {
        let end = self.real + minutes(DAYS * 24 * 60);
        let mut next_hour = self.real;
        let mut next_misfortune = self.real;
        while self.real < end {
            if next_misfortune <= self.real {
                next_misfortune += minutes(self.rng.random_range(60..47 * 60));
                self.check_shares();
                self.check_state_files();
                self.misfortune();
            }
            if next_hour <= self.real {
                while next_hour <= self.real {
                    self.miners
                        .live_an_hour(&self.state, self.real, &mut self.rng);
                    next_hour += minutes(60);
                }
                self.report(Outcome::Snapshot(self.miners.chain.clone()));
                self.miners.is_read = true;
                self.slip_now_and_then();
            }
            match plan(&self.state, &self.rulebook, self.now())
                .into_iter()
                .next()
            {
                Some(task) => self.work(task),
                None => {
                    let due = next_due(&self.state, &self.rulebook, self.now());
                    let wake = due.map_or(next_hour, |due| next_hour.min(due - self.skew));
                    self.spend(wake.duration_since(self.real));
                }
            }
        }
        self.restart();
    }
}

/// `SEED=n` replays another run.
#[test]
fn ninety_days_keep_every_promise() {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("pool-{}", std::process::id()));
    let size = GenerateOptions {
        items_per_type: 60,
        v4_items: 200,
        seed: Some(seed),
    };
    generate_pool(&dir, &size).unwrap();
    let draw = DrawRules {
        t_items: 54,
        n_items: 36,
        public_items: 0,
        min_per_type: 4,
        ..Default::default()
    };
    let rules = Rules {
        draw,
        ..Default::default()
    };
    let pool = Pool::load(&PoolPaths::in_dir(&dir), rules.evaluation, &rules.score).unwrap();
    std::fs::remove_dir_all(dir).unwrap();

    let screening = ScreeningRules {
        enabled: true,
        share: 0.5,
        ..Default::default()
    };
    let later = Rules {
        starts: time(START) + minutes(60 * 24 * 60),
        screening,
        ..rules.clone()
    };
    let mut simulation = Simulation {
        rng: ChaCha8Rng::seed_from_u64(seed),
        slip_rng: ChaCha8Rng::seed_from_u64(!seed),
        is_slipping: false,
        rulebook: Rulebook::try_from(vec![rules, later]).unwrap(),
        pool: &pool,
        miners: Miners::default(),
        real: time(START),
        skew: SignedDuration::ZERO,
        uptime: SignedDuration::ZERO,
        broken_until: Timestamp::MIN,
        state: State::default(),
        stored: Vec::new(),
        usage: Usage::new(),
        items: BTreeMap::new(),
        shown: HashMap::new(),
        seen: Seen::default(),
        logged_neurons: LoggedNeurons::default(),
        auditor: Auditor::default(),
        auditor_of_reworded: Auditor::default(),
    };
    let versions = simulation.rulebook.versions().to_vec();
    let root = Default::default();
    simulation.log(Record::Rulebook {
        versions,
        secret_sha256: root,
        logic: None,
    });
    simulation.log(Record::Pool {
        version: String::new(),
        rows: 0,
        root,
    });
    simulation.run();
    simulation.check_end();
    assert!(
        simulation.auditor.state == simulation.state,
        "the public log leads to another state"
    );
}
