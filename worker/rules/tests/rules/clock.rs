//! The model track after a clock that was ahead, and after a block number that was too high.

use jiff::{SignedDuration, Timestamp};
use reax_rules::audit::{AuditError, LOGIC_VERSION};
use reax_rules::model::{AdmissionOutcome, DrawKind, EntryId, Stage};
use reax_rules::owner::{Act, Order};
use reax_rules::*;

use crate::world::*;

pub const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);

/// The tests run in 2027. This finds any field that a repair has missed, also one that is added later.
#[track_caller]
pub fn assert_no_time_is_a_year_ahead(state: &State) {
    let text = format!("{:?}{:?}", state.model, state.engine);
    if let Some(place) = text.find("2028-") {
        panic!("{}", &text[place.saturating_sub(200)..place + 10]);
    }
}

impl World {
    /// `work` is done under a clock that is a year ahead, which is corrected a minute later.
    fn a_year_ahead(&mut self, work: impl FnOnce(&mut Self)) {
        let not_before = self.now;
        self.now += YEAR;
        work(self);
        let from = self.now + SignedDuration::from_mins(1);
        self.now = from - YEAR;
        self.report(Outcome::Slip(Slip::Clock { from, not_before }));
        assert_no_time_is_a_year_ahead(&self.state);
        self.assert_slips_audited();
    }

    #[track_caller]
    fn assert_slips_audited(&self) {
        let auditor = self.public_log.audit(LOGIC_VERSION).unwrap();
        assert!(auditor.counts.slips > 0 && auditor.state == self.state);
    }

    fn next_draw_kind(&self) -> Option<DrawKind> {
        match self.plan().first()? {
            Task::Model(model::Task::Draw(group)) => Some(group.kind),
            _ => None,
        }
    }
}

#[test]
fn first_draws_and_confirmations_go_on_at_their_true_times() {
    let mut world = World::under(Rules::default(), 0);
    world.a_year_ahead(|world| {
        world.enter(1);
        world.all_win();
    });
    let due = time(START) + SignedDuration::from_hours(12);
    assert_eq!(world.stage(1), Stage::PendingConfirm { due });
    world.enter(2);
    assert_eq!(world.next_draw_kind(), None);
    world.pass_hours(1);
    assert_eq!(world.next_draw_kind(), Some(DrawKind::First));
}

#[test]
fn an_early_confirmation_counts_but_gains_no_earlier_slot() {
    for (start, slot) in [(START, THURSDAY), ("2027-01-07T08:00:00Z", MONDAY)] {
        let mut world = World::with(1);
        world.now = time(start);
        world.all_win();
        world.a_year_ahead(World::all_win);
        assert_eq!(world.stage(1), Stage::Confirmed { slot: time(slot) });
    }
}

#[test]
fn an_early_crowning_is_undone_and_its_rivals_keep_their_evidence() {
    let mut world = World::with_champion();
    world.all_win();
    world.pass_hours(12);
    world.all_win();
    world.enter(3);
    world.all_win();
    let first_draw = world.entry(3).first_draw().cloned();
    world.a_year_ahead(|world| {
        world.all_win();
        world.end_slot();
        world.enter(4);
        let losing = over_both((-5.0, 1.0), (9.0, 1.0));
        let holder = model::RunResult::Answered(scoring(55.0));
        world.run_draw([(2, holder), (3, losing.clone()), (4, losing)]);
        assert!(world.holders() == [2] && world.is_not_better(3) && world.is_not_better(4));
    });
    let slot = time(MONDAY);
    assert_eq!(world.holders(), [1]);
    assert_eq!(world.entry(3).first_draw(), first_draw.as_ref());
    assert_eq!(
        [2, 3, 4].map(|id| world.stage(id)),
        [
            Stage::Confirmed { slot },
            Stage::Confirmed { slot },
            Stage::Queued
        ]
    );

    world.chain.retain(|commitment| commitment.uid != 4);
    world.now = slot;
    world.read_chain();
    world.round(&[0.0, 50.0, 50.1], 1.0);
    world.round(&[0.0, 50.0, 70.0], 1.0);
    world.end_slot();
    assert_eq!(world.holders(), [3]);
}

#[test]
fn a_crowning_stands_if_a_true_slot_has_passed_since() {
    let mut world = World::with(1);
    world.a_year_ahead(|world| {
        world.all_win();
        world.pass_hours(12);
        world.all_win();
        world.pass_hours(4 * 24);
        world.end_slot();
        world.pass_hours(4 * 24);
        world.enter(2);
    });
    assert_eq!(world.holders(), [1]);
}

#[test]
fn a_round_of_a_slot_that_is_still_to_come_does_not_count() {
    let open: fn(&mut World) = |world| drop(world.open());
    let play: fn(&mut World) = |world| drop(world.round(&[50.0, 70.0], 1.0));
    for round in [open, play] {
        let mut world = World::at_slot(2);
        world.pass_hours(-24);
        world.a_year_ahead(round);
        assert_eq!(world.plan(), []);
        world.now = time(THURSDAY);
        world.round(&[70.0, 50.0], 1.0);
        world.end_slot();
        assert_eq!(world.holders(), [1]);
    }
}

#[test]
fn a_repo_gets_the_rest_of_its_day_and_a_pool_its_true_start() {
    let mut world = World::with(0);
    world.chain.push(commitment(1));
    world.read_chain();
    world.a_year_ahead(|world| {
        let unreachable = AdmissionOutcome::RepoUnreachable;
        world.report(Outcome::Model(model::Outcome::Admission(
            EntryId(1),
            unreachable,
        )));
        assert!(matches!(world.stage(1), Stage::Rejected { .. }));
        let act = Act::ActivatePool {
            version: "next".into(),
            starts: world.now,
        };
        let reason = "fresh items".into();
        let order = Order { act, reason };
        world.report(Outcome::Order { order, block: 0 });
    });
    assert_eq!(world.plan(), [Task::Model(model::Task::Admit(EntryId(1)))]);
    let rules = world.rulebook.at(world.now).for_models();
    assert_eq!(world.state.model.pool_at(&rules, world.now), Some("next"));
    assert!(world.state.review_queue.orders[0].0 <= world.now);
}

#[test]
fn the_audit_refuses_to_set_back_a_clock_that_was_never_ahead() {
    let mut world = World::with(1);
    world.report(Outcome::Slip(Slip::Clock {
        from: world.now + YEAR,
        not_before: Timestamp::MIN,
    }));
    let defect = world.public_log.audit(LOGIC_VERSION).err();
    assert_eq!(defect, Some(AuditError::ClockNotAhead));
}

#[test]
fn a_commitment_gets_its_true_date_once_its_row_or_the_snapshot_is_right() {
    for highest in [90_000_000, i64::MAX as u64] {
        let mut world = World::with(0);
        world.pass_hours(1);
        world.chain = vec![commitment(1), commitment(2)];
        let mut mistyped = world.metagraph();
        mistyped.block = highest;
        mistyped.neurons[1].commitment_block = 200;
        world.report(Outcome::Snapshot(mistyped));

        let chain = world.metagraph();
        world.report(Outcome::Slip(Slip::Blocks { chain, highest }));
        for id in [1, 2] {
            let entry = world.entry(id);
            let made = time(START) + SignedDuration::from_secs(12 * i64::from(id));
            assert_eq!((entry.commitment.block, entry.made), (id.into(), made));
        }
        world.assert_slips_audited();
    }
}

#[test]
fn a_rows_block_that_was_too_low_is_corrected_and_an_edit_is_not_taken_for_that() {
    let mut world = World::with(0);
    world.pass_hours(1);
    world.enter_as(commitment(1));
    world.pass_hours(1);
    for row_block in [200, 400] {
        world.chain[0].block = row_block;
        let chain = world.metagraph();
        let highest = chain.block;
        world.report(Outcome::Slip(Slip::Blocks { chain, highest }));
        world.read_chain();
        let entry = world.entry(1);
        let made = time(START) + SignedDuration::from_secs(12 * 200);
        assert_eq!((entry.commitment.block, entry.made), (200, made));
    }
    world.assert_slips_audited();
}
