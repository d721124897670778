//! `backup` beside a running worker, and its restoring elsewhere.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use reax_common::clock::Clock;
use reax_rules::model::SandboxKind;
use serde_json::Value;

use crate::support::arena::Arena;
use crate::support::mock_hub::MockHub;
use crate::support::*;

/// Puts `from`'s backup in another machine's folder, with the models and commitments of today.
fn restore(from: &Site) -> Site {
    let to = Site::without_models(&std::env::temp_dir(), SandboxKind::Process);
    let mut copy = Command::new("cp");
    copy.args(["-a", "--remove-destination"])
        .arg(from.path("backup/."))
        .arg(to.path(""));
    run(&mut copy).expect(0, "");
    let mut copy = Command::new("cp");
    copy.args(["-a", "--remove-destination"])
        .args(["models", "commitments.json"].map(|name| from.path(name)));
    run(copy.arg(to.path(""))).expect(0, "");
    to
}

/// As a validator would, in the folder of `site`.
fn follow(site: &Site, running: &Running) {
    let key = running.get("/v1/state")["public_key"].take();
    let mut follow = site.worker();
    follow.args([
        "follow",
        ANY_DATE,
        "--once",
        "--state-dir",
        "validator",
        "--log",
        "log.jsonl",
        "--url",
    ]);
    follow.args([
        &format!("http://{}", running.address),
        "--key",
        key.as_str().unwrap(),
    ]);
    run(follow.current_dir(site.path(""))).expect(0, "");
}

/// UID 1 has the title in the backup. UID 2 was drawn and held after it, and then the worker died.
fn lost_worker() -> (Site, Clock) {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.set_rule("copies", "by_likeness", true);
    site.enter(1, "adept");
    site.crown(&clock);
    site.set_time(clock.now());
    let running = site.start();
    site.owner("backup backup", "")
        .expect(0, "")
        .says("as of entry");
    site.owner("backup backup", "")
        .expect(1, "replaces nothing");
    site.owner("backup state/backup", "")
        .expect(1, "validators copy");
    site.enter(2, "expert");
    running.wait_for("/v1/entries/2", |entry| entry["results"][0].is_object());
    site.owner("review hold 2", "odd").expect(0, "");
    running.wait_for("/v1/orders", |orders| orders["total"] == 1);
    follow(&site, &running);
    (site, clock)
}

fn summary(site: &Site) -> [Value; 3] {
    let status = site.status();
    ["champion", "draws", "entries"].map(|key| status[key].clone())
}

#[test]
fn a_restored_worker_draws_nothing_until_it_has_caught_up_and_then_goes_on_with_the_same_log() {
    let (old, clock) = lost_worker();
    let mode = |name: &str| {
        old.path("backup")
            .join(name)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(
        [".", "secret", "signing.key", "store.sqlite"].map(mode),
        [0o700, 0o600, 0o600, 0o600]
    );
    let mut new = restore(&old);
    new.set_time(clock.now());
    new.run_once().expect(1, "reax-worker catch-up");
    new.owner("review hold 1", "why")
        .expect(2, "reax-worker catch-up");
    assert!(new.status()["draws"] == 2 && !new.path("state").exists());

    let log = fs::read_to_string(old.path("log.jsonl")).unwrap();
    let catch_up = |text: &str| {
        fs::write(new.path("log.jsonl"), text).unwrap();
        new.owner("catch-up --log log.jsonl", "")
    };
    catch_up(&log.split_inclusive('\n').take(3).collect::<String>())
        .expect(1, "no log was given that reaches");
    catch_up(&log.replace("\"odd\"", "\"ode\"")).expect(2, "its signature is not this key's");
    new.run_once().expect(1, "reax-worker catch-up");
    catch_up(&format!(
        "\u{feff}{}{{\"entry\":",
        log.replace('\n', "\r\n")
    ))
    .expect(0, "")
    .says("Caught up by")
    .says("Lost: the models' answers on draw 3,")
    .says("Lost: the approval of UID 1, if")
    .says("Lost: the history of shares since");
    assert_eq!(summary(&new), summary(&old));
    assert_eq!(
        (new.items_of(3), new.store().usage().unwrap()),
        (old.items_of(3), old.store().usage().unwrap())
    );

    // What entered after the backup is known to the copy checks again.
    new.set_rule("copies", "by_likeness", true);
    for (uid, sample) in [(1, "adept"), (2, "expert"), (3, "expert")] {
        new.enter(uid, sample);
    }
    let running = new.start();
    let copy = running.wait_for("/v1/entries/3", |entry| entry["results"][0].is_object());
    assert!(copy["parents"].to_string().contains("uid2"), "{copy:#}");
    follow(&old, &running);
    assert!(
        fs::read_to_string(old.path("log.jsonl"))
            .unwrap()
            .strip_prefix(&log)
            .is_some_and(|rest| !rest.is_empty())
    );
    new.verify(&running);
}

#[test]
fn what_cannot_be_had_again_is_named_and_given_up_only_on_the_owners_word() {
    let (old, clock) = lost_worker();
    let mut new = restore(&old);
    new.set_time(clock.now());
    let rows = fs::read_to_string(new.path("pools/v51.T.jsonl")).unwrap();
    fs::write(
        new.path("pools/v51.T.jsonl"),
        rows.split_once('\n').unwrap().1,
    )
    .unwrap();
    fs::remove_dir_all(new.model_dir("uid2")).unwrap();
    let running = old.start();
    let catch_up = format!("catch-up --url http://{}", running.address);
    new.owner(&catch_up, "").expect(1, "the items of draw 3");
    let losses = new
        .owner(&format!("{catch_up} --accept-loss"), "")
        .expect(0, "");
    losses
        .says("Lost: the items of draw 3")
        .says("Lost: the fingerprint of miner/uid2");
    new.owner(&catch_up, "").expect(0, "").says("by 0 entries");
    old.owner("review clear 2", "the old worker goes on")
        .expect(0, "");
    running.wait_for("/v1/orders", |orders| orders["total"] == 2);
    assert!(
        !new.owner(&format!("{catch_up} --accept-loss"), "")
            .expect(0, "")
            .stdout
            .contains("by 0 entries")
    );

    for (uid, sample) in [(1, "adept"), (2, "novice"), (3, "novice")] {
        new.enter(uid, sample);
    }
    new.start().wait_for_status(3, "not_better");
}

#[test]
fn a_restore_keeps_the_rules_that_were_logged_after_the_backup() {
    let (mut old, clock) = lost_worker();
    let shorter = old.path("shorter.jsonl");
    fs::copy(old.path("log.jsonl"), &shorter).unwrap();
    old.set_rule("copies", "by_likeness", false);
    follow(&old, &old.start());
    let new = restore(&old);
    new.set_time(clock.now());
    fs::copy(old.path("log.jsonl"), new.path("log.jsonl")).unwrap();
    new.owner(&format!("catch-up --log {}", shorter.display()), "")
        .expect(0, "");
    new.owner("catch-up --log log.jsonl", "")
        .expect(0, "")
        .says("now has the log's latest rulebook");
    new.owner("rules diff", "").says("would change nothing");
    assert!(
        !new.config()
            .rulebook
            .at(clock.now() + jiff::SignedDuration::from_hours(1))
            .copies
            .by_likeness
    );
    assert_eq!(new.config().worker, old.config().worker);
    assert!(new.path("worker.toml.before-catch-up").exists());
}

#[test]
fn draws_from_before_a_top_up_and_after_a_retirement_are_chosen_again() {
    let mut old = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    old.owner("backup backup", "").expect(0, "");
    let text = fs::read_to_string(old.path("pools/v51.T.jsonl")).unwrap();
    for uid in 1..=3 {
        old.enter(uid, "novice");
        old.cycle(&clock);
        old.set_time(clock.now());
        let fresh = text.lines().take(100).map(|line| {
            let mut row: Value = serde_json::from_str(line).unwrap();
            row["state"] = serde_json::json!([row["state"], uid]);
            row["id"] = format!("{uid}-{}", row["id"].as_str().unwrap()).into();
            format!("{row}\n")
        });
        let rows = Vec::from_iter(fresh);
        fs::write(old.path("new.jsonl"), rows.concat()).unwrap();
        fs::write(old.path("bad.jsonl"), rows[..50].concat()).unwrap();
        old.owner("pool add new.jsonl", "").expect(0, "");
        old.owner("pool retire bad.jsonl", "wrong keys")
            .expect(0, "");
        clock.skip_to(clock.now() + jiff::SignedDuration::from_mins(1));
    }

    let new = restore(&old);
    new.set_time(clock.now());
    let catch_up = format!("catch-up --log {}", old.path("signed-log.jsonl").display());
    new.owner(&catch_up, "")
        .expect(1, "the retirement of 50 items");
    run(Command::new("cp")
        .arg("-a")
        .arg(old.path("pools"))
        .arg(new.path("")))
    .expect(0, "");
    new.owner(&catch_up, "").expect(0, "");
    assert!((1..=3).all(|draw| new.items_of(draw) == old.items_of(draw)));
    assert!(new.store().usage().unwrap() == old.store().usage().unwrap());
}

#[test]
fn an_encrypted_backup_alone_gives_a_worker_that_goes_on_and_age_opens_it_too() {
    if !has_program(Command::new("age").arg("--version"), "age") {
        return;
    }
    let mut old = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    let outside = tempfile::tempdir().unwrap();
    let pools = outside.path().join("pools");
    fs::rename(old.path("pools"), &pools).unwrap();
    for key in ["v5_dir", "sealed_dir"] {
        old.set("pools", key, pools.to_str().unwrap());
    }
    old.make_owner_key();
    old.enter(1, "expert");
    old.crown(&clock);
    old.set_time(clock.now());
    old.owner("review clear 1 --key owner.pem", "fine")
        .expect(0, "");
    let marker = format!("review/engines/COPY/{}", "ab".repeat(32));
    fs::create_dir_all(old.path("review/engines/COPY")).unwrap();
    fs::write(old.path(&marker), "taken").unwrap();

    let safe = tempfile::tempdir().unwrap();
    let shell = |line: &str| {
        run(Command::new("sh").args(["-c", line]).current_dir(&safe))
            .expect(0, "")
            .stdout
    };
    let recipient = shell("age-keygen -o key && age-keygen -o other && age-keygen -y key");
    let file = safe.path().join("backup.age");
    let backup = |recipient: &str| {
        old.owner(
            &format!("backup {} --encrypt-to {recipient}", file.display()),
            "",
        )
    };
    backup("age1mistyped").expect(2, "age-keygen prints");
    backup(recipient.trim()).expect(0, "");
    let names = shell("age -d -i key backup.age | tar -t");
    assert!(
        names.contains("secret\n") && !names.contains("owner.pem"),
        "{names}"
    );
    fs::copy(old.path("signed-log.jsonl"), safe.path().join("log")).unwrap();
    drop(old);
    fs::remove_dir_all(&pools).unwrap();

    let mut new = Site::without_models(safe.path(), SandboxKind::Process);
    new.set_time(clock.now());
    let restore = |line: &str| {
        run(worker()
            .arg("restore")
            .args(line.split(' '))
            .current_dir(&safe))
    };
    restore("backup.age worker --identity other").expect(2, "cannot decrypt");
    shell("head -c -1 backup.age > cut.age");
    restore("cut.age worker --identity key").expect(2, "cannot unpack");
    restore("backup.age worker --identity key").expect(0, "");
    restore("backup.age worker --identity key").expect(1, "replaces nothing");
    shell(&format!("cp -a worker/. {}", new.path("").display()));
    let caught_up = new
        .owner("catch-up --log ../log", "")
        .expect(0, "")
        .says("put where the config names");
    assert!(!caught_up.stdout.contains("the approval") && new.path(&marker).exists());
    new.owner("replay 1", "").expect(0, "");
    new.commit(1, &model_ref("uid1").commitment_text());
    new.enter(2, "novice");
    new.cycle(&clock);
    assert_eq!(new.entry(2)["status"], "not_better");
    new.owner("approve list", "").says("valid");
}

#[test]
fn an_image_that_was_screened_after_the_backup_still_owns_its_files() {
    let Some(mut arena) = Arena::open() else {
        return;
    };
    arena.site.cycle(&arena.clock);
    arena.site.owner("backup backup", "").expect(0, "");
    let original = arena.push(1, "/app/kernel.cu");
    let copy = arena.push(2, "/opt/mine.cu");
    arena.commit(1, &original);
    arena.site.set_time(arena.clock.now());
    let running = arena.site.start();
    running.wait_for("/v1/reviews", |reviews| reviews["total"] == 1);
    follow(&arena.site, &running);
    assert_eq!(running.terminate(), Some(0));

    for name in ["store.sqlite-wal", "store.sqlite-shm"] {
        fs::remove_file(arena.site.path(name)).ok();
    }
    fs::rename(
        arena.site.path("backup/store.sqlite"),
        arena.site.path("store.sqlite"),
    )
    .unwrap();
    arena
        .site
        .owner("catch-up --log log.jsonl", "")
        .expect(0, "");
    arena.commit(2, &copy);
    arena.site.cycle(&arena.clock);
    assert_eq!(
        arena.expect(2, "awaiting_review", "mine.cu")["parents"][0]["uid"],
        1
    );
}

#[test]
fn a_restored_worker_runs_a_holder_whose_repo_is_gone() {
    let mut old = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    Site::package(1, "adept", &old.path("on-hub"));
    let hub = MockHub::serving(model_ref("remote"), old.path("on-hub"));
    let use_hub = |site: &mut Site| {
        site.set("models", "hub", true);
        site.set("models", "hub_endpoint", hub.url.as_str());
        site.commit(1, &model_ref("remote").commitment_text());
    };
    use_hub(&mut old);
    old.crown(&clock);
    old.owner("backup backup", "").expect(0, "");
    fs::remove_dir_all(old.path("cache")).unwrap();
    hub.change(|hub| hub.private = true);

    let mut new = restore(&old);
    use_hub(&mut new);
    let log = old.path("signed-log.jsonl");
    fs::copy(log, new.path("log.jsonl")).unwrap();
    new.owner("catch-up --log log.jsonl", "").expect(0, "");
    new.enter(2, "expert");
    new.cycle(&clock);
    assert!(new.entry(2)["score"].is_number(), "{}", new.entry(2));
}

#[test]
fn a_restore_finds_pools_that_the_config_names_from_above_or_by_the_lost_folders_path() {
    let disk = tempfile::tempdir().unwrap();
    let mut old = Site::under(disk.path(), SandboxKind::Process);
    fs::create_dir(disk.path().join("v4")).unwrap();
    fs::rename(
        old.path("pools/generalist"),
        disk.path().join("v4/generalist"),
    )
    .unwrap();
    old.set("pools", "sealed_dir", "../v4");
    old.set("pools", "v5_dir", old.path("pools").to_str().unwrap());
    std::os::unix::fs::symlink("nowhere", old.enter(1, "novice").join("link")).unwrap();
    let safe = tempfile::tempdir().unwrap();
    let backup = safe.path().join("backup");
    old.owner(&format!("backup {}", backup.display()), "")
        .expect(0, "the backup lacks")
        .says("not encrypted");
    old.owner("backup plain.age", "").expect(2, "--encrypt-to");
    assert!(
        backup.join("models/miner/base").exists(),
        "one bad model has cost the others"
    );
    drop(old);

    let command = |line: &str| run(worker().args(line.split(' ')).current_dir(&backup));
    command("catch-up --accept-loss").expect(0, "");
    command("pool check").expect(0, "");
}
