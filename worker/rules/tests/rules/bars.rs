//! The higher bars of derived entries, review holds, and evaluation v4.

use reax_rules::model::{EntryId, Hold, Measured, OverNear, OverParent, Review, RunResult, Stage};
use reax_rules::*;
use sealed_pools::{Evaluation, Gain};

use crate::world::*;

fn gain((gain, se): (f64, f64)) -> Gain {
    Gain { gain, se }
}

fn passes_with(change: impl FnOnce(&mut Measured)) -> bool {
    let RunResult::Answered(mut measured) = over_both((9.0, 1.0), (9.0, 1.0)) else {
        panic!()
    };
    change(&mut measured);
    let mut world = World::with_champion();
    world.run_draw([(2, RunResult::Answered(measured))]);
    !world.is_not_better(2)
}

#[test]
fn a_derived_entry_must_beat_its_parent_by_the_margin_and_on_competence() {
    let passes = |total, competence| {
        let over = OverParent {
            parent: EntryId(1),
            gain: gain(total),
            competence: gain(competence),
        };
        passes_with(|measured| measured.over_parents.push(over))
    };
    assert!(passes((1.0, 0.5), (1.0, 0.5)));
    assert!(!passes((0.9, 0.1), (5.0, 0.5)) && !passes((3.0, 1.6), (5.0, 0.5)));
    assert!(!passes((5.0, 0.5), (0.0, 0.0)), "a recalibrated copy");
    assert!(!passes((5.0, 0.5), (1.5, 0.8)));
}

#[test]
fn an_entry_near_a_holder_needs_three_points_and_more_right_answers() {
    let passes = |over, has_more_hits| {
        let near = OverNear {
            holder: EntryId(1),
            gain: gain(over),
            has_more_hits,
        };
        passes_with(|measured| measured.over_near.push(near))
    };
    assert!(passes((3.0, 0.5), true));
    assert!(!passes((2.9, 0.5), true) && !passes((3.5, 2.0), true) && !passes((9.0, 0.5), false));
}

#[test]
fn a_flag_outlasts_a_hold_for_failures_and_a_new_commitment_of_the_same_model() {
    let flag = Hold::Flagged("a merge".into());
    for flag_at in [0, 3] {
        let mut world = World::with(1);
        for failures in 0..=3 {
            if failures == flag_at {
                world.report(Outcome::Model(model::Outcome::Review(
                    EntryId(1),
                    Review::Hold("a merge".into()),
                )));
            }
            if failures < 3 {
                world.run_draw([(1, RunResult::Failed(Fault::Unknown))]);
                world.pass_hours(1);
            }
        }
        let withdrawn = std::mem::take(&mut world.chain);
        world.read_chain();
        world.chain = withdrawn;
        world.chain[0].block = world.block();
        world.read_chain();
        for hold in [Some(Hold::Failures), Some(flag.clone()), None] {
            assert_eq!(world.entry(2).hold, hold);
            world.report(Outcome::Model(model::Outcome::Review(
                EntryId(2),
                Review::Clear,
            )));
        }
    }
}

#[test]
fn the_owners_rejection_vacates_a_title_and_gives_no_place() {
    let mut world = World::with_champion();
    world.report(Outcome::Model(model::Outcome::Review(
        EntryId(1),
        Review::Reject("a copy".into()),
    )));
    assert_eq!(
        (
            &world.state.model.title,
            world.state.model.former_titles.len()
        ),
        (&None, 0)
    );
    assert_eq!(world.open().holders, []);
}

#[test]
fn the_gap_flag_changes_no_result() {
    assert!(passes_with(|measured| measured.gap_flag = Some(true)));
}

#[test]
fn under_v4_a_vacant_track_needs_only_the_entry_floor() {
    let after_scoring = |total| {
        let mut world = World::under(
            Rules {
                evaluation: Evaluation::V4,
                ..Default::default()
            },
            1,
        );
        let measured = Measured {
            over_base: Some(gain((-1.0, 1.0))),
            ..scoring(total)
        };
        world.run_draw([(1, RunResult::Answered(measured))]);
        world.is_not_better(1)
    };
    assert_eq!([36.8, 36.9].map(after_scoring), [true, false]);
}

#[test]
fn a_new_evaluation_restarts_those_under_way_but_the_slot_at_its_start_keeps_the_old() {
    let mut world = World::with(0);
    let v4 = Rules {
        evaluation: Evaluation::V4,
        ..Default::default()
    };
    let v5 = Rules {
        starts: time(THURSDAY),
        ..Default::default()
    };
    world.rulebook = Rulebook::try_from(vec![v4, v5]).unwrap();
    for uid in 1..=2 {
        world.enter(uid);
    }
    world.all_win();
    world.pass_hours(12);
    world.all_win();
    world.now = time("2027-01-07T10:00:00Z");
    world.enter(3);
    world.all_win();
    world.now = time(THURSDAY);
    world.read_chain();
    assert_eq!(world.stage(3), Stage::Queued);
    world.round(&[50.0, 60.0], 1.0);
    assert_eq!(
        world.entry(2).results.last().unwrap().evaluation,
        Evaluation::V4
    );
}
