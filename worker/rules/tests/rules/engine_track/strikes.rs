//! What the review's findings cost.

use jiff::SignedDuration;
use reax_rules::engine::{Ending, Review, Stage};

use super::arena::*;

fn copy() -> Review {
    Review::Copy("undeclared kernels".into())
}

#[test]
fn the_first_copy_is_not_evaluated_and_the_second_pauses_the_hotkey_for_seven_days() {
    let mut arena = Arena::new(SINGLE);
    arena.enter_image(1, 10, 9.0);
    arena.review(10, copy());
    arena.review(10, copy());
    assert!(arena.entry(10).is_struck() && arena.engine().pauses.is_empty());

    arena.enter_image(1, 11, 9.0);
    arena.review(11, copy());
    let pause = arena.engine().pauses[&hotkey(1)];
    assert_eq!(pause.until, arena.now + SignedDuration::from_hours(7 * 24));
    assert_eq!(pause.until_block, arena.chain.block + 50_400);
    arena.enter_image(1, 12, 2.0);
    arena.pass_hours(7 * 24 - 1);
    assert_eq!(arena.take_runs(), [0; 0]);
    arena.pass_hours(2);
    arena.review(12, Review::Pass);
    arena.pass_hours(1);
    assert_eq!(arena.confirmed(), Some(12));
}

#[test]
fn one_image_is_one_strike_however_often_it_was_committed() {
    let mut arena = Arena::new(SINGLE);
    arena.enter(1, 2.0);
    let first = arena.entry(1).id;
    arena.withdraw(1);
    arena.cycle();
    arena.enter(1, 2.0);
    arena.review(1, copy());
    let again = reax_rules::engine::Outcome::Review {
        entry: first,
        review: copy(),
        block: 0,
    };
    assert_eq!(arena.report(&reax_rules::Outcome::Engine(again)), 1);
    assert_eq!(
        (
            arena.engine().strikes(&hotkey(1)).len(),
            arena.engine().pauses.len()
        ),
        (1, 0)
    );
}

#[test]
fn a_copy_finding_takes_the_title_or_the_place() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    arena.enter(2, 2.5);
    arena.until(FRIDAY);
    for image in 1..=2 {
        arena.review(image, copy());
    }
    arena.until("2027-01-12T14:30:00Z");
    let [former, vacated] = &arena.engine().reigns[..] else {
        panic!()
    };
    assert_eq!(
        (arena.champion(), vacated.end.unwrap().how),
        (None, Ending::Vacated)
    );
    assert!(!arena.engine().qualifies_for_place(former));
}

#[test]
fn a_pause_spares_an_honest_title_but_not_a_challenger() {
    for is_crowned in [true, false] {
        let mut arena = Arena::new(SINGLE);
        for image in 10..=12 {
            arena.enter_image(1, image, 2.0);
        }
        arena.until(if is_crowned {
            TUESDAY
        } else {
            "2027-01-05T14:00:00Z"
        });
        for image in 10..=11 {
            arena.review(image, copy());
        }
        arena.until(FRIDAY);
        assert_eq!(arena.champion(), is_crowned.then_some(12));
    }
}

#[test]
fn a_rejection_ends_an_entry_without_a_strike() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    arena.review(1, Review::Reject("hidden weights".into()));
    assert_eq!(
        *arena.stage(1),
        Stage::Rejected {
            reason: "hidden weights".into()
        }
    );
    assert!(arena.champion().is_none() && arena.engine().strikes(&hotkey(1)).is_empty());
}
