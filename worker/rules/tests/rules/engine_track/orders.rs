//! The owner's corrections on the engine track.

use reax_rules::Blamed;
use reax_rules::engine::{Review, Stage};
use reax_rules::owner::{Act, Correction, Order, OrderError, Subject};
use reax_rules::{Competition, Outcome};

use super::arena::*;

impl Arena {
    pub fn subject(&self, image: u32) -> Subject {
        Subject::Engine(self.entry(image).id)
    }

    pub fn order(&mut self, act: Act) -> Result<(), OrderError> {
        let order = Order {
            act,
            reason: "why".into(),
        };
        order.events(&self.state, self.rulebook.at(self.now), self.now, 0)?;
        self.report(&Outcome::Order {
            order,
            block: self.chain.block,
        });
        Ok(())
    }

    fn correct(&mut self, correction: Correction) {
        self.order(Act::Correct(correction)).unwrap();
    }

    pub fn void_latest(&mut self, image: u32) {
        let result = self.entry(image).measurements.last().unwrap().session;
        self.correct(Correction::Void {
            subject: self.subject(image),
            result,
        });
    }

    fn redecide(&mut self, slot: &str, with: Option<u32>) {
        let with = with.map(|image| self.subject(image));
        self.correct(Correction::Redecide {
            track: Competition::Engine,
            slot: time(slot),
            with,
        });
    }
}

#[test]
fn a_wrongly_invalid_entry_is_measured_again_and_can_join_the_slot_that_it_missed() {
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    arena
        .image(3)
        .script
        .push_back(Err(Blamed::miner("a gate")));
    arena.enter(2, 1.4);
    arena.enter(3, 2.0);
    arena.until(FRIDAY);
    arena.pass_hours(1);
    assert_eq!(arena.champion(), Some(2));
    arena.void_latest(3);
    arena.pass_hours(2);
    arena.redecide(FRIDAY, Some(3));
    assert_eq!(arena.champion(), Some(1));
    arena.cycle();
    let former: Vec<_> = arena
        .engine()
        .former_champions()
        .map(|former| former.1.id)
        .collect();
    assert_eq!(
        (arena.champion(), former),
        (Some(3), vec![arena.entry(1).id])
    );
}

#[test]
fn a_crowning_that_rests_on_a_void_session_is_undone_and_must_be_earned_again() {
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    arena.enter(2, 1.4);
    arena.until(FRIDAY);
    arena.pass_hours(1);
    arena.redecide(FRIDAY, None);
    arena.cycle();
    assert_eq!(
        arena.champion(),
        Some(2),
        "with nothing void, the slot ends as before"
    );
    while arena.entry(2).measurements.len() > 1 {
        arena.void_latest(2);
    }
    arena.redecide(FRIDAY, None);
    arena.pass_hours(2);
    assert_eq!((arena.champion(), arena.confirmed()), (Some(1), Some(2)));
    arena.redecide(FRIDAY, Some(2));
    assert_eq!(
        arena.champion(),
        Some(1),
        "the slot before it is not undone too"
    );
    arena.cycle();
    assert_eq!(
        (arena.champion(), arena.engine().former_champions().count()),
        (Some(2), 1)
    );
}

#[test]
fn a_lifted_strike_ends_the_pause_that_it_brought() {
    let mut arena = Arena::new(SINGLE);
    for image in [1, 2] {
        arena.enter_image(1, image, 1.5);
        arena.review(image, Review::Copy("copied".into()));
    }
    assert!(arena.engine().paused_until(&hotkey(1), arena.now).is_some());
    arena.correct(Correction::LiftStrike(arena.subject(2)));
    arena.pass_hours(2);
    assert_eq!(
        (arena.confirmed(), arena.engine().strikes(&hotkey(1)).len()),
        (Some(2), 1)
    );
    arena.correct(Correction::Requeue(arena.subject(2)));
    assert_eq!(
        (arena.stage(2), arena.entry(2).measurements.len()),
        (&Stage::Queued, 0)
    );
}
