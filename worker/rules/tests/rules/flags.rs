//! A flag costs an entry no draw and, within the grace, no slot. Also the parents' part in a slot.

use reax_rules::audit::LOGIC_VERSION;
use reax_rules::model::{
    CopyFindings, DrawKind, EntryId, Hold, Measured, OverParent, Review, RunResult, Stage,
};
use reax_rules::owner::Verdict;
use reax_rules::*;
use sealed_pools::Gain;

use crate::world::*;

impl World {
    fn review(&mut self, id: u32, review: Review) {
        self.report(Outcome::Model(model::Outcome::Review(EntryId(id), review)));
    }

    /// Entry 1 is flagged from the start. All are confirmed for Thursday's slot, which has come.
    fn flagged_at_slot(entries: u8) -> Self {
        let mut world = Self::with(entries);
        world.review(1, Review::Hold("a merge".into()));
        world.all_win();
        world.pass_hours(12);
        world.all_win();
        world.now = time(THURSDAY);
        world
    }
}

#[test]
fn a_flagged_entry_is_confirmed_on_time_and_its_slot_waits_for_the_review() {
    let mut world = World::flagged_at_slot(2);
    assert_eq!(
        world.stage(1),
        Stage::Confirmed {
            slot: time(THURSDAY)
        }
    );
    world.pass_hours(11);
    assert_eq!(world.plan(), []);
    let end_of_grace = time("2027-01-08T02:30:00Z");
    assert_eq!(
        next_due(&world.state, &world.rulebook, world.now),
        Some(end_of_grace)
    );
    world.rule(1, Verdict::Clear).unwrap();
    world.round(&[60.0, 50.0], 1.0);
    world.end_slot();
    assert_eq!(world.holders(), [1]);
}

#[test]
fn a_rejection_lets_the_waiting_slot_go_on() {
    let mut world = World::flagged_at_slot(2);
    world.rule(1, Verdict::Reject).unwrap();
    world.end_slot();
    assert_eq!(world.holders(), [2]);
}

#[test]
fn an_entry_whose_review_was_overdue_can_join_the_slot_that_is_decided_again() {
    let mut world = World::flagged_at_slot(2);
    world.pass_hours(12);
    world.end_slot();
    assert_eq!((world.holders(), world.stage(1)), (vec![2], Stage::Queued));
    // Against the new holder it needs a margin, which in the slot it would not have needed.
    let holder = RunResult::Answered(scoring(49.2));
    world.run_draw([(1, over_both((0.8, 1.0), (9.0, 1.0))), (2, holder)]);
    assert!(world.is_not_better(1));

    world.redecide(THURSDAY, Some(1)).unwrap();
    assert_eq!(world.plan(), [], "its flag still awaits the owner");
    world.rule(1, Verdict::Clear).unwrap();
    world.round(&[53.0, 50.0], 1.0);
    world.end_slot();
    let kinds: Vec<_> = world
        .entry(1)
        .evidence()
        .map(|result| result.kind)
        .collect();
    assert_eq!(
        (world.holders(), kinds),
        (vec![1], vec![DrawKind::First, DrawKind::Confirmation])
    );
    assert!(world.public_log.audit(LOGIC_VERSION).unwrap().state == world.state);
}

#[test]
fn a_lone_entry_whose_review_was_overdue_gets_the_next_slot_or_by_a_correction_its_own() {
    let mut world = World::flagged_at_slot(1);
    world.pass_hours(12);
    world.end_slot();
    assert_eq!((world.holders(), world.plan()), (vec![], vec![]));
    world.rule(1, Verdict::Clear).unwrap();
    assert_eq!(world.stage(1), Stage::Confirmed { slot: time(MONDAY) });
    world.redecide(THURSDAY, Some(1)).unwrap();
    world.end_slot();
    assert_eq!(world.holders(), [1]);
}

#[test]
fn one_review_holds_up_one_slot_at_most() {
    let mut world = World::flagged_at_slot(2);
    world.pass_hours(12);
    world.end_slot();
    world.enter(3);
    world.all_win();
    world.pass_hours(12);
    world.all_win();
    world.now = time(MONDAY);
    assert_eq!(world.stage(1), Stage::Confirmed { slot: time(MONDAY) });
    world.end_slot();
    assert_eq!(world.holders(), [3]);
}

#[test]
fn an_entry_that_is_flagged_during_a_round_keeps_that_rounds_score() {
    let mut world = World::at_slot(2);
    world.open();
    world.review(1, Review::Hold("a merge".into()));
    world.close((1..).zip([60.0, 50.0].map(scoring).map(RunResult::Answered)));
    assert_eq!(world.plan(), []);
    world.rule(1, Verdict::Clear).unwrap();
    world.round(&[60.0, 50.0], 1.0);
    world.end_slot();
    assert_eq!(world.holders(), [1]);
}

#[test]
fn in_a_slot_a_parent_is_a_bar_only_if_it_is_a_member() {
    let winner_if_parent_is = |parent: u32| {
        let mut world = World::with_champion();
        world.enter(3);
        world.all_win();
        world.pass_hours(12);
        world.all_win();
        world.now = time(MONDAY);
        let level = Gain { gain: 0.0, se: 1.0 };
        let over_parents = vec![OverParent {
            parent: EntryId(parent),
            gain: level,
            competence: level,
        }];
        let child = Measured {
            over_parents,
            ..scoring(100.0)
        };
        world.run_draw([
            (2, RunResult::Answered(scoring(0.0))),
            (3, RunResult::Answered(child)),
        ]);
        world.pass_hours(12);
        world.end_slot();
        world.holders()
    };
    assert_eq!([1, 2].map(winner_if_parent_is), [[3], [2]]);
}

#[test]
fn a_parent_that_cannot_be_run_flags_its_child_once() {
    let mut world = World::with(2);
    world.read_chain_without(1);
    let parents = vec![EntryId(1)];
    world.review(
        2,
        Review::Copies(CopyFindings {
            parents,
            ..CopyFindings::default()
        }),
    );
    world.all_win();
    let hold = world.entry(2).hold.clone();
    assert!(matches!(hold, Some(Hold::Flagged(why)) if why.contains("UID 1, cannot be run")));
    world.rule(2, Verdict::Clear).unwrap();
    world.pass_hours(12);
    world.all_win();
    assert_eq!(world.entry(2).hold, None);
}

#[test]
fn an_entry_that_is_cleared_during_a_round_without_it_does_not_lose_that_round() {
    let mut world = World::at_slot(3);
    let review = |review| Outcome::Model(model::Outcome::Review(EntryId(3), review));
    world.report(review(Review::Hold("odd".into())));
    world.pass_hours(13);
    assert_eq!(world.open().members, [1, 2].map(EntryId));
    world.report(review(Review::Clear));
    assert_eq!(world.stage(3), Stage::Confirmed { slot: time(MONDAY) });
}
