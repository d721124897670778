//! The engine track after a clock that was ahead, and after a block number that was too high.

use jiff::SignedDuration;
use reax_rules::audit::LOGIC_VERSION;
use reax_rules::engine::{Review, Stage};
use reax_rules::{Blamed, Outcome, Slip};

use super::arena::*;
use crate::clock::{YEAR, assert_no_time_is_a_year_ahead};

impl Arena {
    fn a_year_ahead(&mut self, work: impl FnOnce(&mut Self)) {
        let not_before = self.now;
        self.now += YEAR;
        self.cycle();
        work(self);
        let from = self.now;
        self.now -= YEAR;
        self.report(&Outcome::Slip(Slip::Clock { from, not_before }));
        assert_no_time_is_a_year_ahead(&self.state);
        assert!(self.public_log.audit(LOGIC_VERSION).unwrap().state == self.state);
    }

    fn pause(&mut self, uid: u8) {
        for image in [10, 20].map(|tens| tens + u32::from(uid)) {
            self.enter_image(uid, image, 1.0);
            self.review(image, Review::Copy("it is a copy".into()));
        }
    }
}

#[test]
fn an_early_crowning_is_undone_until_its_true_slot() {
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    let reigns = arena.engine().reigns.clone();
    arena.enter(2, 2.0);
    arena.pass_hours(1);
    arena.a_year_ahead(|arena| assert_eq!(arena.champion(), Some(2)));
    assert_eq!(arena.engine().reigns, reigns);
    assert_eq!(*arena.stage(2), Stage::Confirmed { slot: time(FRIDAY) });
    arena.until(FRIDAY);
    assert_eq!(arena.champion(), Some(2));
}

#[test]
fn slots_retries_pauses_and_the_daily_batch_come_at_their_true_times() {
    let mut arena = Arena::new(SINGLE);
    arena.pause(3);
    let pause = arena.engine().pauses[&hotkey(3)];
    arena.a_year_ahead(|arena| {
        arena.enter(1, 2.0);
        arena.pass_hours(1);
        arena.pause(4);
        let failures = &mut arena.image(2).screen_failures;
        failures.push_back(Blamed::host("the disk is full"));
        arena.enter(2, 1.01);
    });
    let slot = time(TUESDAY);
    assert_eq!(*arena.stage(1), Stage::Confirmed { slot });
    assert_eq!(arena.engine().pauses[&hotkey(3)], pause);
    let left = arena.engine().pauses[&hotkey(4)]
        .until
        .duration_since(arena.now);
    assert!((167..=168).contains(&left.as_hours()));
    arena.cycle();
    assert!(arena.entry(2).screened.is_some());
    arena.until(TUESDAY);
    assert_eq!(arena.champion(), Some(1));
    let daily = slot - SignedDuration::from_mins(150);
    assert_eq!(arena.engine().last_daily, Some(daily));
}

#[test]
fn validators_get_the_true_blocks_of_a_crowning_and_a_pause() {
    const ERROR: u64 = 80_000_000;
    let mut arena = Arena::new(SINGLE);
    arena.chain.block += ERROR;
    arena.enter(1, 2.0);
    arena.until(TUESDAY);
    arena.pause(3);
    arena.pass_hours(2);
    let crowned = arena.engine().reigns[0].crowned_block - ERROR;
    let paused = arena.engine().pauses[&hotkey(3)].until_block - ERROR;

    let highest = arena.chain.block;
    arena.chain.block -= ERROR;
    for neuron in &mut arena.chain.neurons {
        neuron.commitment_block -= ERROR;
    }
    let chain = arena.chain.clone();
    arena.report(&Outcome::Slip(Slip::Blocks { chain, highest }));
    assert!(arena.engine().reigns[0].crowned_block.abs_diff(crowned) < 10);
    assert!(
        arena.engine().pauses[&hotkey(3)]
            .until_block
            .abs_diff(paused)
            < 10
    );
    assert_eq!(arena.entry(1).commitment.block, 1001);
    let text = format!("{:?}", arena.engine());
    assert!(!text.contains("block: 800"), "{text}");
    assert!(arena.public_log.audit(LOGIC_VERSION).unwrap().state == arena.state);
}

#[test]
fn a_rows_block_that_was_too_low_is_corrected_and_an_edit_is_not_taken_for_that() {
    let mut arena = Arena::new(SINGLE);
    arena.commit(1, 1).commitment_block = 10;
    arena.read_chain();
    arena.chain.block += 100;
    for (row_block, expected) in [(1001, 1001), (1050, 1001)] {
        arena.chain.neurons[0].commitment_block = row_block;
        let chain = arena.chain.clone();
        let highest = chain.block;
        arena.report(&Outcome::Slip(Slip::Blocks { chain, highest }));
        assert_eq!(arena.entry(1).commitment.block, expected);
    }
}
