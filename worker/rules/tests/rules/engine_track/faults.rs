//! What a failure costs, by whose fault it was.

use reax_rules::Blamed;
use reax_rules::engine::{Review, Stage};

use super::arena::*;

fn unknown() -> Blamed {
    Blamed::unknown("it cannot be pulled")
}

#[test]
fn a_host_fault_costs_nothing_and_the_session_goes_on_from_that_model() {
    let mut arena = Arena::new("{}");
    arena.image(1).script.extend([
        Ok(2.0),
        Err(Blamed::host("the disk is full")),
        Err(Blamed::host("the disk is full")),
    ]);
    arena.enter(1, 2.0);
    arena.pass_hours(1);
    let models: Vec<_> = arena
        .runs
        .iter()
        .map(|(_, run)| run.model.as_str())
        .collect();
    assert_eq!(
        models[..5],
        ["blink", "vision", "vision", "vision", "reax1"]
    );
    assert_eq!(
        (arena.confirmed(), arena.entry(1).measurements[0].session),
        (Some(1), 1)
    );
}

#[test]
fn no_number_of_host_faults_costs_a_try_or_a_tie_or_blocks_the_queue() {
    let mut arena = Arena::new(SINGLE);
    arena
        .image(1)
        .screen_failures
        .extend(vec![Blamed::host("the disk is full"); 5]);
    arena
        .image(1)
        .script
        .extend(vec![Err(Blamed::host("the disk is full")); 20]);
    arena.enter(1, 2.0);
    arena.pass_hours(4);
    arena.review(1, Review::Pass);
    arena.enter(2, 2.02);
    arena.pass_hours(2);
    assert_eq!(arena.confirmed(), Some(2));
    arena.until(TUESDAY);
    assert!(arena.entry(1).failures.is_empty());
    assert_eq!(arena.champion(), Some(1));
}

#[test]
fn figures_that_are_not_numbers_are_a_host_fault() {
    let mut arena = Arena::new(SINGLE);
    arena.script(1, &[f64::NAN, f64::INFINITY]);
    arena.enter(1, 2.0);
    arena.pass_hours(1);
    assert_near(arena.entry(1).best_score(), 2.0);
    assert!(arena.entry(1).failures.is_empty());
}

#[test]
fn after_an_unknown_failure_the_entry_queues_last() {
    let mut arena = Arena::new(r#"{"title": {"track": "s1-fast", "batch_entries": 1}}"#);
    arena.image(1).script.push_back(Err(unknown()));
    for uid in 1..=3 {
        arena.enter(uid, 1.0);
    }
    arena.until("2027-01-04T08:20:00Z");
    arena.enter(4, 1.0);
    arena.pass_hours(2);
    assert_eq!(arena.take_runs(), [1, 2, 3, 1, 4]);
}

#[test]
fn after_three_unknown_failures_the_entry_waits_for_review_and_uses_no_gpu() {
    let mut arena = Arena::new(SINGLE);
    arena.image(1).screen_failures.push_back(unknown());
    arena
        .image(1)
        .script
        .extend([Err(unknown()), Err(unknown())]);
    arena.enter(1, 2.0);
    arena.pass_hours(1);
    arena.review(1, Review::Pass);
    arena.until(TUESDAY);
    assert_eq!(arena.take_runs(), [1, 1]);
    assert!(arena.entry(1).is_held && arena.entry(1).measurements.is_empty());

    arena.review(1, Review::Retry);
    arena.until(FRIDAY);
    assert_eq!(arena.champion(), Some(1));
}

#[test]
fn a_champion_that_cannot_be_measured_keeps_its_title_and_holds_nobody_up() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    arena.image(1).script.extend(vec![Err(unknown()); 9]);
    for uid in 2..=5 {
        arena.enter(uid, if uid == 5 { 2.1 } else { 1.0 });
        arena.pass_hours(1);
    }
    assert_eq!(arena.take_runs(), [1, 2, 1, 3, 1, 4, 5, 5]);
    assert_eq!((arena.champion(), arena.confirmed()), (Some(1), Some(5)));
}

#[test]
fn a_pending_challenger_that_hides_its_image_loses_its_place_with_its_last_try() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    arena.enter(2, 2.5);
    arena.pass_hours(1);
    arena.image(2).script.extend(vec![Err(unknown()); 3]);
    arena.until(FRIDAY);
    assert_eq!(
        (arena.champion(), arena.stage(2)),
        (Some(1), &Stage::Measured)
    );
    assert!(arena.obstacle(2).contains("awaits review"));
}

#[test]
fn a_title_stands_through_host_faults_in_its_own_runs_and_a_challengers() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    for image in [1, 2] {
        arena
            .image(image)
            .script
            .extend(vec![Err(Blamed::host("the disk is full")); 5]);
    }
    arena.enter(2, 1.5);
    arena.until(FRIDAY);
    assert!(arena.image(2).script.is_empty(), "the faults happened");
    assert_eq!(arena.champion(), Some(1));
    assert!(arena.entry(1).failures.is_empty() && arena.entry(2).failures.is_empty());
}

#[test]
fn a_host_faults_words_reach_no_event_and_no_record() {
    let mut arena = Arena::new(SINGLE);
    let fault = Blamed::host("/srv/private is full");
    arena.image(1).screen_failures.push_back(fault.clone());
    arena.image(1).script.push_back(Err(fault));
    arena.enter(1, 2.0);
    arena.pass_hours(1);
    arena.review(1, Review::Pass);
    arena.pass_hours(1);
    let log = serde_json::to_string(&arena.public_log.records).unwrap();
    assert_eq!(log.matches(r#"{"Err":"host"}"#).count(), 2);
    assert!(!log.contains("/srv/private"));
}

#[test]
fn a_blamed_failure_keeps_its_released_form_in_the_log() {
    for (blamed, json) in [
        (Blamed::miner("why"), r#"{"invalid":"why"}"#),
        (Blamed::not_owner("why"), r#"{"not_owner":"why"}"#),
        (Blamed::unknown("why"), r#"{"unknown":"why"}"#),
        (Blamed::host(""), r#""host""#),
    ] {
        assert_eq!(serde_json::to_string(&blamed).unwrap(), json);
        assert_eq!(serde_json::from_str::<Blamed>(json).unwrap(), blamed);
    }
}
