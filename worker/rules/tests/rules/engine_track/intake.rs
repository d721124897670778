//! Commitments that come, go and come back.

use reax_rules::Blamed;
use reax_rules::engine::{Review, Stage};
use reax_rules::{Coldkey, Submission};

use super::arena::*;

fn commit_under_one_coldkey(arena: &mut Arena, uid: u8, image: u32) {
    arena.image(image).speed = 1.0;
    arena.commit(uid, image).coldkey = Coldkey::from_account(&[77; 32]);
    arena.cycle();
}

#[test]
fn another_track_and_the_subnets_owner_make_no_entry() {
    let mut arena = Arena::new("{}");
    arena.chain.owner = Some(hotkey(1));
    arena.commit(1, 1);
    let Some(Submission::Engine { track, .. }) = &mut arena.commit(2, 2).submission else {
        panic!()
    };
    *track = "s1-fast".into();
    arena.commit(3, 3);
    arena.cycle();
    assert_eq!(
        arena
            .engine()
            .entries
            .values()
            .map(|entry| entry.commitment.uid)
            .collect::<Vec<_>>(),
        [3]
    );
}

#[test]
fn a_coldkey_has_two_open_entries_and_four_new_ones_a_week() {
    let mut arena = Arena::new(SINGLE);
    let refusal = |arena: &Arena, image| match arena.stage(image) {
        Stage::OverLimit { reason } => reason.clone(),
        _ => String::new(),
    };
    for uid in 1..=3 {
        commit_under_one_coldkey(&mut arena, uid, uid.into());
    }
    assert!(refusal(&arena, 3).contains("2 open entries"));
    for image in 4..=6 {
        commit_under_one_coldkey(&mut arena, 1, image);
    }
    assert_eq!(refusal(&arena, 5), "");
    assert!(refusal(&arena, 6).contains("4 entries within 7 days"));
    arena.pass_hours(7 * 24 + 1);
    commit_under_one_coldkey(&mut arena, 1, 7);
    assert_eq!(*arena.stage(7), Stage::Queued);
}

#[test]
fn committing_anothers_digest_first_gains_nothing_and_harms_nobody() {
    let mut arena = Arena::new(SINGLE);
    arena
        .image(1)
        .screen_failures
        .push_back(Blamed::not_owner("the label"));
    arena.commit(9, 1);
    arena.cycle();
    arena.review(1, Review::Copy("it is UID 1's".into()));
    assert_eq!(
        *arena.stage(1),
        Stage::NotOwner {
            reason: "the label".into()
        }
    );
    arena.enter(1, 2.0);
    arena.until(TUESDAY);
    assert_eq!(arena.engine().champion().unwrap().1.commitment.uid, 1);
}

#[test]
fn committing_a_decided_digest_again_buys_no_new_attempt() {
    let mut arena = Arena::new(SINGLE);
    arena
        .image(1)
        .screen_failures
        .push_back(Blamed::miner("a weight file"));
    arena.enter(1, 2.0);
    arena.script(2, &[1.0]);
    arena.enter(2, 2.0);
    arena.pass_hours(1);
    arena.chain.neurons.clear();
    arena.cycle();
    arena.enter(1, 2.0);
    arena.enter(2, 2.0);
    arena.until(TUESDAY);
    assert_eq!(
        (arena.take_runs(), arena.engine().entries.len()),
        (vec![2], 2)
    );
}

#[test]
fn a_challenger_that_withdraws_is_not_crowned_and_starts_anew_if_it_returns() {
    let mut arena = Arena::new(SINGLE);
    arena.enter(1, 2.0);
    arena.pass_hours(1);
    let first = arena.entry(1).id;
    arena.withdraw(1);
    arena.until(TUESDAY);
    assert_eq!(
        (arena.champion(), arena.stage(1)),
        (None, &Stage::Withdrawn)
    );
    arena.commit(1, 1);
    arena.cycle();
    assert!(arena.entry(1).awaits_measurement() && arena.entry(1).measurements.is_empty());
    assert_eq!(arena.engine().first_seen(arena.entry(1)).id, first);
}

#[test]
fn writing_the_same_commitment_again_moves_nothing() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    let mut expected = arena.state.clone();
    let block = arena.commit(1, 1).commitment_block;
    arena.cycle();
    for entry in expected.engine.entries.values_mut() {
        entry.written_block = block;
    }
    assert!(arena.state == expected);
    arena.commit(1, 1).uid = 40;
    arena.cycle();
    assert_eq!(arena.engine().champion().unwrap().1.commitment.uid, 40);
}

#[test]
fn a_version_with_another_track_ends_the_old_tracks_entries() {
    let versions = vec![
        version("2020-01-01T00:00:00Z", SINGLE),
        version(FRIDAY, "{}"),
    ];
    let mut arena = Arena::under(versions);
    arena.enter(1, 2.0);
    arena.until(TUESDAY);
    arena.confirm_rulebook();
    arena.until(FRIDAY);
    assert_eq!(
        (arena.champion(), arena.stage(1)),
        (None, &Stage::Withdrawn)
    );
    arena.enter(1, 2.0);
    arena.pass_hours(1);
    assert_eq!(
        (
            arena.confirmed(),
            arena.entry(1).measurements[0].parts.len()
        ),
        (Some(1), 5)
    );
}

#[test]
fn an_entry_over_a_limit_gets_no_second_try_from_a_missing_row() {
    let mut arena = Arena::new(SINGLE);
    for uid in 1..=3 {
        commit_under_one_coldkey(&mut arena, uid, uid.into());
    }
    arena.withdraw(1);
    let row = arena.chain.neurons.pop().unwrap();
    arena.read_chain();
    arena.chain.neurons.push(row);
    arena.read_chain();
    assert!(matches!(arena.stage(3), Stage::OverLimit { .. }));
    assert_eq!(arena.engine().entries.len(), 3);
}
