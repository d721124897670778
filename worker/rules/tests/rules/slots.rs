//! Crowning.

use reax_rules::model::{
    Commitment, DrawKind, DrawNumber, EntryId, Hold, RunResult, SlotRules, Stage,
};
use reax_rules::*;

use crate::world::*;

#[test]
fn slots_are_on_monday_and_thursday_at_half_past_two() {
    let rules = SlotRules::default();
    assert_eq!(
        rules.next_after(time("2027-01-07T14:29:59Z")),
        time(THURSDAY)
    );
    assert_eq!(rules.next_after(time(THURSDAY)), time(MONDAY));
    let weekly = SlotRules {
        days: rules.days[..1].to_vec(),
        ..rules
    };
    assert_eq!(
        weekly.next_after(time(MONDAY)),
        time("2027-01-18T14:30:00Z")
    );
}

#[test]
fn a_lone_entry_is_crowned_at_the_slot_without_a_draw() {
    let mut world = World::at_slot(1);
    world.now = time("2027-01-07T14:29:59Z");
    assert_eq!(world.plan(), []);
    world.now = time(THURSDAY);
    world.end_slot();
    assert_eq!(
        (world.holders(), world.state.model.draws_opened),
        (vec![1], 2)
    );
    assert_eq!(world.plan(), []);
}

#[test]
fn a_clear_leader_needs_one_round() {
    let mut world = World::at_slot(3);
    world.round(&[50.0, 53.0, 51.0], 1.0);
    world.end_slot();
    assert_eq!(world.holders(), [2]);
    assert!(world.is_not_better(1) && world.is_not_better(3));
}

#[test]
fn after_three_disjoint_rounds_only_those_within_half_a_point_share() {
    let mut world = World::at_slot(3);
    let scores = [50.0, 50.5, 49.75];
    world.round(&scores, 1.0);
    world.round(&scores, 1.0);
    assert_eq!(
        world.round(&scores, 1.0).disjoint_from,
        [DrawNumber(3), DrawNumber(4)].into()
    );
    world.end_slot();
    assert_eq!(world.holders(), [2, 1]);
    assert!(world.is_not_better(3));
}

#[test]
fn a_slot_cut_short_crowns_the_earlier_of_two_equals_alone() {
    let mut world = World::at_slot(2);
    world.round(&[50.0, 50.0], 1.0);
    world.pass_hours(12);
    world.end_slot();
    assert_eq!(world.holders(), [1]);
}

#[test]
fn a_host_fault_voids_the_round_and_a_miners_fault_leaves_the_slot() {
    let mut world = World::at_slot(2);
    world.run_draw([
        (1, RunResult::Failed(Fault::Host)),
        (2, RunResult::Answered(scoring(9.0))),
    ]);
    assert_eq!(world.plan(), []);
    world.pass_hours(1);
    let group = world.run_draw([
        (1, RunResult::Failed(Fault::Miner)),
        (2, RunResult::Answered(scoring(9.0))),
    ]);
    assert_eq!(group.members.len(), 2);
    world.end_slot();
    assert_eq!(world.holders(), [2]);
}

#[test]
fn an_unknown_fault_voids_the_round_until_its_entry_awaits_review() {
    let mut world = World::at_slot(2);
    for _ in 0..3 {
        assert_eq!(
            world.stage(1),
            Stage::Confirmed {
                slot: time(THURSDAY)
            }
        );
        world.run_draw([
            (1, RunResult::Failed(Fault::Unknown)),
            (2, RunResult::Answered(scoring(9.0))),
        ]);
        assert_eq!(world.state.model.rounds(time(THURSDAY)), []);
        world.pass_hours(1);
    }
    world.end_slot();
    assert_eq!(
        (&world.entry(1).hold, world.holders()),
        (&Some(Hold::Failures), vec![2])
    );
}

/// At Thursday's slot entry 1 is confirmed, and entry 2 waits to retry an overdue confirmation.
fn slot_with_a_delayed_confirmation() -> World {
    let mut world = World::with(2);
    world.all_win();
    world.now = time("2027-01-07T14:25:00Z");
    world.run_draw([
        (1, over_base(9.0, 1.0)),
        (2, RunResult::Failed(Fault::Host)),
    ]);
    world.now = time(THURSDAY);
    world
}

#[test]
fn an_overdue_confirmation_holds_the_slot_while_it_waits_for_a_retry() {
    let mut world = slot_with_a_delayed_confirmation();
    assert_eq!(world.plan(), []);
    world.pass_hours(1);
    world.all_win();
    assert_eq!(world.open().members, [EntryId(1), EntryId(2)]);
}

#[test]
fn an_overdue_confirmation_holds_the_slot_no_longer_than_the_grace_period() {
    let mut world = slot_with_a_delayed_confirmation();
    world.now = time("2027-01-08T02:29:00Z");
    world.run_draw([(2, RunResult::Failed(Fault::Host))]);
    assert_eq!(world.plan(), []);
    world.now = time("2027-01-08T02:30:00Z");
    world.end_slot();
    assert_eq!(world.holders(), [1]);
}

#[test]
fn a_crowning_dethrones_the_holder_and_restarts_those_under_way() {
    let mut world = World::with_champion();
    world.all_win();
    world.pass_hours(12);
    world.all_win();
    world.now = time("2027-01-11T10:00:00Z");
    world.enter(3);
    world.all_win();
    world.now = time(MONDAY);
    world.end_slot();
    assert_eq!(
        [1, 2, 3].map(|id| world.stage(id)),
        [Stage::FormerChampion, Stage::Champion, Stage::Queued]
    );
    let group = world.open();
    assert_eq!(
        (group.kind, group.holders),
        (DrawKind::First, vec![EntryId(2)])
    );
    assert!(group.disjoint_from.is_empty());
}

#[test]
fn a_confirmation_that_our_queue_made_late_still_plays_its_slot() {
    let slot_of = |first_draw: &str, confirmation: &str| {
        let mut world = World::with(1);
        for at in [first_draw, confirmation] {
            world.now = time(at);
            world.all_win();
        }
        world.stage(1)
    };
    let confirmed = |slot| Stage::Confirmed { slot: time(slot) };
    assert_eq!(
        slot_of("2027-01-07T01:30:00Z", "2027-01-07T16:00:00Z"),
        confirmed(THURSDAY)
    );
    assert_eq!(
        slot_of("2027-01-07T01:30:01Z", "2027-01-07T16:00:00Z"),
        confirmed(MONDAY)
    );
    assert_eq!(
        slot_of("2027-01-07T01:30:00Z", "2027-01-08T02:30:00Z"),
        confirmed(MONDAY)
    );
    assert_eq!(
        slot_of("2027-01-07T01:30:00Z", "2027-01-11T16:00:00Z"),
        confirmed(MONDAY)
    );
}

#[test]
fn stored_events_fold_to_the_same_state() {
    let mut world = World::at_slot(3);
    for _ in 0..3 {
        world.round(&[50.1, 50.3, 1.0 / 3.0], 0.7);
    }
    world.end_slot();
    let mut state = State::default();
    for (at, event) in &world.log {
        state.apply(
            *at,
            &serde_json::from_str(&serde_json::to_string(event).unwrap()).unwrap(),
        );
    }
    assert_eq!(state, world.state);
}

#[test]
fn a_chain_of_coldkeys_and_hub_accounts_is_one_holder_and_keeps_one_entry() {
    let mut world = World::with(1);
    world.enter_as(Commitment {
        coldkey: commitment(1).coldkey,
        ..commitment(2)
    });
    let model = format!("MINER2/other@{}", "1".repeat(40)).parse().unwrap();
    world.enter_as(Commitment {
        model,
        ..commitment(3)
    });
    world.enter_as(commitment(4));
    world.all_win();
    world.pass_hours(12);
    world.all_win();
    world.now = time(THURSDAY);
    let scores = [50.1, 50.0, 50.2, 50.0];
    world.round(&scores, 1.0);
    assert_eq!(world.round(&scores, 1.0).members, [EntryId(3), EntryId(4)]);
}

#[test]
fn the_tie_gap_is_measured_from_the_leader_and_not_along_a_chain() {
    let mut world = World::at_slot(3);
    for _ in 0..3 {
        world.round(&[50.8, 50.4, 50.0], 1.0);
    }
    world.end_slot();
    assert_eq!(world.holders(), [1, 2]);
}

#[test]
fn a_leader_more_than_half_a_point_ahead_is_crowned_alone_though_not_separated() {
    let mut world = World::at_slot(2);
    for _ in 0..3 {
        world.round(&[50.0, 50.6], 1.0);
    }
    world.end_slot();
    assert_eq!(world.holders(), [2]);
}
