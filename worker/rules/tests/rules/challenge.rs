//! The first stage and the confirmation.

use reax_rules::model::{DrawKind, DrawNumber, EntryId, Stage, StageRules};
use reax_rules::*;

use crate::world::*;

fn after_first_draw(gain: f64, se: f64) -> World {
    let mut world = World::with(1);
    world.run_draw([(1, over_base(gain, se))]);
    world
}

#[test]
fn a_pass_needs_both_z_and_the_minimum_gain() {
    let pending = Stage::PendingConfirm {
        due: time("2027-01-05T20:00:00Z"),
    };
    assert_eq!(after_first_draw(1.2, 0.5).stage(1), pending);
    assert_eq!(after_first_draw(1.0, 0.5).stage(1), pending);
    assert!(after_first_draw(0.9, 0.1).is_not_better(1));
    assert!(after_first_draw(5.0, 5.1).is_not_better(1));
    assert!(after_first_draw(0.0, 0.0).is_not_better(1));
}

#[test]
fn close_call_gets_exactly_one_more_draw() {
    let mut world = after_first_draw(0.6, 0.43);
    assert_eq!(world.stage(1), Stage::CloseCall);
    assert_eq!(world.plan(), [], "it waits for the next cycle");
    world.pass_hours(1);
    let group = world.run_draw([(1, over_base(0.4, 0.43))]);
    assert_eq!(
        (group.kind, group.disjoint_from),
        (DrawKind::CloseCall, [DrawNumber(1)].into())
    );
    assert!(
        world.is_not_better(1),
        "pooled z is 1.6, which is no second close call"
    );
}

#[test]
fn confirmation_is_due_twelve_hours_after_the_first_draw_even_after_a_close_call() {
    let mut world = after_first_draw(1.5, 1.0);
    world.pass_hours(2);
    world.run_draw([(1, over_base(1.5, 1.0))]);
    world.pass_hours(9);
    assert_eq!(world.plan(), []);
    assert_eq!(
        next_due(&world.state, &world.rulebook, world.now),
        Some(time("2027-01-05T20:00:00Z"))
    );
    world.pass_hours(1);
    let group = world.open();
    assert_eq!(group.kind, DrawKind::Confirmation);
    assert_eq!(group.disjoint_from, [DrawNumber(1), DrawNumber(2)].into());
}

#[test]
fn confirmation_pools_all_draws_to_z_2_75() {
    let confirm = |gain, se| {
        let mut world = after_first_draw(1.2, 0.4);
        world.pass_hours(12);
        world.run_draw([(1, over_base(gain, se))]);
        world
    };
    assert_eq!(
        confirm(1.2, 0.4).stage(1),
        Stage::Confirmed {
            slot: time(THURSDAY)
        }
    );
    assert_eq!(
        confirm(1.0, 0.69).stage(1),
        Stage::Confirmed {
            slot: time(THURSDAY)
        }
    );
    assert!(confirm(1.0, 0.70).is_not_better(1), "pooled z is 2.73");
    assert!(
        confirm(0.7, 0.1).is_not_better(1),
        "the pooled gain is 0.95"
    );
}

#[test]
fn the_weaker_of_holder_and_base_decides() {
    let win = (5.0, 1.0);
    let close = (1.5, 1.0);
    let loss = (0.5, 1.0);
    let against = |holder, base| {
        let mut world = World::with_champion();
        assert_eq!(
            world.run_draw([(2, over_both(holder, base))]).holders,
            [EntryId(1)]
        );
        world.stage(2)
    };
    assert!(matches!(against(win, win), Stage::PendingConfirm { .. }));
    assert_eq!(against(win, close), Stage::CloseCall);
    assert!(matches!(against(close, loss), Stage::NotBetter { reason } if reason.contains("base")));
    assert!(matches!(against(loss, win), Stage::NotBetter { reason } if reason.contains("holder")));
}

#[test]
fn only_entries_with_the_same_first_draw_share_a_confirmation() {
    let mut world = World::with(2);
    world.all_win();
    world.enter(3);
    world.all_win();
    world.pass_hours(12);
    let members = |task: &Task| match task {
        Task::Model(model::Task::Draw(group)) => {
            group.members.iter().map(|id| id.0).collect::<Vec<_>>()
        }
        _ => panic!("{task:?}"),
    };
    assert_eq!(
        world.plan().iter().map(members).collect::<Vec<_>>(),
        [vec![1, 2], vec![3]]
    );
}

#[test]
fn a_draw_is_judged_by_the_version_in_force_when_it_opened() {
    let strict = Rules {
        starts: time("2027-01-05T09:00:00Z"),
        stage: StageRules {
            min_gain: 20.0,
            ..Default::default()
        },
        ..Default::default()
    };
    let mut world = World::with(1);
    world.rulebook = Rulebook::try_from(vec![strict]).unwrap();
    world.open();
    world.pass_hours(2);
    world.close([(1, over_base(9.0, 1.0))]);
    assert!(matches!(world.stage(1), Stage::PendingConfirm { .. }));
    world.enter(2);
    world.all_win();
    assert!(world.is_not_better(2));
}
