//! Taking over from upstream: its state files, its variables and its flags.

use std::fs;
use std::time::{Duration, SystemTime};

use reax_common::clock::Clock;
use reax_rules::model::{EntryId, SandboxKind};
use reax_rules::{Coldkey, Hotkey};
use serde_json::{Value, json};

use crate::support::*;

const FILES: [&str; 2] = ["spec-state.json", "engine-competition.json"];
const CROWNED: i64 = 1_794_240_000;

fn hotkey(uid: u8) -> Hotkey {
    Hotkey::from_account(&[uid; 32])
}

fn key(uid: u8) -> String {
    format!(
        "{}|{}",
        hotkey(uid).as_str(),
        model_ref(&format!("uid{uid}")).commitment_text()
    )
}

/// Tied champions, a former one, a confirmed entry, two that wait and a fake; and four engines.
fn upstream(used: Value) -> [Value; 2] {
    let checked = |status: &str, more: Value| {
        let mut standing = json!({"status": status, "score": 70.5, "by_tier": {"T": 72.25, "N": 68.25}, "delta_checked": true});
        standing
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        standing
    };
    let pending =
        json!([{"kind": "crown_pending", "ts": CROWNED + 9000, "slot": 4_000_000_000_u64}]);
    let standings = [
        checked("champion", json!({"champion_since_ts": CROWNED})),
        checked("pending_confirm", json!({})),
        checked(
            "former_champion",
            json!({"champion_since_ts": CROWNED - 9000}),
        ),
        checked(
            "pending_confirm",
            json!({"first_pass_ts": CROWNED, "history": pending}),
        ),
        json!({"score": null}),
        json!({"status": "queued", "reason": "waiting for the repo: gated", "wait_kind": "miner"}),
        json!({"status": "rejected", "reason": "no safetensors weights listed"}),
    ];
    let submissions = standings.into_iter().zip(1..).map(|(mut standing, uid)| {
        let model = model_ref(&format!("uid{uid}"));
        let required = json!({
            "key": key(uid), "uid": uid, "hotkey": hotkey(uid), "coldkey": Coldkey::from_account(&[uid; 32]), "track_id": "generalist",
            "repo": model.repo.to_string(), "revision": model.revision.as_str(), "first_seen_block": 900 + u32::from(uid), "first_seen_ts": CROWNED as f64 - 0.5,
        });
        standing.as_object_mut().unwrap().extend(required.as_object().unwrap().clone());
        (key(uid), standing)
    });
    let models = json!({
        "champion": key(1), "cochamps": [key(1), key(2)], "cochamps_since": CROWNED, "submissions": submissions.collect::<Value>(),
        "used": used, "draws": {"d1": {"draw_id": "d1", "ts": 1, "block": 1, "seed": "a private seed", "item_ids": ["a private id"]}},
    });
    let digest = |uid: u8| format!("{uid:064x}");
    let crowned = |uid, block| json!({"event": "crowned", "block": block, "digest": digest(uid), "hotkey": hotkey(uid), "score": 1.25});
    let result = |uid, ok| {
        (
            digest(uid),
            json!({"digest": digest(uid), "track": "dm-all", "ok": ok, "score": if ok { 1.5 } else { 0.0 }, "block": 800, "reason": if ok { "" } else { "a gate" }}),
        )
    };
    let engines = json!({
        "champion": {"digest": digest(22), "hotkey": hotkey(22), "uid": 22, "score": 1.25, "crowned_block": 700},
        "attempts": {digest(23): 1},
        "history": [crowned(21, 600), crowned(22, 700)],
        "results": Value::from_iter([result(21, true), result(22, true), result(23, false)]),
        "first_seen": (21..=24).map(|uid| (digest(uid), json!([uid, hotkey(uid)]))).collect::<Value>(),
        "owners": (21..=23).map(|uid| (digest(uid), json!(hotkey(uid)))).collect::<Value>(),
    });
    [
        json!({"generalist": models, "risk_assessment": {}}),
        json!({ "dm-all": engines }),
    ]
    .map(|tracks| json!({"version": 1, "saved_at": CROWNED, "tracks": tracks}))
}

fn import(site: &Site, files: &[Value; 2], flags: &[&str]) -> Ran {
    fs::create_dir_all(site.path("upstream")).unwrap();
    for (name, file) in FILES.iter().zip(files) {
        fs::write(
            site.path("upstream").join(name),
            format!("\u{feff}{file:#}\n").replace('\n', "\r\n"),
        )
        .unwrap();
    }
    run(site
        .command(&[
            "import-state",
            "--from",
            site.path("upstream").to_str().unwrap(),
        ])
        .args(flags))
}

#[test]
fn a_round_trip_keeps_every_title_and_status_and_a_failed_import_keeps_nothing() {
    let site = Site::new(SandboxKind::Process);
    fs::remove_dir_all(site.path("pools")).unwrap();
    let files = upstream(json!({"a private id": 12}));
    for (pointer, value, cause) in [
        (
            "/tracks/generalist/cochamps/1",
            json!("nobody"),
            "has no submission",
        ),
        (
            "/tracks/generalist/submissions",
            Value::Null,
            "spec-state.json: invalid type: null, expected a map at line",
        ),
        ("/version", json!(2), "its version is 2"),
    ] {
        let mut bad = files.clone();
        *bad[0].pointer_mut(pointer).unwrap() = value;
        import(&site, &bad, &[]).expect(2, cause);
    }
    let plan = import(&site, &files, &["--dry-run"]).expect(0, "").stdout;
    assert!(
        plan.contains("Title: UID 1 and UID 2. Former places: UID 3")
            && plan.contains("out: risk_assessment"),
        "{plan}"
    );
    let not_taken: Vec<_> = plan
        .lines()
        .filter_map(|line| line.strip_prefix("  Not taken from "))
        .collect();
    assert_eq!(
        not_taken,
        [
            "spec-state.json: tracks.*.draws.*.block",
            "spec-state.json: tracks.*.draws.*.draw_id",
            "spec-state.json: tracks.*.draws.*.seed",
            "spec-state.json: tracks.*.draws.*.ts",
            "spec-state.json: tracks.*.submissions.*.by_tier",
            "engine-competition.json: tracks.*.attempts",
        ]
    );
    assert!(site.store().state().unwrap().model.entries.is_empty() && site.item_uses() == 0);

    import(&site, &files, &[]).expect(0, "");
    import(&site, &files, &[]).expect(1, "has entries already");
    site.run_once().expect(3, "the snapshot is of block 0");
    let export = |to: &str| {
        run(&mut site.command(&["export-state", "--to", site.path(to).to_str().unwrap()]))
    };
    export("upstream").expect(1, "another worker's");
    for name in FILES {
        let dir = format!("only-{name}");
        fs::create_dir(site.path(&dir)).unwrap();
        fs::copy(site.path("upstream").join(name), site.path(&dir).join(name)).unwrap();
        export(&dir).expect(1, "another worker's");
        assert_eq!(fs::read_dir(site.path(&dir)).unwrap().count(), 1);
    }
    export("out").expect(0, "");
    let texts = FILES.map(|name| fs::read_to_string(site.path("out").join(name)).unwrap());
    for private in ["private", "72.25", "\"used\"", "seed"] {
        assert!(!texts.concat().contains(private), "{private} in {texts:?}");
    }
    let [models, engines] =
        texts.map(|text| serde_json::from_str::<Value>(&text).unwrap()["tracks"].clone());
    let ours = &models["generalist"];
    let theirs = &files[0]["tracks"]["generalist"];
    assert!(
        ["champion", "cochamps", "cochamps_since"]
            .iter()
            .all(|field| ours[field] == theirs[field])
    );
    for uid in 1..=7 {
        let [ours, theirs] = [ours, theirs].map(|track| &track["submissions"][key(uid)]);
        assert_eq!(
            (ours["status"].as_str(), &ours["score"]),
            (
                theirs["status"].as_str().or(Some("queued")),
                &theirs["score"]
            )
        );
    }
    assert_eq!(
        ours["submissions"][key(4)]["history"][0]["slot"],
        4_000_000_000_u64
    );
    // Our rows of crownings have one more field.
    let mut track = engines["dm-all"].clone();
    for row in track["history"].as_array_mut().unwrap() {
        row.as_object_mut().unwrap().remove("slot_utc");
    }
    for field in ["champion", "history", "results", "first_seen", "owners"] {
        assert_eq!(track[field], files[1]["tracks"]["dm-all"][field]);
    }
}

#[test]
fn an_imported_engine_title_is_published_while_its_track_is_off_unless_another_worker_does_that() {
    let site = Site::new(SandboxKind::Process);
    import(&site, &upstream(json!({})), &[]).expect(0, "");
    let path = site.path("state").join(FILES[1]);
    let published = || {
        site.run_once().expect(3, "the snapshot is of block 0");
        fs::read_to_string(&path).unwrap()
    };
    let ours = published();
    assert!(ours.contains(r#""uid":22"#) && !site.config().engine.enabled);
    assert_eq!(site.status()["engine"]["champion"]["uid"], 22);
    assert_eq!(
        site.start().get("/v1/remote/engine-competition.json")["tracks"]["dm-all"]["champion"]["uid"],
        22
    );

    let of_upstream = r#"{"version": 1, "saved_at": 1, "tracks": {"dm-all": {}}}"#;
    for theirs in [
        &ours.replace(r#""worker":""#, r#""worker":"other"#),
        of_upstream,
    ] {
        fs::write(&path, theirs).unwrap();
        assert_eq!(published(), theirs);
    }
    let long_ago = SystemTime::now() - Duration::from_secs(25 * 3600);
    let file = fs::File::options().write(true).open(&path).unwrap();
    file.set_modified(long_ago).unwrap();
    assert!(published().contains(r#""uid":22"#));
    let moved = fs::read_to_string(path.with_added_extension("upstream"));
    assert_eq!(moved.unwrap(), of_upstream);
}

#[test]
fn a_change_of_the_engine_track_ends_the_title_only_once_the_owner_has_confirmed_it() {
    let mut site = Site::new(SandboxKind::Process);
    import(&site, &upstream(json!({})), &[]).expect(0, "");
    site.commit(
        22,
        &format!("reax-eng/1:dm-all:miner/engine@sha256:{:064x}", 22),
    );
    let champion = |site: &Site| site.store().state().unwrap().engine.champion().is_some();
    site.owner("confirm rulebook", "why")
        .expect(1, "no change of the rulebook");

    site.set_rule("engine", "title", toml::toml! { track = "s1-fast" });
    site.run_once().expect(3, "reax-worker confirm rulebook");
    assert!(champion(&site));
    let doctor_asks = || {
        site.owner("doctor --json", "")
            .json()
            .to_string()
            .contains("confirm rulebook")
    };
    assert!(doctor_asks());
    site.owner("confirm rulebook", "a new track")
        .expect(0, "")
        .says("may lose its title");
    assert!(!doctor_asks());
    site.run_once().expect(0, "");
    assert!(!champion(&site));
}

#[test]
fn after_an_import_holders_are_fetched_first_and_no_retired_item_is_drawn() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    let rows = fs::read_to_string(site.path("pools/v51.T.jsonl")).unwrap();
    let ids = rows.lines().map(|row| {
        serde_json::from_str::<Value>(row).unwrap()["id"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    let retired: Vec<_> = ids.step_by(2).collect();
    import(
        &site,
        &upstream(retired.iter().map(|id| (id.clone(), 12)).collect()),
        &[],
    )
    .expect(0, "");
    for (uid, sample) in [(1, "novice"), (2, "adept"), (3, "adept"), (5, "expert")] {
        site.enter(uid, sample);
    }
    fs::remove_file(site.model_dir("uid1").join("LICENSE")).unwrap();
    fs::rename(site.model_dir("uid2"), site.path("away")).unwrap();
    assert!(site.abstentions(&clock)[0].starts_with("UID 2 cannot be run"));
    assert!(site.status()["draws"] == 0 && site.entry(5)["detail"] == "waiting for admission");
    assert_eq!(
        [1, 2].map(|uid| site.entry(uid)["status"].clone()),
        ["champion", "champion"]
    );

    fs::rename(site.path("away"), site.model_dir("uid2")).unwrap();
    // Past the holder's retry. What is due next may be the engine track's daily batch.
    clock.skip_to(clock.now() + jiff::SignedDuration::from_hours(1));
    site.cycle(&clock);
    let state = site.store().state().unwrap();
    assert!(
        [1, 2, 3, 5]
            .iter()
            .all(|&id| state.model.entries[&EntryId(id)].fingerprint().is_some())
    );
    assert_eq!(site.entry(5)["evidence"]["over"], "holder");
    assert!(site.items_of(1).iter().all(|id| !retired.contains(id)));
    let running = site.start();
    let audited = run(worker().args([
        "audit",
        ANY_DATE,
        "--url",
        &format!("http://{}", running.address),
    ]))
    .expect(0, "trusting the key");
    assert!(
        !audited.stdout.contains("on trust: 0"),
        "{}",
        audited.stdout
    );
}

#[test]
fn the_state_route_stays_small_when_three_large_groups_hold_the_places() {
    let site = Site::new(SandboxKind::Process);
    let mut files = upstream(json!({}));
    let track = &mut files[0]["tracks"]["generalist"];
    let model = track["submissions"][key(3)].clone();
    let mut groups = [vec![], vec![], vec![]];
    for uid in 0..=254 {
        let mut submission = model.clone();
        let name = format!("{uid:a>63}");
        let group = usize::from(uid) % 3;
        let repo = format!("{}/{}", &name[..31], &name[31..]);
        submission["uid"] = json!(uid);
        submission["hotkey"] = json!(hotkey(uid));
        submission["repo"] = json!(repo);
        submission["status"] = ["pending_confirm", "former_champion"][group.min(1)].into();
        track["submissions"][&name] = submission;
        groups[group].push(name);
    }
    for uid in 1..=3 {
        track["submissions"][key(uid)]["status"] = "not_better".into();
    }
    track["submissions"][&groups[0][0]]["status"] = "champion".into();
    track["champion"] = json!(groups[0][0]);
    track["cochamps"] = json!(groups[0]);
    track["former_sets"] =
        json!([{"keys": groups[1], "since": 1}, {"keys": groups[2], "since": 2}]);
    import(&site, &files, &[]).expect(0, "");
    let state = site.start().get("/v1/state");
    assert!(state["champion"]["parts"] == 85 && state["former_champions"][1]["parts"] == 85);
    // The engine track's part is bounded too, and takes under 16 KiB.
    assert!(state.to_string().len() < 16 << 10);
}

#[test]
fn upstreams_variables_and_flags_apply_and_the_others_are_named() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    site.enter(2, "adept");
    let once = |variables: &[(&str, &str)], flag: &str| {
        run(site
            .command(&["run", "--once", flag])
            .envs(variables.iter().copied()))
    };
    once(&[], "--engine").expect(0, "");
    assert!(
        site.status()["draws"] == 0
            && site.path("state").join(FILES[1]).exists()
            && !site.path("state").join(FILES[0]).exists()
    );

    let dir = site.path("shared");
    let hold = format!("{:.8}@ababab", hotkey(1).as_str());
    let variables = [
        ("REAX_COMPETITIONS_STATE_DIR", dir.to_str().unwrap()),
        ("REAX_SPEC_HOLD", &hold),
        ("REAX_SPEC_MAX_EVALS_PER_HOUR", "2"),
        ("REAX_ENGINE_MEMORY", "64g"),
        ("REAX_SPEC_VLLM_IMAGE", "x"),
        ("REAX_LOG_JSON", "1"),
    ];
    once(&variables, "--spec").expect(0, "are ignored: REAX_LOG_JSON, REAX_SPEC_VLLM_IMAGE\n");
    assert_eq!(
        [1, 2].map(|uid| site.entry(uid)["status"].clone()),
        ["awaiting_review", "queued"]
    );
    assert!(dir.join(FILES[0]).exists() && !dir.join(FILES[1]).exists());
    once(&[("REAX_SPEC_REVIEW_CLEAR", &hold)], "--spec").expect(0, "UID 1 is pending_confirm");

    once(&[("REAX_WORKER_POLL_S", "soon")], "--spec")
        .expect(2, "REAX_WORKER_POLL_S is no valid value");
    once(&[("REAX_SPEC_HOLD", "5C@ab")], "--spec").expect(2, "with REAX_SPEC_HOLD");
    once(
        &[(
            "REAX_COMPETITIONS_STATE_DIR",
            site.path("").to_str().unwrap(),
        )],
        "--spec",
    )
    .expect(1, "lies in remote.dir");
    fs::write(dir.join(FILES[0]), upstream(json!({}))[0].to_string()).unwrap();
    once(&variables, "--spec").expect(3, "another worker's");
}

#[test]
fn an_import_adds_a_shadow_workers_uses_of_items_to_upstreams() {
    let mut shadow = Site::new(SandboxKind::Process);
    shadow.enter(1, "expert");
    shadow.run_once().expect(0, "");
    let item = shadow.items_of(1).remove(0);
    let site = Site::new(SandboxKind::Process);
    let config = shadow.path("worker.toml");
    let flags = ["--shadow-config", config.to_str().unwrap()];
    import(&site, &upstream(json!({&item: 3})), &flags).expect(0, "");
    assert_eq!(site.store().usage().unwrap()[&item].count, 4);
    assert_eq!(site.item_uses(), shadow.item_uses() + 3);
}
