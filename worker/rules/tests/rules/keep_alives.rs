//! The generalist track's keep-alives.

use reax_rules::model::{
    AdmissionOutcome, Commitment, EntryId, Measured, Review, RunResult, admission,
};
use reax_rules::shares::Inference;
use reax_rules::*;
use sealed_pools::{Evaluation, Gain, Score};

use crate::pay::*;
use crate::world::*;

const TYPICAL: f64 = 0.001;

/// In per cent of the typical weight, with no approvals.
fn levels<const N: usize>(world: &World, uids: [u16; N]) -> [f64; N] {
    percent(
        &world.pay(&world.metagraph(), &signed([]), &typical(TYPICAL)),
        TYPICAL,
        uids,
    )
}

/// The first whole hour from now at which UID 1 gets nothing.
fn hours_paid(world: &mut World) -> i64 {
    let is_paid = |world: &mut World| {
        levels(world, [1]) != [0.0] && {
            world.pass_hours(1);
            true
        }
    };
    (0..999).find(|_| !is_paid(world)).unwrap()
}

fn commit(world: &mut World, new: Commitment) {
    world.chain.retain(|commitment| commitment.uid != new.uid);
    world.chain.push(Commitment {
        block: world.block(),
        ..new
    });
}

fn after_admission(outcome: Option<AdmissionOutcome>) -> World {
    let mut world = World::with(0);
    commit(&mut world, commitment(1));
    if let Some(outcome) = outcome {
        world.read_chain();
        world.report(Outcome::Model(model::Outcome::Admission(
            EntryId(1),
            outcome,
        )));
    }
    world
}

#[test]
fn each_waiting_state_has_its_level_and_its_term() {
    use AdmissionOutcome::*;
    let mut passed = World::with(1);
    passed.all_win();
    let mut champion = World::at_slot(1);
    champion.end_slot();
    let mut beaten = World::with(1);
    beaten.run_draw([(1, over_base(0.0, 1.0))]);
    let mut held = World::at_slot(1);
    held.report(Outcome::Model(model::Outcome::Review(
        EntryId(1),
        Review::Hold("a merge".into()),
    )));
    let cases = [
        ("unseen by the worker", after_admission(None), 50.0, 24),
        ("private", after_admission(Some(RepoUnreachable)), 50.0, 24),
        (
            "our host failed",
            after_admission(Some(Failed(Fault::Host))),
            50.0,
            96,
        ),
        (
            "no such base",
            after_admission(Some(BaseUnusable(String::new()))),
            0.0,
            0,
        ),
        (
            "no such revision",
            after_admission(Some(RevisionMissing)),
            0.0,
            0,
        ),
        ("checked", World::with(1), 50.0, 96),
        ("passed", passed, 100.0, 9 * 24),
        ("crowned", champion, 100.0, 72),
        ("not better", beaten, 0.0, 0),
        ("under review", held, 0.0, 0),
    ];
    for (name, mut world, level, hours) in cases {
        assert_eq!(
            (levels(&world, [1]), hours_paid(&mut world)),
            ([level], hours),
            "{name}"
        );
    }
}

#[test]
fn it_runs_on_past_a_slot_only_if_the_wait_is_ours() {
    let after_failing = |fault| {
        let mut world = World::with(1);
        world.all_win();
        world.now = time("2027-01-08T03:00:00Z");
        world.run_draw([(1, RunResult::Failed(fault))]);
        levels(&world, [1])
    };
    assert_eq!(
        [Fault::Host, Fault::Unknown].map(after_failing),
        [[100.0], [0.0]]
    );
}

#[test]
fn a_hotkey_gets_one_unchecked_window_in_72_hours() {
    let mut world = World::with(0);
    let levels_after = [(1, 0), (2, 50), (3, 22)].map(|(model, hours)| {
        world.pass_hours(hours);
        commit(
            &mut world,
            Commitment {
                model: commitment(model).model,
                ..commitment(1)
            },
        );
        world.read_chain();
        levels(&world, [1])[0]
    });
    assert_eq!(levels_after, [50.0, 0.0, 50.0]);
}

#[test]
fn only_the_16_oldest_unchecked_entries_are_paid_and_every_checked_one() {
    let mut world = World::with(0);
    for uid in 1..=17 {
        commit(&mut world, commitment(uid));
    }
    world.enter(18);
    assert_eq!(levels(&world, [16, 17, 18]), [50.0, 0.0, 50.0]);
}

#[test]
fn one_fake_costs_its_coldkey_the_unchecked_window_and_two_all_provisional_pay() {
    let mut world = World::with(0);
    let of_coldkey = |uid| Commitment {
        coldkey: commitment(1).coldkey,
        ..commitment(uid)
    };
    let fake = |world: &mut World, uid: u8| {
        commit(world, of_coldkey(uid));
        world.read_chain();
        let findings = admission::Listing::default().entry_findings();
        world.report(Outcome::Model(model::Outcome::Admission(
            EntryId(uid.into()),
            AdmissionOutcome::refusal(&findings),
        )));
    };
    fake(&mut world, 1);
    commit(&mut world, of_coldkey(2));
    assert_eq!(levels(&world, [2]), [0.0]);
    world.chain.pop();
    world.enter_as(of_coldkey(2));
    assert_eq!(levels(&world, [2]), [50.0]);
    fake(&mut world, 3);
    assert_eq!(levels(&world, [2]), [0.0]);
    world.pass_hours(30 * 24 + 1);
    commit(&mut world, of_coldkey(4));
    assert_eq!(levels(&world, [4]), [50.0]);
}

#[test]
fn a_coldkey_has_one_provisional_keep_alive_and_two_others() {
    let queue = QueueRules {
        open_per_coldkey: 3,
        ..Default::default()
    };
    let mut world = World::under(
        Rules {
            queue,
            ..Default::default()
        },
        1,
    );
    for uid in 2..=3 {
        world.enter_as(Commitment {
            coldkey: commitment(1).coldkey,
            ..commitment(uid)
        });
    }
    assert_eq!(levels(&world, [1, 2, 3]), [50.0, 0.0, 0.0]);
    world.all_win();
    assert_eq!(levels(&world, [1, 2, 3]), [100.0, 100.0, 0.0]);
}

#[test]
fn caps_are_split_evenly_and_places_share_what_is_left() {
    let mut world = World::with_champion();
    world.enter(3);
    world.all_win();
    for uid in 4..=7 {
        world.enter(uid);
    }
    let approvals = signed([model_award(&commitment(1))]);
    let shares = world.pay(&world.metagraph(), &approvals, &typical(0.2));
    assert_eq!(
        percent(&shares, 0.3, [1, 2, 3, 4, 7]),
        [56.25, 10.0, 10.0, 1.25, 1.25]
    );
}

#[test]
fn a_keep_alive_only_tops_up_what_a_hotkey_earns_by_serving() {
    let world = World::at_slot(2);
    let inference = Inference {
        typical: TYPICAL,
        serving: [(1, 0.0004), (2, 0.002)].into(),
    };
    let shares = world.pay(&world.metagraph(), &signed([]), &inference);
    assert_eq!(percent(&shares, TYPICAL, [1, 2]), [60.0, 0.0]);
}

#[test]
fn under_v4_it_needs_the_non_procedural_floor_and_a_large_model_a_gain_on_its_base() {
    let level = |non_procedural, billions: u64, gain| {
        let mut world = World::under(
            Rules {
                evaluation: Evaluation::V4,
                ..Default::default()
            },
            1,
        );
        let package = world
            .state
            .model
            .entries
            .get_mut(&EntryId(1))
            .unwrap()
            .package
            .as_mut()
            .unwrap();
        package.parameters = billions * 1_000_000_000;
        let score = Score {
            non_procedural: Some(non_procedural),
            ..scoring(50.0).score
        };
        let over_base = Some(Gain { gain, se: 1.0 });
        world.run_draw([(
            1,
            RunResult::Answered(Measured {
                over_base,
                ..Measured::score_only(score)
            }),
        )]);
        levels(&world, [1])[0]
    };
    assert_eq!([level(37.5, 10, 0.0), level(37.5, 11, 1.5)], [100.0; 2]);
    assert_eq!([level(37.4, 10, 9.0), level(50.0, 11, 1.4)], [0.0; 2]);
}
