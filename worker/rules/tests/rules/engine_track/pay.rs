//! The engine track's places, their decay, and its keep-alives.

use jiff::SignedDuration;
use reax_rules::engine::Review;
use reax_rules::shares::{Payroll, Reason, Shares};

use super::arena::*;
use crate::pay::{amount, award, percent, signed, typical};

const NEXT_TUESDAY: &str = "2027-01-12T14:30:00Z";

impl Arena {
    /// Some hours from now, with the images of these UIDs approved.
    fn pay(&self, hours: i64, approved: &[u8], typical_weight: f64) -> Shares {
        let award = |&uid: &u8| {
            award(
                "s1-fast",
                &hotkey(uid),
                format!("sha256:{}", digest(uid.into()).as_str()),
            )
        };
        let now = self.now + SignedDuration::from_hours(hours);
        Payroll {
            state: &self.state,
            chain: &self.chain,
            approvals: &signed(approved.iter().map(award)),
            inference: &typical(typical_weight),
            rules: self.rulebook.at(now),
            now,
        }
        .shares()
    }

    /// UIDs 1, 2 and 3 in per cent of the track's full share, with no keep-alives.
    fn places(&self, hours: i64, approved: &[u8]) -> [f64; 3] {
        percent(&self.pay(hours, approved, 0.0), 0.2, [1, 2, 3])
    }
}

/// UID 1 was crowned a week ago, UID 2 four days ago, and UID 3 just now.
fn three_reigns() -> Arena {
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    for (uid, speed, slot) in [(2, 1.4, FRIDAY), (3, 1.6, NEXT_TUESDAY)] {
        arena.enter(uid, speed);
        arena.until(slot);
    }
    arena
}

fn reasons(shares: &Shares) -> Vec<(u16, Reason)> {
    shares
        .paid
        .iter()
        .map(|share| (share.uid, share.reason))
        .collect()
}

#[test]
fn the_share_halves_linearly_over_14_days_and_stays_there() {
    let arena = Arena::with_champion(SINGLE, 1.2);
    let parts = [0, 7, 14, 60].map(|days| arena.places(days * 24, &[1])[0]);
    assert_eq!(parts, [75.0, 56.25, 37.5, 37.5]);
}

#[test]
fn former_champions_get_17_and_8_for_seven_days_after_losing_the_title() {
    let arena = three_reigns();
    assert_eq!(arena.places(0, &[1, 2, 3]), [8.0, 17.0, 75.0]);
    assert_eq!(arena.places(4 * 24, &[1, 2, 3]), [0.0, 14.57, 64.29]);
    assert_eq!(arena.places(7 * 24, &[1, 2, 3]), [0.0, 0.0, 56.25]);
    assert!(arena.places(71, &[1, 2, 3])[0] > 0.0 && arena.places(72, &[1, 2, 3])[0] == 0.0);
}

#[test]
fn nobody_moves_up_into_an_unapproved_or_withdrawn_place() {
    let mut arena = three_reigns();
    assert_eq!(arena.places(0, &[1, 3]), [8.0, 0.0, 75.0]);
    arena.withdraw(2);
    assert_eq!(arena.places(0, &[1, 2, 3]), [8.0, 0.0, 75.0]);
}

#[test]
fn the_latest_approved_champion_keeps_the_share_on_its_own_decay_in_place_of_its_own() {
    let arena = three_reigns();
    // 75 % times 1 − 4/28, and times 1 − 7/28.
    assert_eq!(arena.places(0, &[1, 2]), [8.0, 64.29, 0.0]);
    assert_eq!(arena.places(0, &[1]), [56.25, 0.0, 0.0]);
    assert_eq!(reasons(&arena.pay(0, &[1], 0.0)), [(1, Reason::KeepShare)]);
}

#[test]
fn beside_a_vacated_title_former_champions_get_only_a_keep_alive() {
    let mut arena = three_reigns();
    arena.review(3, Review::Copy("it is UID 2's".into()));
    let shares = arena.pay(0, &[1, 2, 3], 0.002);
    assert_eq!(
        [1, 2, 3].map(|uid| amount(&shares, uid)),
        [0.001, 0.001, 0.0]
    );
}

#[test]
fn an_unmeasured_image_is_kept_alive_for_24_hours_that_a_new_commitment_does_not_renew() {
    let mut arena = Arena::new(SINGLE);
    arena.commit(1, 1);
    arena.read_chain();
    assert_eq!(
        [23, 24].map(|hours| amount(&arena.pay(hours, &[], 0.002), 1)),
        [0.001, 0.0]
    );
    arena.withdraw(1);
    arena.read_chain();
    arena.now += SignedDuration::from_hours(25);
    arena.commit(1, 1);
    arena.read_chain();
    assert_eq!(amount(&arena.pay(0, &[], 0.002), 1), 0.0);
}

#[test]
fn the_pending_challenger_is_kept_alive_for_five_days_and_a_champion_until_it_is_approved() {
    let mut arena = Arena::new(SINGLE);
    arena.enter(1, 1.2);
    arena.pass_hours(1);
    assert_eq!(
        reasons(&arena.pay(118, &[], 0.002)),
        [(1, Reason::AwaitsSlot)]
    );
    assert_eq!(reasons(&arena.pay(120, &[], 0.002)), []);
    arena.until(TUESDAY);
    assert_eq!(
        reasons(&arena.pay(1000, &[], 0.002)),
        [(1, Reason::AwaitsApproval)]
    );
    assert_eq!(reasons(&arena.pay(0, &[1], 0.002)), [(1, Reason::Champion)]);
}

#[test]
fn keep_alives_split_five_percent_of_the_share_and_come_out_of_the_places() {
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    for uid in 2..22 {
        arena.commit(uid, uid.into());
    }
    arena.read_chain();
    assert_eq!(
        percent(&arena.pay(0, &[1], 0.01), 0.2, [1, 2, 21]),
        [70.0, 0.25, 0.25]
    );
}

#[test]
fn a_commitment_that_cannot_be_decoded_keeps_its_share_and_a_newer_invalid_one_does_not() {
    let mut arena = three_reigns();
    let paid = arena.places(0, &[1, 2, 3]);
    assert!(paid.iter().all(|&place| place > 0.0));
    for (block, expected) in [(0, paid), (arena.chain.block, [0.0; 3])] {
        for neuron in &mut arena.chain.neurons {
            neuron.submission = Some(reax_rules::Submission::Void);
            neuron.commitment_block = block;
        }
        assert_eq!(arena.places(0, &[1, 2, 3]), expected);
    }
}
