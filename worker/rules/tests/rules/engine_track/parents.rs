//! Declared and detected parents, their lines, and proofs of ownership.

use reax_rules::engine::Review;
use reax_rules::engine::labels::Ownership;
use reax_rules::{Blamed, Fault};
use reax_rules::{Coldkey, Hotkey};

use super::arena::*;

/// Signed by Python's `py-sr25519-bindings`, for image 1 and the hotkey of UID 2.
const SIGNER: &str = "5EsNLFaGe9XK5LzWH3i6eC2Wqv6YqZS1442N1C4yeSdP6uxy";
const SIGNATURE: &str = "caa168fafb05fa7e4b719551297e6e47ca1bcd4f18183338e6b7e3f200c1d811\
                         10ec5ae1ddae69dd558bc50d394c2249e688c644116503617cdc9d220863018a";
const WRAPPED: &str = "306170f81efad17422f29d26a9698acf18816634c723eb50c1ef9506ac270b3f\
                       655b17eb2b5293794b09717029580d5eae7f1b41e3b250ae285f97cbc42cc68d";

/// The champion holds at 2.0 and once scored 2.4, so the bar is 2.06 and its stored line 2.472.
fn with_parent() -> Arena {
    let mut arena = Arena::new(SINGLE);
    arena.script(1, &[2.4]);
    arena.enter(1, 2.0);
    arena.until(TUESDAY);
    arena.take_runs();
    arena
}

fn enter_child(arena: &mut Arena, uid: u8, speed: f64) {
    arena.image(uid.into()).facts.parents = vec![parent(1, 1, &["/app/"])];
    arena.enter(uid, speed);
}

fn origins(arena: &Arena, image: u32) -> Vec<u16> {
    let detected = arena.entry(image).detected();
    detected
        .map(|reuse| arena.engine().entries[&reuse.origin].commitment.uid)
        .collect()
}

#[test]
fn a_parent_is_run_only_if_the_child_clears_the_bar_but_not_the_stored_line_by_the_margin() {
    for (score, runs) in [
        (2.05, &[1, 2][..]),
        (2.54, &[1, 2, 1, 2, 1]),
        (2.55, &[1, 2, 2]),
    ] {
        let mut arena = with_parent();
        enter_child(&mut arena, 2, score);
        arena.pass_hours(1);
        assert_eq!(arena.take_runs(), runs, "{score}");
    }
}

#[test]
fn the_sessions_line_is_the_higher_of_the_parents_run_and_its_lowest_score_plus_the_margin() {
    for (alongside, line) in [(2.1, None), (2.15, Some("2.2145")), (2.6, Some("2.6780"))] {
        let mut arena = with_parent();
        arena.script(1, &[2.0, alongside, alongside]);
        enter_child(&mut arena, 2, 2.2);
        arena.pass_hours(1);
        assert_eq!(arena.confirmed().is_some(), line.is_none());
        assert!(
            arena.obstacle(2).contains(line.unwrap_or("")),
            "{}",
            arena.obstacle(2)
        );
        assert_eq!(arena.runs[1].1.session, arena.runs[2].1.session);
        assert_eq!(
            (arena.entry(1).best_score(), arena.entry(1).held_score()),
            (Some(2.4), Some(2.0))
        );
    }

    let mut arena = Arena::new(SINGLE);
    arena.script(1, &[2.0, 2.0, 1.1]);
    arena.enter(1, 2.0);
    arena.pass_hours(1);
    arena.withdraw(1);
    enter_child(&mut arena, 2, 2.05);
    arena.pass_hours(1);
    assert!(
        arena
            .obstacle(2)
            .contains("under the line of 2.0600 of UID 1")
    );
}

#[test]
fn if_the_parent_cannot_be_run_the_stored_line_applies_but_a_host_fault_is_retried() {
    for failure in [
        Blamed::unknown("gone"),
        Blamed::miner("gate"),
        Blamed::host("the disk is full"),
    ] {
        let mut arena = with_parent();
        arena
            .image(1)
            .script
            .extend([Ok(2.0), Err(failure.clone())]);
        enter_child(&mut arena, 2, 2.2);
        arena.pass_hours(1);
        assert_eq!(
            arena.obstacle(2).contains("line of 2.4720"),
            failure.fault != Fault::Host
        );
        assert!(arena.entry(1).failures.is_empty() && arena.entry(2).failures.is_empty());
    }
}

#[test]
fn a_batch_has_three_parent_runs_and_a_child_waits_for_the_next_rather_than_go_without() {
    let mut arena = with_parent();
    (2..=5).for_each(|uid| enter_child(&mut arena, uid, if uid == 5 { 2.4 } else { 2.1 }));
    arena.pass_hours(2);
    assert!(
        arena
            .engine()
            .receipts
            .iter()
            .all(|batch| batch.parent_runs <= 3)
    );
    assert_eq!(arena.take_runs()[..8], [1, 2, 1, 3, 1, 4, 1, 1]);
    assert_eq!(arena.confirmed(), Some(5));
}

#[test]
fn a_parent_is_run_on_the_models_of_its_child() {
    let mut arena = Arena::with_champion("{}", 1.1);
    arena.image(2).facts.declared = vec!["blink".into(), "mammoth".into()];
    enter_child(&mut arena, 2, 1.3);
    arena.pass_hours(1);
    let runs: Vec<_> = arena
        .runs
        .iter()
        .map(|(image, run)| (*image, run.model.as_str()))
        .collect();
    assert_eq!(
        runs[5..9],
        [(2, "blink"), (2, "mammoth"), (1, "blink"), (1, "mammoth")]
    );
    assert_near(
        arena.entry(2).measurements[0].parent_runs[0].score,
        1.1f64.powf(0.7),
    );
}

#[test]
fn the_line_is_set_by_the_hotkeys_best_image_but_by_none_committed_after_the_child() {
    let mut arena = Arena::new(SINGLE);
    for (image, speed) in [(10, 3.0), (1, 2.0)] {
        arena.enter_image(1, image, speed);
        arena.pass_hours(1);
    }
    enter_child(&mut arena, 2, 2.9);
    enter_child(&mut arena, 3, 3.3);
    arena.pass_hours(1);
    assert!(arena.obstacle(2).contains("line of 3.0900"));

    arena.enter_image(1, 11, 3.3);
    arena.until(TUESDAY);
    assert_eq!(arena.champion(), Some(3));
}

#[test]
fn an_unscored_parent_holds_its_child_back_until_it_is_decided() {
    let mut arena = Arena::new(SINGLE);
    arena.commit(1, 1);
    enter_child(&mut arena, 2, 2.0);
    arena.pass_hours(5);
    assert_eq!(arena.take_runs(), [0; 0]);
    arena.review(1, Review::Reject("weights in a library".into()));
    arena.pass_hours(1);
    assert_eq!(arena.confirmed(), Some(2));
}

#[test]
fn a_defect_in_the_label_allows_a_measurement_but_bars_the_title() {
    let mut arena = with_parent();
    arena.image(2).facts.parents = vec![parent(7, 1, &["/app/"])];
    arena.image(3).facts.notes.title_bars = vec!["the label is malformed".into()];
    for uid in 2..=3 {
        arena.enter(uid, 9.0);
    }
    arena.until(FRIDAY);
    assert_eq!(
        (arena.take_runs(), arena.champion()),
        (vec![1, 2, 3], Some(1))
    );
    assert!(
        arena
            .obstacle(2)
            .contains("names uid 7, which has not committed")
    );
    assert!(arena.obstacle(3).contains("malformed"));
}

#[test]
fn each_file_must_be_declared_under_the_entry_where_it_first_appeared() {
    let of_b = parent(2, 2, &["/app/engine.py", "/app/kernels/"]);
    let cases = [
        (
            vec![of_b.clone(), parent(1, 1, &["/app/kernels/"])],
            &[][..],
        ),
        (vec![of_b.clone()], &[1]),
        (
            vec![of_b, parent(1, 1, &["/app/kernels", "/app/ker/"])],
            &[1],
        ),
        (vec![], &[1, 2]),
    ];
    for (label, undeclared) in cases {
        let mut arena = Arena::new(SINGLE);
        arena.image(3).shared = vec![(1, "/app/kernels/sm120/a.cu"), (2, "/app/engine.py")];
        arena.image(3).facts.parents = label;
        for uid in 1..=3 {
            arena.enter(uid, 2.0);
        }
        assert_eq!(origins(&arena, 3), undeclared);
        assert_eq!(arena.entry(3).parents().len(), 2);
    }
}

#[test]
fn a_detected_parent_sets_a_line_until_the_review_dismisses_it() {
    let mut arena = with_parent();
    arena.image(1).speed = 2.4;
    arena.image(2).shared = vec![(1, "/lib/numpy.so")];
    arena.enter(2, 2.2);
    arena.pass_hours(1);
    arena.review(2, Review::Unrelated(vec![digest(5)]));
    assert!(arena.obstacle(2).contains("under the line"));
    arena.review(2, Review::Unrelated(vec![digest(1)]));
    arena.until(FRIDAY);
    assert_eq!(arena.champion(), Some(2));
}

#[test]
fn a_copy_that_is_screened_before_its_original_is_checked_again() {
    let mut arena = Arena::new(SINGLE);
    arena
        .image(1)
        .screen_failures
        .push_back(Blamed::host("the disk is full"));
    arena.image(2).shared = vec![(1, "/engine")];
    for uid in 1..=2 {
        arena.enter(uid, 2.0);
    }
    assert_eq!(origins(&arena, 2), [0; 0]);
    arena.pass_hours(1);
    assert_eq!((origins(&arena, 2), arena.confirmed()), (vec![1], None));
}

#[test]
fn own_code_is_free_under_one_coldkey_or_with_the_parents_signature() {
    let signer = Hotkey::try_from(SIGNER.to_owned()).unwrap();
    let is_free = |child: u8, image: u32, coldkey: u8, signature: &str| {
        let mut arena = Arena::new(SINGLE);
        arena.commit(1, image).hotkey = signer.clone();
        arena.commit(child, 50).coldkey = Coldkey::from_account(&[coldkey; 32]);
        let parent_digest = digest(image);
        let parent_hotkey = signer.clone();
        let proof = Ownership {
            parent_digest,
            parent_hotkey,
            signature: signature.into(),
        };
        let child = arena.image(50);
        child.shared = vec![(image, "/engine")];
        child.facts.ownership = vec![proof];
        child.facts.parents = vec![parent(1, image, &["/app/"])];
        arena.cycle();
        arena.entry(50).parents().is_empty()
    };
    assert!(is_free(2, 1, 1, "") && is_free(2, 1, 2, SIGNATURE) && is_free(2, 1, 2, WRAPPED));
    assert!(
        !is_free(3, 1, 3, SIGNATURE),
        "it was signed for another child"
    );
    assert!(
        !is_free(2, 7, 2, SIGNATURE),
        "it was signed for another image"
    );
    assert!(!is_free(2, 1, 2, &SIGNATURE.replace("caa1", "caa2")) && !is_free(2, 1, 2, "00"));
}
