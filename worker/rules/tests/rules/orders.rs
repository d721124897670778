//! The owner's orders on the generalist track: deadlines, rulings, corrections and pool versions.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reax_rules::approval::Approvals;
use reax_rules::model::{DrawKind, DrawNumber, DrawOutcome, EntryId, Group, Review, Stage};
use reax_rules::owner::{Act, Correction, Matter, Order, OrderError, Status, Subject, Verdict};
use reax_rules::upstream::models_file;
use reax_rules::*;

use crate::validator::read_models;
use crate::world::*;

fn model(id: u32) -> Subject {
    Subject::Model(EntryId(id))
}

impl World {
    pub fn order(&mut self, act: Act) -> Result<(), OrderError> {
        let order = Order {
            act,
            reason: "why".into(),
        };
        order.events(&self.state, self.rulebook.at(self.now), self.now, 0)?;
        self.report(Outcome::Order { order, block: 0 });
        Ok(())
    }

    pub fn rule(&mut self, id: u32, verdict: Verdict) -> Result<(), OrderError> {
        self.order(self.ruling(id, verdict))
    }

    fn ruling(&self, id: u32, verdict: Verdict) -> Act {
        let (matter, since) = self
            .state
            .matter(model(id), self.rulebook.at(self.now))
            .unzip();
        Act::Rule {
            subject: model(id),
            matter,
            since,
            verdict,
        }
    }

    fn withheld(&self) -> usize {
        self.state.withheld(self.rulebook.at(self.now)).len()
    }

    fn void(&mut self, id: u32, result: u32) -> Result<(), OrderError> {
        self.order(Act::Correct(Correction::Void {
            subject: model(id),
            result,
        }))
    }

    pub fn redecide(&mut self, slot: &str, with: Option<u32>) -> Result<(), OrderError> {
        let track = Competition::Generalist;
        let slot = time(slot);
        let with = with.map(model);
        self.order(Act::Correct(Correction::Redecide { track, slot, with }))
    }

    fn awaiting(&self) -> Vec<(Subject, Matter, Status)> {
        let all = self
            .state
            .awaiting(&Approvals::default(), self.rulebook.at(self.now), self.now);
        all.iter()
            .map(|awaiting| (awaiting.subject, awaiting.matter, awaiting.status))
            .collect()
    }

    /// Entry 2 has beaten entry 3 at Monday's slot, on draw 5, and has dethroned entry 1.
    pub fn after_two_slots() -> Self {
        let mut world = Self::with_champion();
        world.enter(3);
        world.all_win();
        world.pass_hours(12);
        world.all_win();
        world.now = time(MONDAY);
        world.round(&[0.0, 60.0, 50.0], 1.0);
        world.end_slot();
        world
    }
}

#[test]
fn six_hours_count_only_from_ten_to_ten_in_berlin() {
    for (since, deadline) in [
        ("2027-01-07T14:30Z", "2027-01-07T20:30Z"),
        ("2027-01-07T15:00Z", "2027-01-07T21:00Z"),
        ("2027-01-07T20:00Z", "2027-01-08T14:00Z"),
        ("2027-01-07T23:30Z", "2027-01-08T15:00Z"),
        ("2027-01-08T03:00Z", "2027-01-08T15:00Z"),
        ("2027-07-01T14:30Z", "2027-07-02T08:30Z"),
        // Over the nights in which the clocks change.
        ("2027-03-27T20:00Z", "2027-03-28T13:00Z"),
        ("2027-10-30T19:00Z", "2027-10-31T14:00Z"),
    ] {
        assert_eq!(
            ReviewRules::default().deadline(time(since)),
            Some(time(deadline)),
            "{since}"
        );
    }
}

#[test]
fn a_flag_comes_before_an_award_and_a_late_clearing_settles_nothing_else() {
    let mut world = World::with_champion();
    assert_eq!(world.awaiting(), [(model(1), Matter::Award, Status::Open)]);
    let stale = world.ruling(1, Verdict::Clear);
    world.report(Outcome::Model(model::Outcome::Review(
        EntryId(1),
        Review::Hold("odd".into()),
    )));
    assert_eq!(world.order(stale), Err(OrderError::CaseChanged));
    world.rule(1, Verdict::Hold).unwrap();
    assert_eq!(world.awaiting(), [(model(1), Matter::Flag, Status::Held)]);
    assert_eq!(
        world.withheld(),
        1,
        "a champion that is held for any matter is not paid"
    );
    world.rule(1, Verdict::Clear).unwrap();
    assert_eq!(world.awaiting(), [(model(1), Matter::Award, Status::Open)]);
    world.rule(1, Verdict::Clear).unwrap();
    assert_eq!(
        world.awaiting(),
        [(model(1), Matter::Award, Status::Unsigned)]
    );
}

#[test]
fn a_hold_on_an_award_outlasts_a_flag_that_overtakes_it_and_a_second_commitment() {
    let mut world = World::with_champion();
    let hold = world.ruling(1, Verdict::Hold);
    world.report(Outcome::Model(model::Outcome::Review(
        EntryId(1),
        Review::Hold("odd".into()),
    )));
    world.order(hold).unwrap();
    world.rule(1, Verdict::Clear).unwrap();
    assert_eq!(world.withheld(), 1);

    let mut again = world.entry(1).clone();
    again.id = EntryId(9);
    world.state.model.entries.insert(again.id, again);
    world.state.model.title.as_mut().unwrap().holders = vec![EntryId(9)];
    assert_eq!(
        (world.withheld(), world.awaiting()),
        (1, vec![(model(9), Matter::Award, Status::Held)])
    );
}

#[test]
fn a_void_confirmation_against_a_beaten_champion_needs_a_new_first_stage() {
    let mut world = World::with(2);
    world.all_win();
    world.pass_hours(12);
    world.run_draw([(1, over_base(9.0, 1.0)), (2, over_base(-30.0, 1.0))]);
    world.now = time(THURSDAY);
    world.end_slot();
    world.void(2, 2).unwrap();
    assert_eq!((world.holders(), world.stage(2)), (vec![1], Stage::Queued));
}

#[test]
fn a_rejected_former_champion_loses_its_place() {
    let mut world = World::after_two_slots();
    world.rule(1, Verdict::Reject).unwrap();
    assert_eq!(world.state.model.former_titles[0].holders, []);
    assert_eq!(world.awaiting(), [(model(2), Matter::Award, Status::Open)]);
}

#[test]
fn a_slot_that_is_decided_again_gives_the_title_back_and_has_all_its_rounds_however_late() {
    let mut world = World::after_two_slots();
    world.enter(4);
    world.all_win();
    world.pass_hours(40);
    assert_eq!(
        world.redecide(THURSDAY, None),
        Err(OrderError::NotLatestSlot)
    );
    assert_eq!(world.void(3, 5), Err(OrderError::SharedRound));
    world.redecide(MONDAY, None).unwrap();
    assert_eq!(
        (
            world.holders(),
            world.state.model.former_titles.len(),
            world.stage(4)
        ),
        (vec![1], 0, Stage::Queued)
    );

    assert_eq!(
        world.round(&[0.0, 50.0, 51.0], 1.0).members,
        [EntryId(2), EntryId(3)]
    );
    world.round(&[0.0, 50.0, 59.0], 1.0);
    world.end_slot();
    assert_eq!(
        (world.holders(), world.stage(1)),
        (vec![3], Stage::FormerChampion)
    );
    assert!(world.is_not_better(2) && world.state.model.crownings.len() == 2);
}

#[test]
fn an_entry_whose_evidence_is_void_leaves_the_slot_that_is_decided_again() {
    let mut world = World::after_two_slots();
    world.void(2, 3).unwrap();
    assert_eq!(world.holders(), [2]);
    world.redecide(MONDAY, None).unwrap();
    assert_eq!(world.stage(2), Stage::Queued);
    world.end_slot();
    assert_eq!(world.holders(), [3]);
}

#[test]
fn a_void_confirmation_is_drawn_again_on_other_items_and_the_first_stage_stands() {
    let mut world = World::with(1);
    world.all_win();
    world.pass_hours(12);
    world.run_draw([(1, over_base(-9.0, 1.0))]);
    world.void(1, 2).unwrap();
    let group = world.run_draw([(1, over_base(2.0, 1.0))]);
    assert_eq!(
        (group.kind, group.disjoint_from),
        (DrawKind::Confirmation, [1, 2].map(DrawNumber).into())
    );
    assert_eq!(
        world.stage(1),
        Stage::Confirmed {
            slot: time(THURSDAY)
        }
    );
}

#[test]
fn draws_of_two_pool_versions_are_never_pooled_even_if_the_files_are_swapped_by_hand() {
    let mut world = World::with(1);
    let mut run_draw = |version: &str| {
        world.open();
        let run_results = [(EntryId(1), over_base(9.0, 1.0))].into();
        world.report(Outcome::Model(model::Outcome::Draw(DrawOutcome {
            run_results,
            pool_version: version.into(),
            ..Default::default()
        })));
        world.pass_hours(12);
        (
            world.stage(1) == Stage::Queued,
            world.entry(1).evidence().count(),
        )
    };
    assert_eq!(
        ["a", "b", "b", "b"].map(&mut run_draw),
        [(false, 1), (true, 0), (false, 1), (false, 2)]
    );
}

#[test]
fn a_slot_keeps_the_version_that_it_began_with() {
    let mut world = World::at_slot(2);
    world
        .order(Act::ActivatePool {
            version: "b".into(),
            starts: time(START),
        })
        .unwrap();
    let version = |kind| {
        world
            .state
            .model
            .pool_for(&world.rulebook.at(world.now).for_models(), kind, world.now)
    };
    assert_eq!(
        [
            DrawKind::SlotRound {
                slot: time(THURSDAY)
            },
            DrawKind::First
        ]
        .map(version),
        [None, Some("b")]
    );
}

#[test]
fn no_series_of_orders_leaves_a_title_that_validators_read_otherwise() {
    for seed in 0..200 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut world = World::after_two_slots();
        for _ in 0..25 {
            let id = rng.random_range(1..=3);
            let slot = world
                .state
                .last_slot(Competition::Generalist)
                .unwrap()
                .to_string();
            // An order that is refused changes nothing.
            let _ = match rng.random_range(0..8) {
                0 | 1 => world.void(id, rng.random_range(1..=world.state.model.draws_opened)),
                2 => world.order(Act::Correct(Correction::Requeue(model(id)))),
                3 | 4 => world.redecide(&slot, rng.random_bool(0.3).then_some(id)),
                5 if rng.random_bool(0.3) => world.rule(id, Verdict::Reject),
                _ => world.rule(
                    id,
                    if rng.random() {
                        Verdict::Hold
                    } else {
                        Verdict::Clear
                    },
                ),
            };
            world.pass_hours(rng.random_range(0..30));
            match world.plan().first() {
                Some(Task::Model(model::Task::EndSlot)) => world.end_slot(),
                Some(Task::Model(model::Task::Draw(Group {
                    kind: DrawKind::SlotRound { .. },
                    ..
                }))) => {
                    world.round(&[(); 3].map(|()| rng.random_range(50.0..55.0)), 1.0);
                }
                Some(Task::Model(model::Task::Draw(_))) => world.all_win(),
                _ => {}
            }
            let state = &world.state;
            let champions = state
                .model
                .entries
                .values()
                .filter(|entry| entry.stage == Stage::Champion)
                .map(|entry| entry.id.0);
            let mut holders = world.holders();
            holders.sort();
            assert_eq!(champions.collect::<Vec<_>>(), holders, "seed {seed}");
            let read = read_models(&serde_json::json!(models_file(
                state,
                world.rulebook.at(world.now)
            )));
            assert_eq!(read.ranks[0].0.len(), holders.len(), "seed {seed}");
        }
    }
}
