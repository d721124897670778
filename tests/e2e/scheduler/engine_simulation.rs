//! A week of engines that fail, vanish and return, with outages and restarts, on the real scheduler.
//!
//! `SEEDS=FIRST..END` runs other seeds than the quick set.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ed25519_dalek::SigningKey;
use jiff::{SignedDuration, Timestamp};
use rand::SeedableRng;
use rand::rngs::StdRng;
use reax_rules::approval::Approvals;
use reax_rules::next_due;
use reax_rules::owner::{Act, Awaiting, Matter, Status, Subject, Verdict};
use reax_worker::owner::sign_into;

use super::engine_checks::{Cases, Checks};
use super::engine_miners::{HONEST, Happening, Week};
use super::fake_engines::Supply;
use super::world::*;

const QUICK_SEEDS: Range<u64> = 0..20;
/// They have rare cases: a run that is cancelled, and a parent that returns before its child's slot.
const RARE_SEEDS: [u64; 2] = [5091, 5243];
/// From the honest engine's commitment to its confirmation, less the host's outages meanwhile.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(24);
/// What a parent that cannot be measured adds to that.
const LONGEST_WAIT_FOR_PARENT: SignedDuration = SignedDuration::from_hours(24);
/// From its slot to its crowning, less the outages: the session that the slot may fall in.
const LONGEST_CROWNING: SignedDuration = SignedDuration::from_hours(4);
/// The owner gives a decision this long after `review` first lists its matter.
const OWNERS_DELAY: SignedDuration = SignedDuration::from_hours(1);
/// An entry that is held for its failures has to wait longer.
const OWNERS_DELAY_FOR_FAILURES: SignedDuration = SignedDuration::from_hours(30);

struct Simulation {
    world: World,
    checks: Checks,
    is_track_on: bool,
    /// The spans in which Docker, the worker or the track was down.
    outages: Vec<Range<Timestamp>>,
    signed: Vec<Subject>,
    /// The latest block in which a commitment was written.
    block: u64,
    honest_entered: Timestamp,
}

impl Simulation {
    fn run(seed: u64) -> Self {
        let Week {
            mut timetable,
            blameless,
        } = Week::of(&mut StdRng::seed_from_u64(seed));
        let mut simulation = Self {
            world: World::of_engines(),
            checks: Checks::default(),
            is_track_on: true,
            outages: Vec::new(),
            signed: Vec::new(),
            block: 100,
            honest_entered: Timestamp::MAX,
        };
        simulation.checks.blameless = blameless;
        simulation.world.start();
        while let Some((at, happening)) = timetable.pop() {
            simulation.run_until(at);
            simulation.let_happen(happening);
        }
        // Until the honest engine has the title, which is by the slot after next at the latest.
        let mut end = simulation.world.now();
        while simulation.champion() != Some(HONEST) && end < time(FRIDAY) + hours(9 * 24) {
            end += hours(6);
            simulation.run_until(end);
        }
        simulation
    }

    fn champion(&self) -> Option<u8> {
        let state = self.world.state();
        Some(state.engine.champion()?.1.commitment.uid as u8)
    }

    /// A cycle starts whenever something falls due, which is all that a shorter poll would add.
    fn run_until(&mut self, end: Timestamp) {
        while self.world.now() < end {
            let start = self.world.now();
            let is_idle = self.world.cycle_until(end.min(start + hours(1)));
            let config = self.world.context().config();
            let state = self.world.state();
            let now = self.world.now();
            let awaiting = state.awaiting(&Approvals::default(), config.rulebook.at(now), now);
            self.checks.check(&self.world, &awaiting);
            let docker = &self.world.docker;
            let is_down = docker.is_down.get();
            assert!(
                !is_idle || is_down || !docker.has_containers.get(),
                "an engine was left running"
            );
            let decisions = awaiting.iter().filter_map(|review| self.decide(review));
            let next = decisions.chain(next_due(&state, &config.rulebook, start));
            let next = next.fold(end, Timestamp::min);
            drop(state);
            if is_idle {
                self.world.sleep_until(next.max(now + minutes(1)).min(end));
            }
            if is_down || !self.is_track_on {
                self.outages.push(start..self.world.now());
            }
        }
    }

    /// The owner knows only what `review` lists. Gives the time of a decision that is still to be carried out.
    fn decide(&mut self, review: &Awaiting) -> Option<Timestamp> {
        let Subject::Engine(id) = review.subject else {
            return None;
        };
        let world = &self.world;
        let now = world.now();
        let delay = match review.matter {
            Matter::Stall => return None,
            Matter::Award if self.signed.contains(&review.subject) => return None,
            Matter::Failures => OWNERS_DELAY_FOR_FAILURES,
            _ => OWNERS_DELAY,
        };
        if now < review.since + delay {
            return Some(review.since + delay);
        } else if review.matter != Matter::Award {
            let uid = world.state().engine.entries[&id].commitment.uid;
            world.rule_on_engine(uid as u8, Verdict::Clear);
            return Some(now);
        }
        if review.status == Status::SourceUnchecked {
            world.order(Act::CheckSource(id));
        }
        let award = world.state().award(review.subject, now).unwrap();
        let approvals = &world.context().config().remote.approvals;
        sign_into(approvals, &award, &SigningKey::from_bytes(&[7; 32])).unwrap();
        self.signed.push(review.subject);
        Some(now)
    }

    fn let_happen(&mut self, happening: Happening) {
        let world = &mut self.world;
        let docker = world.docker.clone();
        match happening {
            Happening::Enters(uid, engine) => {
                if uid == HONEST {
                    self.honest_entered = world.now();
                }
                docker.engines.borrow_mut().insert(uid, engine);
                self.block += 1;
                world.commit_engine(uid, self.block);
            }
            Happening::Behaves(uid, runs) => docker.with(uid, |engine| engine.script.extend(runs)),
            Happening::Supplies(uid, supply) => docker.with(uid, |engine| engine.supply = supply),
            Happening::TitledTurnsBad(runs) => {
                let state = world.state();
                let champion = state.engine.champion().map(|(_, entry)| entry);
                let uid = champion
                    .or(state.engine.challenger())
                    .map(|entry| entry.commitment.uid as u8);
                if let Some(uid) = uid.filter(|uid| !self.checks.blameless.contains(uid)) {
                    docker.with(uid, |engine| {
                        engine.supply = Supply::Hidden;
                        engine.script.extend(runs);
                    });
                }
            }
            Happening::Leaves(uid) => world.site.withdraw(uid),
            Happening::Returns { uid, is_new } => {
                self.block += 1;
                let old = world.engine_entry(uid).filter(|_| !is_new);
                world.commit_engine(uid, old.map_or(self.block, |entry| entry.written_block));
            }
            Happening::IsRejected(uid) => {
                if world
                    .engine_entry(uid)
                    .is_some_and(|entry| entry.stage.is_active())
                {
                    world.rule_on_engine(uid, Verdict::Reject);
                    docker.with(uid, |engine| engine.is_rejected = true);
                }
            }
            Happening::DockerDown(is_down) => docker.is_down.set(is_down),
            Happening::ImagesLost => {
                docker.images.borrow_mut().clear();
                self.checks.forget_images();
            }
            Happening::Restart { after, is_on } => {
                let killed = world.now();
                world.kill();
                world.site.set("engine", "enabled", is_on);
                world.sleep_until(killed + after);
                world.start();
                self.is_track_on = is_on;
                self.outages.push(killed..world.now());
            }
        }
    }

    fn time_less_outages(&self, span: Range<Timestamp>) -> SignedDuration {
        let overlap = |outage: &Range<Timestamp>| {
            let shared = outage
                .end
                .min(span.end)
                .duration_since(outage.start.max(span.start));
            shared.max(SignedDuration::ZERO)
        };
        span.end.duration_since(span.start) - self.outages.iter().map(overlap).sum()
    }

    /// Gives its wait for its confirmation, and whether it has a parent.
    fn check_honest_engine(&self) -> (SignedDuration, bool) {
        let entry = self.world.engine_entry(HONEST).unwrap();
        assert_eq!(self.champion(), Some(HONEST), "{entry:#?}");
        let confirmed = entry.measurements[1].at;
        let wait = self.time_less_outages(self.honest_entered..confirmed);
        let has_parent = !entry.parents().is_empty();
        let longest = LONGEST_WAIT + LONGEST_WAIT_FOR_PARENT * i32::from(has_parent);
        assert!(wait <= longest, "it has waited for {wait:#}");
        let state = self.world.state();
        let reign = state.engine.reigns.last().unwrap();
        let config = self.world.context().config();
        let first_slot = config
            .rulebook
            .at(confirmed)
            .engine
            .title
            .slot_from(confirmed);
        assert_eq!(reign.slot, first_slot);
        assert!(self.time_less_outages(reign.slot..reign.crowned) <= LONGEST_CROWNING);
        (wait, has_parent)
    }
}

#[test]
fn only_a_sound_engine_is_crowned_and_paid_and_an_honest_one_within_a_bound() {
    let seeds = std::env::var("SEEDS").map_or(QUICK_SEEDS, |text| {
        let (first, end) = text.split_once("..").expect("SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let mut cases = Cases::new();
    let mut longest_waits = [SignedDuration::ZERO; 2];
    let mut failed = Vec::new();
    let rare = RARE_SEEDS.into_iter().filter(|_| seeds == QUICK_SEEDS);
    for seed in seeds.clone().chain(rare) {
        let checked = catch_unwind(AssertUnwindSafe(|| {
            let simulation = Simulation::run(seed);
            let (wait, has_parent) = simulation.check_honest_engine();
            let longest = &mut longest_waits[usize::from(has_parent)];
            *longest = wait.max(*longest);
            simulation.world.audit();
            for (case, count) in simulation.checks.cases {
                *cases.entry(case).or_default() += count;
            }
        }));
        if checked.is_err() {
            println!("seed {seed} has failed");
            failed.push(seed);
        }
    }
    let [alone, with_parent] = longest_waits;
    println!(
        "seeds {seeds:?}: the longest wait was {alone:#}, and {with_parent:#} with a parent; {cases:#?}"
    );
    assert_eq!(failed, [0; 0]);
    assert!(
        seeds != QUICK_SEEDS || cases.len() == 8,
        "a case never came up"
    );
}
