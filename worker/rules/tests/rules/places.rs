//! The generalist track's paid places, with the FAQ's payout examples.

use reax_rules::approval::Award;
use reax_rules::model::{RunResult, SlotRules};
use reax_rules::shares::Reason;
use reax_rules::*;

use crate::pay::*;
use crate::world::*;

/// Each group of UIDs in turn ties at a slot and takes the title.
fn crowned_in_turn(groups: &[&[u8]]) -> World {
    let mut world = World::with(0);
    for group in groups {
        crown(&mut world, group);
    }
    world
}

fn crown(world: &mut World, group: &[u8]) {
    for &uid in group {
        world.enter(uid);
    }
    world.all_win();
    world.pass_hours(12);
    world.all_win();
    world.now = SlotRules::default().next_after(world.now);
    while world.plan().first() != Some(&Task::Model(model::Task::EndSlot)) {
        world.round(&[50.0; 9], 1.0);
    }
    world.end_slot();
}

/// In per cent of the track's share, where all but `unapproved` have their approvals.
fn paid<const N: usize>(world: &World, unapproved: &[u16], uids: [u16; N]) -> [f64; N] {
    let approved = world
        .chain
        .iter()
        .filter(|commitment| !unapproved.contains(&commitment.uid));
    let approvals = signed(approved.map(model_award));
    percent(
        &world.pay(&world.metagraph(), &approvals, &typical(0.0)),
        0.3,
        uids,
    )
}

#[test]
fn a_clear_winner_gets_75_and_the_two_dethroned_last_17_and_8() {
    let world = crowned_in_turn(&[&[1], &[2], &[3], &[4]]);
    assert_eq!(paid(&world, &[], [4, 3, 2, 1]), [75.0, 17.0, 8.0, 0.0]);
    let approvals = signed(world.chain.iter().map(model_award));
    let shares = world.pay(&world.metagraph(), &approvals, &typical(0.0));
    let former = |place| Reason::FormerChampion { place };
    let reasons: Vec<_> = shares.paid.iter().map(|share| share.reason).collect();
    assert_eq!(reasons, [Reason::Champion, former(2), former(3)]);
    assert!(
        (shares.inference - 0.7).abs() < 1e-12,
        "the vacant engine track's share is in it"
    );
}

#[test]
fn tied_groups_of_two_and_three_split_the_champions_share() {
    let two = crowned_in_turn(&[&[1], &[2], &[3, 4]]);
    assert_eq!(paid(&two, &[], [3, 4, 2, 1]), [37.5, 37.5, 17.0, 8.0]);
    let three = crowned_in_turn(&[&[1], &[2], &[3, 4, 5]]);
    assert_eq!(
        paid(&three, &[], [3, 4, 5, 2, 1]),
        [25.0, 25.0, 25.0, 17.0, 8.0]
    );
}

#[test]
fn a_beaten_tied_group_shares_one_place() {
    let world = crowned_in_turn(&[&[1, 2], &[3]]);
    assert_eq!(paid(&world, &[], [3, 1, 2]), [75.0, 8.5, 8.5]);
}

/// The FAQ's opening: UIDs 3 to 5 stand for its co-champions, 2 for UID 160 and 1 for UID 113.
#[test]
fn places_with_a_term_are_pushed_out_or_expire_and_nobody_moves_up() {
    let mut world = crowned_in_turn(&[&[1], &[2], &[3, 4, 5]]);
    let expiry = world.now + jiff::SignedDuration::from_hours(7 * 24);
    for title in &mut world.state.model.former_titles {
        title.expires = Some(expiry);
    }
    let uids = [6, 3, 4, 5, 2, 1];
    assert_eq!(paid(&world, &[], uids), [0.0, 25.0, 25.0, 25.0, 17.0, 8.0]);
    crown(&mut world, &[6]);
    assert_eq!(paid(&world, &[], uids), [75.0, 5.67, 5.67, 5.67, 8.0, 0.0]);
    world.now = expiry;
    assert_eq!(paid(&world, &[], uids), [75.0, 5.67, 5.67, 5.67, 0.0, 0.0]);
}

#[test]
fn an_unapproved_or_departed_part_goes_to_inference() {
    let mut world = crowned_in_turn(&[&[1], &[2], &[3, 4, 5]]);
    world.pass_hours(48);
    assert_eq!(
        paid(&world, &[3, 2], [3, 4, 5, 2, 1]),
        [0.0, 25.0, 25.0, 0.0, 8.0]
    );
    world
        .chain
        .retain(|commitment| ![4, 2].contains(&commitment.uid));
    assert_eq!(
        paid(&world, &[], [3, 4, 5, 2, 1]),
        [25.0, 0.0, 25.0, 0.0, 8.0]
    );
    world.read_chain();
    assert_eq!(
        paid(&world, &[], [3, 4, 5, 2, 1]),
        [25.0, 0.0, 25.0, 0.0, 8.0]
    );
}

#[test]
fn the_beaten_keep_an_unapproved_champions_part_for_48_hours_in_place_of_their_own() {
    let mut world = crowned_in_turn(&[&[1], &[2, 3], &[4, 5]]);
    world.pass_hours(47);
    assert_eq!(
        paid(&world, &[4, 5], [4, 5, 2, 3, 1]),
        [0.0, 0.0, 37.5, 37.5, 8.0]
    );
    assert_eq!(
        paid(&world, &[4, 3], [4, 5, 2, 3, 1]),
        [0.0, 37.5, 18.75, 0.0, 8.0]
    );
    world.pass_hours(1);
    assert_eq!(
        paid(&world, &[4, 5], [4, 5, 2, 3, 1]),
        [0.0, 0.0, 8.5, 8.5, 8.0]
    );
}

#[test]
fn a_champion_of_a_vacant_track_has_beaten_nobody_who_could_keep_its_share() {
    let mut world = crowned_in_turn(&[&[1], &[2]]);
    world.chain.pop();
    world.read_chain();
    assert_eq!(paid(&world, &[], [1, 2]), [17.0, 0.0]);
    crown(&mut world, &[3]);
    assert_eq!(paid(&world, &[3], [1, 2, 3]), [17.0, 0.0, 0.0]);
}

#[test]
fn a_champion_that_has_not_run_for_72_hours_and_failed_three_times_is_unpaid_until_it_runs() {
    let mut world = crowned_in_turn(&[&[1]]);
    world.enter(2);
    let mut pay_after = |hours, run_result| {
        world.pass_hours(hours);
        world.run_draw([(1, run_result)]);
        paid(&world, &[], [1])[0]
    };
    let failed = |fault| RunResult::Failed(fault);
    assert_eq!(
        [1, 1, 1].map(|hours| pay_after(hours, failed(Fault::Unknown))),
        [75.0; 3]
    );
    assert_eq!(pay_after(30, failed(Fault::Unknown)), 0.0);
    assert_eq!(pay_after(1, RunResult::Answered(scoring(50.0))), 75.0);
    assert_eq!(
        [80, 1, 1].map(|hours| pay_after(hours, failed(Fault::Host))),
        [75.0; 3]
    );
    assert_eq!(
        [1, 1, 1].map(|hours| pay_after(hours, failed(Fault::Unknown))),
        [75.0, 75.0, 0.0]
    );
}

#[test]
fn an_approval_covers_one_entry_from_its_time_until_its_expiry() {
    let world = crowned_in_turn(&[&[1]]);
    let now = world.now.as_second();
    let pays = |change: &dyn Fn(&mut Award)| {
        let mut award = model_award(&commitment(1));
        change(&mut award);
        !world
            .pay(&world.metagraph(), &signed([award]), &typical(0.0))
            .paid
            .is_empty()
    };
    assert!(pays(&|award| {
        award.approved_at = now + 600;
        award.expires_at = Some(now + 1);
    }));
    assert!(
        !pays(&|award| award.approved_at = now + 601)
            && !pays(&|award| award.expires_at = Some(now))
    );
    assert!(!pays(&|award| award.track_id = "dm-all".into()));
    assert!(!pays(
        &|award| award.hotkey = commitment(2).hotkey.as_str().into()
    ));
    assert!(!pays(
        &|award| award.submission_id = award.submission_id.replace("@0", "@1")
    ));
}

#[test]
fn the_signed_message_escapes_all_but_printable_ascii() {
    let award = Award {
        hotkey: "é😀\u{7f}\n".into(),
        ..award("t", &commitment(1).hotkey, "s".into())
    };
    let json = r#"{"approved_at":0,"expires_at":null,"hotkey":"\u00e9\ud83d\ude00\u007f\n","submission_id":"s","track_id":"t"}"#;
    assert_eq!(
        award.message().unwrap(),
        format!("reax-award-approval/1\n{json}")
    );
}

#[test]
fn a_commitment_that_cannot_be_decoded_keeps_its_share_and_a_newer_invalid_one_does_not() {
    let world = crowned_in_turn(&[&[1], &[2]]);
    let approvals = signed(world.chain.iter().map(model_award));
    for (block, expected) in [(0, [75.0, 17.0]), (world.block(), [0.0, 0.0])] {
        let mut chain = world.metagraph();
        for neuron in &mut chain.neurons {
            neuron.submission = Some(Submission::Void);
            neuron.commitment_block = block;
        }
        let shares = world.pay(&chain, &approvals, &typical(0.0));
        assert_eq!(percent(&shares, 0.3, [2, 1]), expected);
    }
}
