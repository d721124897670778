//! The bar, the confirmation, the pending challenger, slots and former champions.

use reax_rules::Blamed;
use reax_rules::engine::{Ending, Stage, TitleRules, champion_bar};

use super::arena::*;

#[test]
fn slots_are_on_tuesday_and_friday_from_the_first_at_or_after_the_confirmation() {
    let rules = TitleRules::default();
    let cases = [
        ("2026-10-26T19:00:00Z", "2026-10-27T14:30:00Z"),
        ("2026-10-27T14:30:00Z", "2026-10-27T14:30:00Z"),
        ("2026-10-27T14:30:00.5Z", "2026-10-30T14:30:00Z"),
        ("2026-10-30T14:31:00Z", "2026-11-03T14:30:00Z"),
        ("2026-11-03T14:31:00Z", "2026-11-06T14:30:00Z"),
    ];
    for (confirmed, slot) in cases {
        assert_eq!(rules.slot_from(time(confirmed)), time(slot));
    }
}

#[test]
fn a_challenger_is_confirmed_in_a_second_session_and_crowned_at_its_slot_at_its_lowest_score() {
    let mut arena = Arena::new(SINGLE);
    arena.script(1, &[2.2, 2.0]);
    arena.enter(1, 2.1);
    arena.pass_hours(1);
    assert_eq!(
        arena
            .runs
            .iter()
            .map(|(_, run)| run.session)
            .collect::<Vec<_>>(),
        [1, 2]
    );
    assert_eq!(
        *arena.stage(1),
        Stage::Confirmed {
            slot: time(TUESDAY)
        }
    );
    assert_eq!(arena.entry(1).passed, Some(time("2027-01-04T08:15:00Z")));

    arena.until("2027-01-05T14:29:59Z");
    assert_eq!(arena.champion(), None);
    arena.until(TUESDAY);
    let (reign, _) = arena.engine().champion().unwrap();
    assert_eq!(
        (reign.crowned, reign.crowned_block),
        (time(TUESDAY), arena.chain.block)
    );
    assert_near(Some(reign.score), 2.0);
}

#[test]
fn a_vacant_title_takes_three_percent_over_the_reference_on_either_track() {
    for (engine, score, wins) in [
        (SINGLE, 1.029, false),
        (SINGLE, 1.031, true),
        ("{}", 1.029, false),
        ("{}", 1.031, true),
    ] {
        let mut arena = Arena::new(engine);
        arena.enter(1, score);
        arena.until(TUESDAY);
        assert_eq!(arena.champion().is_some(), wins, "{engine} {score}");
    }
}

#[test]
fn the_margin_is_three_percent_or_three_times_the_noise() {
    for (engine, bar) in [(SINGLE, 2.06), ("{}", 2.153_063)] {
        let mut arena = Arena::with_champion(engine, 2.0);
        let track = arena.rulebook.at(arena.now).engine.live_track().unwrap();
        assert_near(Some(champion_bar(arena.engine(), track)), bar);
        arena.enter(2, bar - 0.001);
        arena.pass_hours(1);
        assert!(arena.obstacle(2).contains("under the bar"));
        assert_eq!(
            (arena.entry(2).measurements.len(), arena.confirmed()),
            (1, None)
        );
        arena.enter(3, bar + 0.001);
        arena.until(FRIDAY);
        assert_eq!(arena.champion(), Some(3));
    }
}

#[test]
fn one_lucky_session_wins_nothing() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    arena.script(2, &[3.0, 2.05]);
    arena.enter(2, 3.0);
    arena.until(FRIDAY);
    assert_eq!(arena.take_runs(), [1, 2, 2]);
    assert_eq!(
        (arena.champion(), arena.stage(2)),
        (Some(1), &Stage::Measured)
    );
}

#[test]
fn the_pending_challenger_is_dropped_once_any_measurement_is_under_the_bar() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    arena.script(2, &[2.5, 2.5, 2.05]);
    arena.enter(2, 2.5);
    arena.pass_hours(1);
    assert_eq!(arena.confirmed(), Some(2));
    arena.until(FRIDAY);
    assert_eq!((arena.champion(), arena.confirmed()), (Some(1), None));
    assert!(
        arena
            .obstacle(2)
            .contains("2.0500 is under the bar of 2.0600")
    );
}

#[test]
fn of_those_within_the_margin_of_the_best_the_earliest_commitment_is_taken() {
    let mut arena = Arena::new(SINGLE);
    for (uid, score) in [(1, 2.0), (2, 2.04), (3, 2.08)] {
        arena.enter(uid, score);
    }
    arena.pass_hours(1);
    assert_eq!(arena.take_runs(), [1, 2, 3, 2]);
    arena.until(TUESDAY);
    assert_eq!(arena.champion(), Some(2));
}

#[test]
fn when_the_earliest_fails_its_confirmation_the_next_has_its_turn() {
    let mut arena = Arena::new(SINGLE);
    arena
        .image(1)
        .script
        .extend([Ok(2.0), Err(Blamed::miner("a gate"))]);
    arena.enter(1, 2.0);
    arena.enter(2, 2.01);
    arena.pass_hours(1);
    assert_eq!(
        *arena.stage(1),
        Stage::Invalid {
            reason: "a gate".into()
        }
    );
    assert_eq!(arena.confirmed(), Some(2));
}

#[test]
fn a_later_entry_displaces_the_pending_one_only_by_the_margin_over_its_pooled_score() {
    // Pooled, these are 2.4.
    let mut arena = Arena::new(SINGLE);
    arena.script(1, &[2.0, 2.88]);
    arena.enter(1, 2.4);
    arena.pass_hours(1);
    arena.enter(2, 2.47);
    arena.pass_hours(1);
    assert_eq!(
        (arena.confirmed(), arena.entry(2).measurements.len()),
        (Some(1), 1)
    );
    arena.enter(3, 2.6);
    arena.pass_hours(1);
    assert_eq!(
        (arena.confirmed(), arena.stage(1)),
        (Some(3), &Stage::Measured)
    );
}

#[test]
fn a_rival_that_fails_its_confirmation_displaces_nobody() {
    let mut arena = Arena::new(SINGLE);
    arena.enter(1, 2.0);
    arena.pass_hours(1);
    arena.script(2, &[2.1, 2.0]);
    arena.enter(2, 2.0);
    arena.until(TUESDAY);
    assert_eq!(
        (arena.champion(), arena.entry(2).measurements.len()),
        (Some(1), 2)
    );
}

#[test]
fn a_tie_goes_to_the_earlier_commitment_even_if_its_review_comes_later() {
    let mut arena = Arena::new(SINGLE);
    arena.image(1).speed = 2.0;
    arena.commit(1, 1);
    arena.enter(2, 2.05);
    arena.pass_hours(1);
    assert_eq!(arena.confirmed(), Some(2));
    arena.review(1, reax_rules::engine::Review::Pass);
    arena.until(TUESDAY);
    assert_eq!(arena.champion(), Some(1));
}

#[test]
fn a_missed_slot_is_completed_later_and_the_reign_starts_then() {
    let mut arena = Arena::new(SINGLE);
    arena.enter(1, 2.0);
    arena.pass_hours(1);
    arena.now = time("2027-01-06T09:00:00Z");
    assert_eq!(arena.step().unwrap().gpu_s(), None);
    let (reign, _) = arena.engine().champion().unwrap();
    assert_eq!((reign.slot, reign.crowned), (time(TUESDAY), arena.now));
}

#[test]
fn a_rival_whose_confirmation_ends_after_the_slot_does_not_take_that_slot() {
    let mut arena = Arena::new(SINGLE);
    arena.enter(1, 2.0);
    arena.until("2027-01-05T14:05:00Z");
    arena.enter(2, 3.0);
    arena.skip_to_check();
    arena.step_runs(3);
    // As the worker does, plan at the cycle's start, although the last run has ended after the slot.
    let ended = time("2027-01-05T14:40:00Z");
    arena.state.engine.session.as_mut().unwrap().last_run = ended;
    arena.cycle();
    assert_eq!(arena.confirmed(), Some(1));
    arena.now = ended;
    arena.cycle();
    assert_eq!(arena.champion(), Some(1));
    assert_eq!(*arena.stage(2), Stage::Confirmed { slot: time(FRIDAY) });
}

#[test]
fn former_champions_keep_their_order_and_qualify_only_while_committed() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    arena.enter(2, 2.5);
    arena.until(FRIDAY);
    arena.enter(3, 3.0);
    arena.until("2027-01-12T14:30:00Z");
    let places = |arena: &Arena| -> Vec<_> {
        let former = arena.engine().former_champions();
        former
            .map(|(reign, entry)| {
                (
                    entry.commitment.uid,
                    arena.engine().qualifies_for_place(reign),
                )
            })
            .collect()
    };
    assert_eq!(places(&arena), [(2, true), (1, true)]);
    assert_eq!(arena.engine().reigns[0].dethroned(), Some(time(FRIDAY)));
    arena.withdraw(2);
    arena.cycle();
    assert_eq!(places(&arena), [(2, false), (1, true)]);
    arena.commit(2, 2);
    arena.cycle();
    assert_eq!(places(&arena), [(2, true), (1, true)]);
}

#[test]
fn only_two_sessions_in_a_row_that_are_not_valid_vacate_the_title() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    let invalid = || Err(Blamed::miner("a gate"));
    arena.image(1).script.extend([
        invalid(),
        Ok(2.0),
        Ok(1.01),
        Err(Blamed::host("the disk is full")),
        invalid(),
    ]);
    for uid in 2..=4 {
        arena.enter(uid, 1.0);
        arena.pass_hours(1);
        assert_eq!(arena.champion(), Some(1));
        assert_near(arena.entry(1).held_score(), 2.0);
    }
    arena.enter(5, 1.0);
    arena.pass_hours(1);
    assert_eq!(arena.engine().reigns[0].end.unwrap().how, Ending::Vacated);
    assert_eq!(
        (arena.champion(), arena.engine().former_champions().count()),
        (None, 0)
    );
    assert!(matches!(arena.stage(1), Stage::Invalid { reason } if reason.contains("a gate")));
}

#[test]
fn a_changed_commitment_vacates_the_title_and_a_runner_up_needs_a_fresh_session_for_it() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    arena.enter(2, 2.5);
    arena.until(FRIDAY);
    arena.pass_hours(1);
    arena.take_runs();
    arena.commit(2, 20);
    arena.cycle();
    assert_eq!(
        (arena.champion(), arena.stage(2)),
        (None, &Stage::Withdrawn)
    );
    arena.pass_hours(1);
    assert_eq!((arena.take_runs(), arena.confirmed()), (vec![1], Some(1)));

    arena.until("2027-01-12T14:30:00Z");
    let [first, vacated, _] = &arena.engine().reigns[..] else {
        panic!()
    };
    assert_eq!(arena.champion(), Some(1));
    assert!(
        ![first, vacated]
            .iter()
            .any(|reign| arena.engine().qualifies_for_place(reign))
    );
}

#[test]
fn a_slot_is_decided_under_the_rules_before_a_version_that_starts_with_it() {
    let mut stricter = version(FRIDAY, SINGLE);
    let mut track = stricter.engine.live_track().unwrap().clone();
    track.models[0].params.margin = 0.5;
    stricter.engine.tracks.push(track);
    let mut arena = Arena::under(vec![version("2020-01-01T00:00:00Z", SINGLE), stricter]);
    arena.enter(1, 2.0);
    arena.until(TUESDAY);
    arena.enter(2, 2.1);
    arena.until(FRIDAY);
    assert_eq!(arena.champion(), Some(2));
    arena.enter(3, 3.0);
    arena.pass_hours(1);
    assert!(arena.obstacle(3).contains("under the bar of 3.1500"));
}

#[test]
fn a_version_with_another_reference_drops_all_results_and_the_title_at_its_start() {
    let mut changed = version("2027-01-07T00:00:00Z", SINGLE);
    let mut track = changed.engine.live_track().unwrap().clone();
    track.models[0].reference.digest = digest(99);
    changed.engine.tracks.push(track);
    let mut arena = Arena::under(vec![version("2020-01-01T00:00:00Z", SINGLE), changed]);
    arena.enter(1, 2.0);
    arena.until("2027-01-06T23:59:59Z");
    assert_eq!(arena.champion(), Some(1));

    arena.confirm_rulebook();
    arena.image(1).speed = 3.0;
    arena.until("2027-01-07T00:00:00Z");
    assert!(arena.engine().reigns.is_empty() && arena.entry(1).is_reviewed);
    arena.until(FRIDAY);
    assert_near(arena.engine().champion().unwrap().1.held_score(), 3.0);
}
