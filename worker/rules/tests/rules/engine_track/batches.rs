//! When batches start, and who is measured in them.

use reax_rules::engine::Review;
use reax_rules::{next_due, plan};

use super::arena::*;

#[test]
fn nothing_is_due_before_the_first_engine_commitment() {
    let mut arena = Arena::new("{}");
    arena.read_chain();
    assert_eq!(plan(&arena.state, &arena.rulebook, arena.now), []);
    assert_eq!(next_due(&arena.state, &arena.rulebook, arena.now), None);
}

#[test]
fn an_entry_is_measured_at_the_first_check_after_its_review() {
    let mut arena = Arena::new(SINGLE);
    arena.image(1).speed = 1.0;
    arena.commit(1, 1);
    arena.until("2027-01-05T09:20:00Z");
    assert!(arena.entry(1).screened.is_some() && arena.entry(1).awaits_measurement());
    arena.review(1, Review::Pass);
    arena.until("2027-01-05T09:29:59Z");
    assert_eq!(arena.take_runs(), [0; 0]);
    let check = time("2027-01-05T09:30:00Z");
    assert_eq!(
        next_due(&arena.state, &arena.rulebook, arena.now),
        Some(check)
    );
    arena.pass_hours(1);
    assert_eq!(arena.entry(1).measurements[0].at, check);
}

#[test]
fn the_review_can_be_turned_off() {
    let mut arena = Arena::new(r#"{"title": {"track": "s1-fast", "requires_review": false}}"#);
    arena.image(1).speed = 2.0;
    arena.commit(1, 1);
    arena.pass_hours(1);
    assert_eq!(arena.confirmed(), Some(1));
}

#[test]
fn the_daily_batch_leaves_a_receipt_even_with_nothing_to_measure() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    let before = arena.engine().receipts.len();
    arena.until("2027-01-07T13:00:00Z");
    let receipts = &arena.engine().receipts[before..];
    let times: Vec<_> = receipts.iter().map(|batch| batch.opened).collect();
    assert_eq!(
        times,
        [time("2027-01-06T12:00:00Z"), time("2027-01-07T12:00:00Z")]
    );
    assert!(
        receipts
            .iter()
            .all(|batch| batch.is_daily && batch.measured.is_empty())
    );
    assert_eq!(arena.take_runs(), [0; 0]);
}

#[test]
fn the_champion_and_the_pending_challenger_are_measured_again_in_later_batches() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    arena.enter(2, 2.5);
    arena.pass_hours(1);
    assert_eq!(arena.take_runs(), [1, 2, 2]);
    arena.enter(3, 1.5);
    arena.pass_hours(1);
    assert_eq!(arena.take_runs(), [1, 2, 3]);
    arena.until("2027-01-06T12:00:00Z");
    assert_eq!(arena.take_runs(), [1, 2]);
}

#[test]
fn a_long_queue_is_measured_oldest_first_and_delays_no_confirmation() {
    let mut arena = Arena::new(SINGLE);
    for uid in (1..=6).rev() {
        arena.enter(uid, if uid == 5 { 2.0 } else { 1.0 });
    }
    arena.pass_hours(1);
    assert_eq!(arena.take_runs(), [6, 5, 4, 3, 5, 5, 2, 1]);
}

#[test]
fn settings_that_would_crown_without_a_confirmation_or_name_no_track_are_refused() {
    for (engine, error) in [
        (
            r#"{"title": {"sessions": 1}}"#,
            "engine.title.sessions must be at least 2",
        ),
        (
            r#"{"title": {"check_s": 0}}"#,
            "engine.title.check_s must be at least 1",
        ),
        (
            r#"{"title": {"slot_days": []}}"#,
            "engine.title.slot_days is empty",
        ),
        (
            r#"{"title": {"track": "dm"}}"#,
            "engine.title.track: there is no track \"dm\"",
        ),
    ] {
        let refusal = reax_rules::Rulebook::try_from(vec![version(START, engine)]).unwrap_err();
        assert!(refusal.to_string().contains(error), "{refusal}");
    }
}
