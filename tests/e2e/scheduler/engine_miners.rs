//! What happens in a week of the engine track, as a seed has it.

use jiff::{SignedDuration, Timestamp};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::fake_engines::{Conduct, Engine, Supply};
use super::world::*;

/// It is faster than any other, by far more than the margin.
pub const HONEST: u8 = 9;
const RIVALS: u8 = 5;

pub enum Happening {
    Enters(u8, Engine),
    /// Its next runs go like this.
    Behaves(u8, Vec<Conduct>),
    Supplies(u8, Supply),
    /// The champion, or else the challenger, hides its image and runs like this, unless it is blameless.
    TitledTurnsBad(Vec<Conduct>),
    Leaves(u8),
    /// With the commitment that it had, or with a new one of the same image.
    Returns {
        uid: u8,
        is_new: bool,
    },
    IsRejected(u8),
    DockerDown(bool),
    /// `docker system prune --all`.
    ImagesLost,
    /// `kill -9`. It starts again after this long, with the track on or off.
    Restart {
        after: SignedDuration,
        is_on: bool,
    },
}

pub struct Week {
    /// The latest first.
    pub timetable: Vec<(Timestamp, Happening)>,
    /// Those that never fail by their own doing.
    pub blameless: Vec<u8>,
}

impl Week {
    pub fn of(rng: &mut StdRng) -> Self {
        let mut week = Self {
            timetable: Vec::new(),
            blameless: vec![HONEST],
        };
        for uid in 1..=RIVALS {
            week.add_rival(rng, uid);
        }
        week.add_honest(rng);
        week.add_outages(rng);
        for _ in 0..2 {
            let at = moment_of_trouble(rng, time(TUESDAY) - hours(12));
            let runs = some_runs(
                rng,
                &[Conduct::Sound, Conduct::FailsGate, Conduct::DoesNotStart],
            );
            week.add(at, Happening::TitledTurnsBad(runs));
        }
        week.timetable.sort_by_key(|(at, _)| *at);
        week.timetable.reverse();
        week
    }

    fn add(&mut self, at: Timestamp, happening: Happening) {
        self.timetable.push((at, happening));
    }

    /// Half come before Tuesday's slot, so that there is a champion to go wrong.
    fn add_rival(&mut self, rng: &mut StdRng, uid: u8) {
        let entered = between(rng, time(START), i64::from(uid) * 22);
        let engine = Engine {
            parent: Some(rng.random_range(1..=RIVALS)).filter(|&parent| parent < uid),
            ..Engine::sound(*[1.0, 1.5, 1.52, 1.56, 1.62, 2.0].choose(rng).unwrap())
        };
        self.add(entered, Happening::Enters(uid, engine));
        let is_blameless = rng.random_bool(0.3);
        self.blameless.extend(is_blameless.then_some(uid));
        for _ in 0..rng.random_range(0..=3) {
            let at = moment_of_trouble(rng, entered);
            match rng.random_range(0..if is_blameless { 2 } else { 8 }) {
                0 => self.add_gap(rng, at, uid, Supply::RegistryDown),
                1 => self.add_runs(rng, at, uid, &[Conduct::IsKilled]),
                2 | 3 => self.add_gap(rng, at, uid, Supply::Hidden),
                4 => self.add(at, Happening::IsRejected(uid)),
                _ => {
                    use Conduct::*;
                    self.add_runs(
                        rng,
                        at,
                        uid,
                        &[Sound, Slow, FailsGate, DoesNotStart, DoesNotStart],
                    );
                }
            }
        }
        if !is_blameless && rng.random_bool(0.25) {
            let left = moment_of_trouble(rng, entered);
            let is_new = rng.random();
            self.add(left, Happening::Leaves(uid));
            let back = between(rng, left, 12);
            self.add(back, Happening::Returns { uid, is_new });
        }
    }

    fn add_honest(&mut self, rng: &mut StdRng) {
        let entered = between(rng, time(START) + hours(36), 72);
        let engine = Engine {
            parent: Some(rng.random_range(1..=RIVALS)).filter(|_| rng.random_bool(0.3)),
            ..Engine::sound(3.0)
        };
        // A label may name only an entry that is there.
        let has_entered = |uid| {
            (self.timetable.iter()).any(|(at, happening)| {
                *at < entered && matches!(happening, Happening::Enters(own, _) if *own == uid)
            })
        };
        let parent = engine.parent.filter(|&uid| has_entered(uid));
        self.add(
            entered,
            Happening::Enters(HONEST, Engine { parent, ..engine }),
        );
        if rng.random_bool(0.3) {
            let at = between(rng, entered, 6);
            self.add(
                at,
                Happening::Behaves(HONEST, vec![Conduct::IsKilled; rng.random_range(1..=4)]),
            );
        }
    }

    fn add_outages(&mut self, rng: &mut StdRng) {
        let start = time(START);
        if rng.random() {
            let down = moment_of_trouble(rng, start);
            self.add(down, Happening::DockerDown(true));
            self.add(between(rng, down, 6), Happening::DockerDown(false));
        }
        if rng.random_bool(0.3) {
            self.add(between(rng, start, 130), Happening::ImagesLost);
        }
        for _ in 0..rng.random_range(0..=2) {
            let at = moment_of_trouble(rng, start);
            let after = minutes(rng.random_range(0..120));
            let is_on = rng.random_bool(0.7);
            self.add(at, Happening::Restart { after, is_on });
            if !is_on {
                let again = Happening::Restart {
                    after: SignedDuration::ZERO,
                    is_on: true,
                };
                self.add(between(rng, at + after, 2), again);
            }
        }
    }

    fn add_gap(&mut self, rng: &mut StdRng, at: Timestamp, uid: u8, supply: Supply) {
        self.add(at, Happening::Supplies(uid, supply));
        self.add(
            between(rng, at, 40),
            Happening::Supplies(uid, Supply::Public),
        );
    }

    fn add_runs(&mut self, rng: &mut StdRng, at: Timestamp, uid: u8, kinds: &[Conduct]) {
        self.add(at, Happening::Behaves(uid, some_runs(rng, kinds)));
    }
}

fn some_runs(rng: &mut StdRng, kinds: &[Conduct]) -> Vec<Conduct> {
    let runs = 0..rng.random_range(1..=5);
    runs.map(|_| *kinds.choose(rng).unwrap()).collect()
}

/// After `from`, by this many hours at most.
fn between(rng: &mut StdRng, from: Timestamp, hours: i64) -> Timestamp {
    from + minutes(rng.random_range(1..=hours * 60))
}

/// Most faults lie at an entry's start, or in the hours of a slot.
fn moment_of_trouble(rng: &mut StdRng, from: Timestamp) -> Timestamp {
    let before_slot = time([TUESDAY, FRIDAY].choose(rng).unwrap()) - hours(4);
    match rng.random_range(0..4) {
        0 => between(rng, from, 2),
        1 => between(rng, before_slot.max(from), 4),
        _ => between(rng, from, 80),
    }
}
