//! What failures cost.

use reax_rules::model::{AdmissionOutcome, EntryId, Hold, RunResult, Stage, Wait, WaitReason};
use reax_rules::*;

use crate::world::*;

fn fail_times(world: &mut World, id: u32, fault: Fault, times: usize) {
    for _ in 0..times {
        world.run_draw([(id, RunResult::Failed(fault))]);
        assert_eq!(world.plan(), [], "a retry waits");
        world.pass_hours(1);
    }
}

#[test]
fn host_faults_never_add_up() {
    let mut world = World::with(1);
    fail_times(&mut world, 1, Fault::Host, 10);
    assert_eq!(world.stage(1), Stage::Queued);
    assert_eq!(world.entry(1).runs, []);
}

#[test]
fn the_third_strike_rejects() {
    let mut world = World::with(1);
    fail_times(&mut world, 1, Fault::Miner, 2);
    assert_eq!(world.stage(1), Stage::Queued);
    fail_times(&mut world, 1, Fault::Miner, 1);
    assert!(matches!(world.stage(1), Stage::Rejected { .. }));
}

#[test]
fn an_unknown_failure_queues_last_and_the_third_waits_for_review() {
    let mut world = World::with(1);
    fail_times(&mut world, 1, Fault::Unknown, 1);
    world.enter(2);
    let group = world.run_draw([
        (1, RunResult::Failed(Fault::Unknown)),
        (2, over_base(0.0, 1.0)),
    ]);
    assert_eq!(group.members, [EntryId(2), EntryId(1)]);
    world.pass_hours(1);
    fail_times(&mut world, 1, Fault::Unknown, 1);
    assert_eq!(world.entry(1).hold, Some(Hold::Failures));
    assert_eq!(world.plan(), []);
}

#[test]
fn a_failing_holder_costs_challengers_and_the_pool_nothing() {
    let mut world = World::with_champion();
    fail_times(&mut world, 1, Fault::Unknown, 5);
    assert!(!world.last_draw_was_spent());
    assert_eq!((world.holders(), world.stage(2)), (vec![1], Stage::Queued));
    assert_eq!(world.entry(2).runs, []);
}

#[test]
fn a_failing_base_costs_only_its_own_challenger_and_ends_in_review_never_in_strikes() {
    let mut world = World::with(2);
    world.run_draw([
        (1, RunResult::BaseFailed(Fault::Miner)),
        (2, over_base(9.0, 1.0)),
    ]);
    assert!(matches!(world.stage(2), Stage::PendingConfirm { .. }));
    for fault in [Fault::Host, Fault::Miner, Fault::Host, Fault::Unknown] {
        world.pass_hours(1);
        assert_eq!(
            world.run_draw([(1, RunResult::BaseFailed(fault))]).members,
            [EntryId(1)]
        );
        let reason = world
            .entry(1)
            .wait
            .clone()
            .map(|Wait { reason, .. }| reason);
        match fault {
            Fault::Host => assert_eq!(reason, Some(WaitReason::Fault(fault))),
            Fault::Miner => assert!(matches!(reason, Some(WaitReason::Base(_)))),
            Fault::Unknown => assert_eq!(reason, None),
        }
        assert!(world.last_draw_was_spent(), "the base saw the items");
    }
    assert_eq!(world.entry(1).hold, Some(Hold::Failures));
}

#[test]
fn failed_tries_are_the_miners_only_if_each_one_was() {
    use Fault::*;
    for (one, other, fault) in [
        (Host, Miner, Host),
        (Host, Unknown, Host),
        (Unknown, Miner, Unknown),
    ] {
        assert_eq!(
            [
                Fault::of_tries(&[one, other]),
                Fault::of_tries(&[other, one])
            ],
            [fault; 2]
        );
    }
    assert_eq!(Fault::of_tries(&[Miner, Miner]), Miner);
}

#[test]
fn an_unreachable_repo_is_retried_for_a_day() {
    let mut world = World::with(0);
    world.chain.push(commitment(1));
    world.read_chain();
    for _ in 0..=24 {
        assert_eq!(world.plan(), [Task::Model(model::Task::Admit(EntryId(1)))]);
        world.report(Outcome::Model(model::Outcome::Admission(
            EntryId(1),
            AdmissionOutcome::RepoUnreachable,
        )));
        world.pass_hours(1);
    }
    assert!(matches!(world.stage(1), Stage::Rejected { .. }));
}

#[test]
fn an_unusable_base_is_looked_at_every_six_hours_without_a_deadline() {
    let mut world = World::with(0);
    world.chain.push(commitment(1));
    world.read_chain();
    for _ in 0..10 {
        assert_eq!(world.plan(), [Task::Model(model::Task::Admit(EntryId(1)))]);
        world.report(Outcome::Model(model::Outcome::Admission(
            EntryId(1),
            AdmissionOutcome::BaseUnusable("gone".into()),
        )));
        world.pass_hours(5);
        assert_eq!(world.plan(), []);
        world.pass_hours(1);
    }
}

#[test]
fn the_day_for_a_missing_repo_leaves_out_the_time_in_which_the_host_was_at_fault() {
    use reax_rules::model::AdmissionOutcome::{Failed, RepoUnreachable};
    let mut world = World::with(0);
    world.chain.push(commitment(1));
    world.read_chain();
    let mut is_rejected_after = |hours, outcome| {
        world.pass_hours(hours);
        world.report(Outcome::Model(model::Outcome::Admission(
            EntryId(1),
            outcome,
        )));
        matches!(world.stage(1), Stage::Rejected { .. })
    };
    assert!(!is_rejected_after(20, RepoUnreachable));
    assert!(!is_rejected_after(1, Failed(Fault::Host)));
    assert!(!is_rejected_after(30, Failed(Fault::Host)));
    assert!(!is_rejected_after(30, RepoUnreachable));
    assert!(!is_rejected_after(2, RepoUnreachable));
    assert!(is_rejected_after(1, RepoUnreachable));
}
