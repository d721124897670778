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

/// Puts `from`'s backup, pool, models and commitments in another machine's folder.
fn restore(from: &Site) -> Site {
    let to = Site::new(SandboxKind::Process);
    let mut copy = Command::new("cp");
    copy.arg("-a")
        .args(["backup/.", "pools", "models", "commitments.json"].map(|name| from.path(name)));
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
    .says("Caught up by");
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
fn a_restored_config_does_not_take_back_a_later_rulebook_unasked() {
    let (mut old, clock) = lost_worker();
    old.set_rule("copies", "by_likeness", false);
    follow(&old, &old.start());
    let new = restore(&old);
    new.set_time(clock.now());
    fs::copy(old.path("log.jsonl"), new.path("log.jsonl")).unwrap();
    new.owner("catch-up --log log.jsonl", "")
        .expect(1, "logged-rulebook.toml");

    let config = fs::read_to_string(new.path("worker.toml")).unwrap();
    let mut config: toml::Table = config.parse().unwrap();
    let logged = fs::read_to_string(new.path("logged-rulebook.toml")).unwrap();
    config.extend(logged.parse::<toml::Table>().unwrap());
    fs::write(new.path("worker.toml"), config.to_string()).unwrap();
    new.owner("catch-up --log log.jsonl", "").expect(0, "");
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
