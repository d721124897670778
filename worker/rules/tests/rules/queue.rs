//! The queue's order and budget, coldkey limits, carry-over and screening.

use reax_rules::model::{
    Commitment, DrawKind, DrawNumber, DrawOutcome, Group, ScreeningRules, Stage,
};
use reax_rules::*;

use crate::world::*;

fn members(group: &Group) -> Vec<u32> {
    group.members.iter().map(|id| id.0).collect()
}

fn lose_all(world: &mut World) -> Group {
    let group = world.open();
    let mut outcome = DrawOutcome {
        shown_to: vec![commitment(0).model],
        ..Default::default()
    };
    for &id in &group.members {
        outcome
            .shown_to
            .push(world.entry(id.0).commitment.model.clone());
        outcome.run_results.insert(id, over_base(0.0, 1.0));
    }
    world.report(Outcome::Model(model::Outcome::Draw(outcome)));
    group
}

#[test]
fn eight_models_run_in_an_hour_the_base_among_them() {
    let mut world = World::under(Rules::default(), 10);
    assert_eq!(members(&lose_all(&mut world)), [1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(world.plan(), []);
    assert_eq!(
        next_due(&world.state, &world.rulebook, world.now),
        Some(time("2027-01-05T09:00:00Z"))
    );
    world.pass_hours(1);
    assert_eq!(members(&lose_all(&mut world)), [8, 9, 10]);
}

#[test]
fn new_entries_gather_for_an_hour_even_while_budget_is_left() {
    let mut world = World::under(Rules::default(), 1);
    lose_all(&mut world);
    world.enter(2);
    assert_eq!(world.plan(), []);
    world.pass_hours(1);
    assert_eq!(members(&world.open()), [2]);
}

#[test]
fn a_due_confirmation_goes_before_new_entries() {
    let mut world = World::with(1);
    world.all_win();
    world.pass_hours(12);
    world.enter(2);
    assert_eq!(world.open().kind, DrawKind::Confirmation);
}

#[test]
fn entries_past_their_immunity_go_first_and_the_rest_by_commitment() {
    let mut world = World::with(0);
    world.pass_hours(48);
    world.chain = [(1, 14_000), (2, 13_000), (3, 14_200)]
        .map(|(uid, block)| Commitment {
            block,
            ..commitment(uid)
        })
        .into();
    let mut chain = Metagraph {
        immunity_blocks: 7200,
        ..world.metagraph()
    };
    for (neuron, registered) in chain.neurons.iter_mut().zip([12_000, 12_000, 100]) {
        neuron.registered_block = Some(registered);
    }
    world.report(Outcome::Snapshot(chain));
    let uid = |task: &Task| match task {
        Task::Model(model::Task::Admit(id)) => world.entry(id.0).commitment.uid,
        _ => panic!("{task:?}"),
    };
    assert_eq!(world.plan().iter().map(uid).collect::<Vec<_>>(), [3, 2, 1]);
}

#[test]
fn an_edit_of_the_inference_field_does_not_move_an_entry() {
    let mut world = World::with(2);
    world.pass_hours(1);
    world.chain[0].block = world.block();
    world.read_chain();
    assert_eq!(members(&world.open()), [1, 2]);
}

#[test]
fn a_commitment_is_dated_by_the_chain_however_late_it_is_read() {
    let mut world = World::with(0);
    world.pass_hours(1);
    world.chain.push(Commitment {
        block: 5,
        ..commitment(1)
    });
    let chain = Metagraph {
        time: Some(world.now),
        ..world.metagraph()
    };
    world.pass_hours(1);
    world.report(Outcome::Snapshot(chain));
    assert_eq!(world.entry(1).made, time("2027-01-05T08:01:00Z"));
}

fn commit_as_coldkey_1(world: &mut World, uid: u8) -> bool {
    let coldkey = commitment(1).coldkey;
    let block = world.block();
    world.chain.push(Commitment {
        coldkey,
        block,
        ..commitment(uid)
    });
    world.read_chain();
    !world.entry(uid.into()).over_limit
}

#[test]
fn a_coldkey_has_two_open_entries_at_most() {
    let mut world = World::with(0);
    assert_eq!(
        [1, 2, 3].map(|uid| commit_as_coldkey_1(&mut world, uid)),
        [true, true, false]
    );
    assert!(matches!(world.stage(3), Stage::Rejected { reason } if reason.contains("2 open")));
    world.chain.remove(0);
    assert!(
        commit_as_coldkey_1(&mut world, 4),
        "a withdrawal frees a place at once"
    );
}

#[test]
fn a_coldkey_makes_four_entries_in_seven_days_at_most() {
    let mut world = World::with(0);
    let mut next = |uid, hours| {
        world.pass_hours(hours);
        world.chain.clear();
        commit_as_coldkey_1(&mut world, uid)
    };
    let waits = [(1, 0), (2, 1), (3, 1), (4, 1), (5, 164), (6, 1), (7, 0)];
    let taken = waits.map(|(uid, hours)| next(uid, hours));
    assert_eq!(taken, [true, true, true, true, false, true, false]);
}

/// The stage of entry 1's model, committed by UID 2 `hours` after entry 1 passed and then left.
fn recommitted(is_pruned: bool, hours: i64, change: impl Fn(&mut Commitment)) -> World {
    let mut world = World::with(1);
    world.all_win();
    world.chain.clear();
    if !is_pruned {
        let mut chain = World::with(1).metagraph();
        chain.neurons[0].submission = None;
        world.report(Outcome::Snapshot(chain));
    }
    world.read_chain();
    world.pass_hours(hours);
    let mut again = Commitment {
        model: commitment(1).model,
        block: world.block(),
        ..commitment(2)
    };
    change(&mut again);
    world.enter_as(again);
    world
}

#[test]
fn a_pruned_entrys_first_draw_carries_over_for_72_hours() {
    let mut world = recommitted(true, 72, |_| {});
    let group = world.open();
    assert_eq!(
        (group.kind, group.disjoint_from),
        (DrawKind::Confirmation, [DrawNumber(1)].into())
    );
    assert_eq!(recommitted(true, 73, |_| {}).stage(2), Stage::Queued);
    assert_eq!(
        recommitted(false, 1, |_| {}).stage(2),
        Stage::Queued,
        "a change is no prune"
    );
    assert_eq!(
        recommitted(true, 1, |again| again.model = commitment(9).model).stage(2),
        Stage::Queued
    );
}

#[test]
fn a_carried_entry_plays_a_slot_only_if_committed_six_hours_before_it() {
    let slot_after = |hours| {
        let mut world = recommitted(true, hours, |_| {});
        world.all_win();
        world.stage(2)
    };
    // Thursday's cutoff at 08:30 is 48.5 hours after the start.
    assert_eq!(
        slot_after(48),
        Stage::Confirmed {
            slot: time(THURSDAY)
        }
    );
    assert_eq!(slot_after(49), Stage::Confirmed { slot: time(MONDAY) });
}

#[test]
fn screening_ends_only_the_hopeless_and_is_no_evidence() {
    let screening = ScreeningRules {
        enabled: true,
        ..Default::default()
    };
    let mut world = World::under(
        Rules {
            screening,
            ..Default::default()
        },
        2,
    );
    let group = world.run_draw([(1, over_base(-4.1, 2.0)), (2, over_base(-3.9, 2.0))]);
    assert_eq!(group.kind, DrawKind::Screening);
    assert!(world.is_not_better(1));
    let group = world.run_draw([(2, over_base(2.0, 1.0))]);
    assert_eq!(
        (group.kind, group.disjoint_from),
        (DrawKind::First, [DrawNumber(1)].into())
    );
    assert!(matches!(world.stage(2), Stage::PendingConfirm { .. }));
    assert_eq!(
        World::with(1).open().kind,
        DrawKind::First,
        "it is off by default"
    );
}
