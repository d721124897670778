//! Five days with hostile miners and outages, beside the same days without them. `SEED=n` replays others.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use reax_rules::model::Hold;

use super::fake::Flaw;
use super::world::*;

/// From an honest entry's commitment to its first result, less the outages in between. The three
/// entries that hang on a card have three tries of an hour each, and a first draw is due every hour.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(3 * 3 + 1);

#[derive(Clone, Copy)]
enum Happening {
    Honest(u8, f64),
    Hostile(u8, Flaw),
    /// An entry whose own base hangs.
    HostileBase(u8),
    LinkDown(bool),
    CardBroken(bool),
    Kill,
}

type Timetable = Vec<(Timestamp, Happening)>;

fn between(rng: &mut StdRng, from_h: i64, to_h: i64) -> Timestamp {
    time(START) + minutes(rng.random_range(from_h * 60..to_h * 60))
}

fn honest_entries(rng: &mut StdRng) -> Timetable {
    let mut timetable = vec![
        (between(rng, 1, 6), Happening::Honest(1, GOOD)),
        (between(rng, 48, 60), Happening::Honest(2, BEST)),
    ];
    timetable.extend((3..9).map(|uid| (between(rng, 0, 90), Happening::Honest(uid, WEAK))));
    timetable
}

/// A wave of hostile entries comes just before each of the two that should win.
fn troubles(rng: &mut StdRng) -> Timetable {
    use Flaw::*;
    let mut timetable = Vec::new();
    for (first_uid, from_h) in [(20, 0), (40, 47)] {
        let flaws = [
            DownloadHangs,
            DownloadHangs,
            DownloadHangs,
            FingerprintHangs,
            RunHangs,
            RunHangs,
        ];
        let hostile = (first_uid..)
            .zip(flaws)
            .map(|(uid, flaw)| Happening::Hostile(uid, flaw));
        let bases = (first_uid + 10..first_uid + 18).map(Happening::HostileBase);
        timetable.extend(
            hostile
                .chain(bases)
                .map(|entry| (between(rng, from_h, from_h + 1), entry)),
        );
        for outage in [Happening::LinkDown, Happening::CardBroken] {
            let start = between(rng, from_h, from_h + 40);
            let end = start + minutes(rng.random_range(10..120));
            timetable.extend([(start, outage(true)), (end, outage(false))]);
        }
        timetable.extend([0; 2].map(|_| (between(rng, from_h, from_h + 40), Happening::Kill)));
    }
    timetable
}

/// Also gives the time for which the host has failed each honest entry before its first result.
fn compete(mut timetable: Timetable) -> (World, BTreeMap<u8, SignedDuration>) {
    let mut world = World::with_settings(&["a"], |site| {
        site.set_rule("queue", "runs_per_hour", 8);
        site.set_rule("queue", "cycle_s", 3600);
    });
    timetable.sort_by_key(|(at, _)| *at);
    let mut excused = BTreeMap::new();
    for (at, happening) in timetable {
        let machine = world.machine.clone();
        if machine.is_link_down.get() || machine.cards[0].is_broken.get() {
            for (uid, span) in &mut excused {
                let state = world.state();
                let mut own = state
                    .model
                    .entries
                    .values()
                    .filter(|entry| entry.commitment.uid == u16::from(*uid));
                if own.all(|entry| entry.results.is_empty()) {
                    *span += at.duration_since(world.now());
                }
            }
        }
        world.run_until(at);
        match happening {
            Happening::Honest(uid, skill) => {
                world.enter(uid, skill);
                excused.insert(uid, SignedDuration::ZERO);
            }
            Happening::Hostile(uid, flaw) => world.enter_on(uid, "base", WEAK, Some(flaw)),
            Happening::HostileBase(uid) => {
                let base = format!("base{uid}");
                world.publish(&base, 0, "base", WEAK, Some(Flaw::InspectionHangs));
                world.enter_on(uid, &base, WEAK, None);
            }
            Happening::LinkDown(is_down) => machine.is_link_down.set(is_down),
            Happening::CardBroken(is_broken) => machine.cards[0].is_broken.set(is_broken),
            Happening::Kill => {
                world.kill();
                world.run_for(SignedDuration::ZERO);
            }
        }
    }
    world.run_until(time(THURSDAY) + hours(2));
    (world, excused)
}

#[test]
fn hostile_miners_and_outages_change_no_title_and_delay_honest_entries_by_a_bounded_time() {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let rng = &mut StdRng::seed_from_u64(seed);
    let honest = honest_entries(rng);
    let (undisturbed, _) = compete(honest.clone());
    let titles = [(time(MONDAY), vec![1]), (time(THURSDAY), vec![2])];
    assert_eq!(undisturbed.titles(), titles);

    let (world, excused) = compete([honest, troubles(rng)].concat());
    assert_eq!(world.titles(), titles);
    let mut longest = SignedDuration::ZERO;
    for (&uid, &excused) in &excused {
        let entry = world.entry(uid);
        assert!(
            entry.runs.iter().all(Option::is_none),
            "UID {uid} is charged"
        );
        longest = longest.max(entry.results[0].at.duration_since(entry.first_seen) - excused);
    }
    println!("seed {seed}: the longest wait was {longest:#}");
    assert!(longest < LONGEST_WAIT, "{longest:#}");
    let state = world.state();
    for entry in state
        .model
        .entries
        .values()
        .filter(|entry| entry.commitment.uid >= 20)
    {
        assert_eq!(
            entry.hold,
            Some(Hold::Failures),
            "UID {}",
            entry.commitment.uid
        );
    }
    assert_eq!(world.abstentions, [""; 0]);
    world.audit();
}
