//! The state files' conventions that the simulation does not reach, and what follows a cut-over.

use reax_protocol::fingerprint::{Hashes, Sha256};
use reax_rules::model::admission::NotAModel;
use reax_rules::model::{
    AdmissionOutcome, Admitted, DrawKind, DrawNumber, EntryId, FingerprintHashes, NearestBase,
    Review, StageRules, admission, forecast,
};
use reax_rules::upstream::{engines_file, models_file, take_over};
use reax_rules::*;
use serde_json::{Value, from_value, json};

use crate::validator::{read_engines, read_models};
use crate::world::*;

fn key(uid: u8) -> String {
    format!(
        "{}|{}",
        commitment(uid).hotkey.as_str(),
        commitment(uid).model.commitment_text()
    )
}

fn file(world: &World) -> Value {
    json!(models_file(&world.state, world.rulebook.at(world.now)))
}

fn submission(world: &World, uid: u8) -> Value {
    file(world)["tracks"]["generalist"]["submissions"][key(uid)].clone()
}

#[test]
fn a_reason_marks_a_fake_only_where_the_rules_do_and_quotes_no_miner() {
    let mut world = World::with(0);
    let refused = |why: &str| AdmissionOutcome::Refused(vec![why.into()]);
    let outcomes = [
        AdmissionOutcome::refusal(&admission::Listing::default().entry_findings()),
        refused("no safetensors weights listed.bin: .bin files are not allowed"),
        AdmissionOutcome::RepoUnreachable,
        AdmissionOutcome::RevisionMissing,
        AdmissionOutcome::BaseUnusable("404".into()),
        AdmissionOutcome::Failed(Fault::Host),
    ];
    for (outcome, uid) in outcomes.into_iter().zip(1..) {
        world.chain.push(commitment(uid));
        world.read_chain();
        world.report(Outcome::Model(model::Outcome::Admission(
            EntryId(uid.into()),
            outcome,
        )));
    }
    assert_eq!(read_models(&file(&world)).fakes, [key(1), key(4)].into());
    assert_eq!(
        submission(&world, 3)["reason"],
        "waiting for the repo: not public"
    );
    assert_eq!(submission(&world, 5)["status"], "pending_verification");
    assert_eq!(
        [3, 5, 6].map(|uid| submission(&world, uid)["wait_kind"].clone()),
        ["miner", "miner", "infra"]
    );
}

const FAKES: [(NotAModel, &str); 3] = [
    (NotAModel::NoWeights, "no safetensors weights listed"),
    (
        NotAModel::OtherRevision,
        "hub revision does not match the committed revision",
    ),
    (
        NotAModel::SameAsBase,
        "weights are identical to the declared base model",
    ),
];

fn with_one_commitment() -> World {
    let mut world = World::with(0);
    world.chain.push(commitment(1));
    world.read_chain();
    world
}

#[test]
fn validators_get_their_phrase_for_a_fake_however_its_findings_are_worded() {
    for (cause, phrase) in FAKES {
        let mut world = with_one_commitment();
        let problems = vec!["other words".into()];
        world.report(Outcome::Model(model::Outcome::Admission(
            EntryId(1),
            AdmissionOutcome::NotAModel { cause, problems },
        )));
        assert_eq!(submission(&world, 1)["reason"], phrase);
    }
}

#[test]
fn a_fake_that_was_stored_without_a_code_keeps_its_phrase() {
    for (_, phrase) in FAKES {
        let mut world = with_one_commitment();
        let reason = format!("{phrase}; there is no licence file");
        for stored in [
            json!({"not_a_model": {"entry": 1}}),
            json!({"rejected": {"entry": 1, "reason": reason}}),
        ] {
            let event = Event::Model(from_value(stored).unwrap());
            world.state.apply(world.now, &event);
        }
        assert_eq!(submission(&world, 1)["reason"], phrase);
    }
}

#[test]
fn a_seat_holder_that_leaves_stays_listed_and_gains_nothing_by_committing_again() {
    let mut world = World::at_slot(2);
    for _ in 0..3 {
        world.round(&[50.0, 50.0], 1.0);
    }
    world.end_slot();
    assert_eq!(
        read_models(&file(&world)).ranks,
        [([key(1), key(2)].into(), 2)]
    );
    world.chain.remove(0);
    world.read_chain();
    world.enter(1);
    world.all_win();
    assert_eq!(submission(&world, 1)["status"], "pending_confirm");
    assert_eq!(read_models(&file(&world)).ranks, [([key(2)].into(), 2)]);
    assert_eq!(
        submission(&world, 2)["champion_since_ts"],
        time(THURSDAY).as_second()
    );
}

#[test]
fn history_rows_tell_of_a_slot_a_flag_and_last_of_all_a_restart() {
    let mut world = World::at_slot(1);
    let kinds = |submission: Value| {
        submission["history"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["kind"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        kinds(submission(&world, 1)),
        ["first", "confirm", "crown_pending"]
    );
    assert_eq!(
        submission(&world, 1)["history"][2]["slot"],
        time(THURSDAY).as_second()
    );
    world.report(Outcome::Model(model::Outcome::Review(
        EntryId(1),
        Review::Hold("the owner's private words".into()),
    )));
    world.state.apply(
        world.now,
        &Event::Model(model::Event::Restarted { entry: EntryId(1) }),
    );
    let restarted = submission(&world, 1);
    assert!(restarted["score"].is_null() && restarted["draw1"].is_null());
    assert_eq!(kinds(restarted), ["review_flag", "slot_restart"]);
}

#[test]
fn an_entry_that_the_cutoff_holds_names_its_slot() {
    let stage = StageRules {
        confirm_after_s: 60,
        ..Default::default()
    };
    let mut world = World::under(
        Rules {
            stage,
            ..Default::default()
        },
        0,
    );
    world.now = time("2027-01-07T12:00:00Z");
    world.enter(1);
    world.all_win();
    assert_eq!(
        submission(&world, 1)["cutoff_hold_until_ts"],
        time(MONDAY).as_second()
    );
}

#[test]
fn only_the_last_fifty_changes_of_the_engine_track_are_written() {
    let digest = |n: u8| format!("{n:064x}");
    let hotkey = |n| commitment(n).hotkey;
    let row = |n: u8| json!({"event": "crowned", "block": n, "digest": digest(n), "hotkey": hotkey(n), "score": 2.0});
    let result = |n| {
        (
            digest(n),
            json!({"digest": digest(n), "track": "dm-all", "ok": true, "score": 2.0}),
        )
    };
    let track = json!({
        "champion": {"digest": digest(60), "hotkey": hotkey(60), "uid": 60, "score": 2.0, "crowned_block": 60},
        "history": (1..=60).map(row).chain([json!({"event": "measured", "block": 61})]).collect::<Value>(),
        "results": (1..=60).map(result).collect::<Value>(),
        "owners": (1..=60).map(|n| (digest(n), json!(hotkey(n)))).collect::<Value>(),
    });
    let rules = Rules::default();
    let mut state = State::default();
    let upstreams =
        from_value(json!({"version": 1, "tracks": {"dm-all": track, "s1-fast": {}}})).unwrap();
    let takeover = take_over(None, Some(&upstreams), &rules, time(START)).unwrap();
    for (at, event) in &takeover.events {
        state.apply(*at, event);
    }
    assert_eq!(takeover.left_out, ["s1-fast"]);
    let file = json!(engines_file(&state, &rules));
    assert_eq!(
        file["tracks"]["dm-all"]["history"]
            .as_array()
            .unwrap()
            .len(),
        50
    );
    assert_eq!(
        read_engines(&file).former,
        [(digest(59), 60, true), (digest(58), 59, true)]
    );

    let screen = plan(&state, &Rulebook::default(), time(START))
        .into_iter()
        .find_map(|task| match task {
            Task::Engine(engine::Task::Screen { entry, .. }) => Some(entry),
            _ => None,
        });
    assert_eq!(
        screen,
        Some(state.engine.champion().unwrap().1.id),
        "the champion is screened first"
    );
}

/// UID 1 was decided, 2 holds the title, 3 is confirmed, and 4 has passed its first draw.
fn taken_over() -> World {
    taken_over_with(|_| ())
}

fn taken_over_with(edit: impl Fn(&mut Value)) -> World {
    let mut world = World::with(0);
    let now = world.now.as_second();
    let slot = world.now.as_second() - 60;
    let standings = [
        json!({"status": "not_better"}),
        json!({"status": "champion", "champion_since_ts": now - 9000}),
        json!({"status": "pending_confirm", "first_pass_ts": now - 5000, "history": [{"kind": "crown_pending", "ts": 0, "slot": slot}]}),
        json!({"status": "pending_confirm", "confirm_after_ts": now, "first_gain": 4.0, "draw1": "d7"}),
    ];
    let submissions = standings.into_iter().zip(1..).map(|(mut standing, uid)| {
        let own = world.chain.push_mut(commitment(uid));
        let required = json!({
            "key": key(uid), "uid": uid, "hotkey": own.hotkey, "coldkey": own.coldkey, "track_id": "generalist",
            "repo": own.model.repo.to_string(), "revision": own.model.revision.as_str(), "first_seen_block": uid, "first_seen_ts": 0.5,
            "score": 60.0, "by_tier": {"T": 61.0, "N": 59.0}, "delta_checked": true, "hash_named": format!("{uid:02x}").repeat(32),
        });
        standing.as_object_mut().unwrap().extend(required.as_object().unwrap().clone());
        (key(uid), standing)
    });
    let draws = json!({"d7": {"item_ids": ["seen"]}, "d1": {"item_ids": ["old"]}});
    let mut track =
        json!({"champion": key(2), "submissions": submissions.collect::<Value>(), "draws": draws});
    edit(&mut track);
    let file = from_value(json!({"version": 1, "tracks": {"generalist": track}})).unwrap();
    let takeover = take_over(Some(&file), None, &Rules::default(), world.now).unwrap();
    for (at, event) in &takeover.events {
        world.state.apply(*at, event);
    }
    assert_eq!(takeover.items_seen, ["seen"]);
    world.read_chain();
    world
}

fn admit(world: &mut World, id: u32, hash: u8) {
    admit_with_backbone(world, id, hash, hash);
}

/// The base's hashes are zeros.
fn admit_with_backbone(world: &mut World, id: u32, hash: u8, backbone: u8) {
    let hashes = |byte| Hashes {
        named: Sha256([byte; 32]),
        unnamed: Sha256([byte; 32]),
        backbone: Sha256([byte; 32]),
    };
    let nearest_base = NearestBase {
        model: commitment(0).model,
        hashes: hashes(0),
    };
    let own = Hashes {
        backbone: Sha256([backbone; 32]),
        ..hashes(hash)
    };
    let fingerprint = Some(
        FingerprintHashes {
            hashes: own,
            base_hashes: hashes(0),
            nearest_base,
        }
        .into(),
    );

    let package = Admitted {
        architecture: String::new(),
        parameters: 1,
        digest: String::new(),
        base: commitment(0).model,
        base_digest: String::new(),
        fingerprint,
    };
    world.report(Outcome::Model(model::Outcome::Admission(
        EntryId(id),
        AdmissionOutcome::Admitted(package),
    )));
}

#[test]
fn after_a_cut_over_the_holder_is_fetched_first_and_nobody_is_crowned_before() {
    let mut world = taken_over();
    assert_eq!(
        world.plan(),
        [
            Task::Model(model::Task::Admit(EntryId(2))),
            Task::Model(model::Task::Admit(EntryId(1)))
        ]
    );
    world.report(Outcome::Model(model::Outcome::Admission(
        EntryId(2),
        AdmissionOutcome::RepoUnreachable,
    )));
    world.report(Outcome::Model(model::Outcome::Admission(
        EntryId(1),
        AdmissionOutcome::RepoUnreachable,
    )));
    assert_eq!(
        (world.plan(), world.holders()),
        (vec![], vec![2]),
        "the decided one is given up"
    );

    world.pass_hours(1);
    admit(&mut world, 2, 2);
    assert_eq!(
        world.plan(),
        [
            Task::Model(model::Task::Admit(EntryId(3))),
            Task::Model(model::Task::Admit(EntryId(4)))
        ]
    );
    admit(&mut world, 3, 3);
    world.end_slot();
    assert_eq!(world.holders(), [3]);
}

#[test]
fn an_imported_first_draw_is_pooled_at_its_weakest_and_an_imported_hash_is_owned() {
    let confirms = |gain| {
        let mut world = taken_over();
        world.report(Outcome::Model(model::Outcome::Review(
            EntryId(3),
            Review::Reject("out of the way".into()),
        )));
        admit(&mut world, 2, 2);
        admit(&mut world, 4, 4);
        let group = world.run_draw([(4, over_both((gain, 1.0), (9.0, 1.0)))]);
        assert_eq!(
            (group.kind, group.disjoint_from),
            (DrawKind::Confirmation, [DrawNumber::UPSTREAM].into())
        );
        !world.is_not_better(4)
    };
    // With 4 ± 2, the mean has a standard error of 1.118, and needs 3.07.
    assert!(confirms(2.2) && !confirms(2.1));

    let mut world = taken_over();
    world.chain.push(commitment(5));
    world.read_chain();
    admit(&mut world, 5, 1);
    assert_eq!(world.entry(5).copy_of, Some(EntryId(1)));
}

#[test]
fn an_imported_backbone_is_owned_unless_it_is_the_bases_and_an_imported_copy_owns_nothing() {
    for (backbone, owner) in [(0, None), (9, Some(EntryId(1)))] {
        let mut world = taken_over_with(|track| {
            let hash = format!("{backbone:02x}").repeat(32);
            track["submissions"][key(1)]["hash_backbone"] = hash.into();
        });
        world.chain.push(commitment(5));
        world.read_chain();
        admit_with_backbone(&mut world, 5, 5, backbone);
        assert_eq!(world.entry(5).copy_of, owner);
    }
    let world = taken_over_with(|track| {
        track["submissions"][key(3)]["status"] = "rejected".into();
        track["hashes"] = json!({"03".repeat(32): key(1)});
    });
    assert_eq!(world.entry(3).copy_of, Some(EntryId(1)));
}

#[test]
fn what_an_imported_entrys_keep_alive_rests_on_is_exported_again() {
    let held = json!({"status": "queued", "score": 60.0, "cutoff_hold_until_ts": 7000, "base_id": "ab".repeat(32), "chain_commit_block": 3});
    let world = taken_over_with(|track| {
        track["submissions"][key(3)]["history"][0]["k1a"] = true.into();
        let entry = track["submissions"][key(4)].as_object_mut().unwrap();
        entry.extend(held.as_object().unwrap().clone());
    });
    for (field, value) in held.as_object().unwrap() {
        assert_eq!(&submission(&world, 4)[field], value, "{field}");
    }
    let pending = submission(&world, 3)["history"]
        .as_array()
        .unwrap()
        .last()
        .cloned()
        .unwrap();
    assert_eq!((&pending["ts"], &pending["k1a"]), (&json!(0), &json!(true)));
    assert_eq!(world.entry(4).evidence().count(), 0, "it starts again");
}

#[test]
fn the_forecast_follows_the_hourly_budget() {
    let world = World::under(Rules::default(), 9);
    let turns = forecast(
        &world.state.model,
        &Rules::default().for_models(),
        world.now,
    );
    let hours: Vec<_> = turns
        .iter()
        .map(|turn| turn.expected.duration_since(world.now).as_hours())
        .collect();
    assert_eq!(hours, [0, 0, 0, 0, 0, 0, 0, 1, 1]);
    let Task::Model(model::Task::Draw(group)) = &world.plan()[0] else {
        panic!()
    };
    assert!(
        group
            .members
            .iter()
            .eq(turns[..7].iter().map(|turn| &turn.entry.id))
    );
    assert_eq!(turns[8].slot, time(THURSDAY));
}

#[test]
fn an_import_keeps_the_lines_that_parents_set() {
    let digest = |image: u8| format!("{image:064x}");
    let hotkey = |uid| Hotkey::from_account(&[uid; 32]);
    let result = |image, score| json!({"digest": digest(image), "track": "dm-all", "ok": true, "score": score});
    // Image 1 is the parent of image 2. Only `derived_hk` knows image 3, the parent of image 4.
    let track = json!({
        "first_seen": {digest(1): [1, hotkey(1)], digest(2): [2, hotkey(2)], digest(4): [4, hotkey(4)]},
        "results": {digest(1): result(1, 4.672), digest(2): result(2, 5.1)},
        "held_scores": {digest(1): 4.814, digest(3): 2.0},
        "low_scores": {digest(1): 4.5},
        "derived": {digest(2): [digest(1)]},
        "derived_hk": {digest(4): {digest(3): [hotkey(3)]}},
    });
    let file = serde_json::from_value(json!({"version": 1, "tracks": {"dm-all": track}})).unwrap();
    let rules = Rules::default();
    let mut state = State::default();
    for (at, event) in take_over(None, Some(&file), &rules, time(START))
        .unwrap()
        .events
    {
        state.apply(at, &event);
    }

    let track = rules.engine.live_track().unwrap();
    let entry = |image| {
        let mut entries = state.engine.entries.values();
        entries
            .find(|entry| entry.digest().as_str() == digest(image))
            .unwrap()
    };
    let line = |child, runs: &[engine::ParentRun]| {
        let lines = engine::parent_lines(&state.engine, entry(child), runs, track);
        format!("{:.3}", lines[0].score)
    };
    let slow_run = engine::ParentRun {
        parent: entry(1).id,
        score: Some(4.0),
    };
    assert_eq!(
        [line(2, &[]), line(2, &[slow_run]), line(4, &[])],
        ["5.182", "4.844", "2.153"]
    );
}

#[test]
fn the_slot_of_an_engines_crowning_survives_a_takeover() {
    let digest = format!("{:064x}", 1);
    let hotkey = commitment(1).hotkey;
    let slot = "2026-12-28T12:00:00+00:00";
    let track = json!({
        "champion": {"digest": digest, "hotkey": hotkey, "uid": 1, "score": 2.0, "crowned_block": 9},
        "history": [{"event": "crowned", "block": 9, "digest": digest, "hotkey": hotkey, "score": 2.0, "slot_utc": slot}],
        "results": {&digest: {"digest": digest, "track": "dm-all", "ok": true, "score": 2.0}},
        "owners": {&digest: hotkey},
    });
    let rules = Rules::default();
    let upstreams = from_value(json!({"version": 1, "tracks": {"dm-all": track}})).unwrap();
    let takeover = take_over(None, Some(&upstreams), &rules, time(START)).unwrap();
    let mut state = State::default();
    for (at, event) in &takeover.events {
        state.apply(*at, event);
    }
    let file = json!(engines_file(&state, &rules));
    assert_eq!(file["tracks"]["dm-all"]["history"][0]["slot_utc"], slot);
}
