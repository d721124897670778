//! A store that is rolled back, forked or changed.

use std::fs;

use reax_common::clock::Clock;
use reax_rules::model::SandboxKind;
use reax_store::StoreError;
use rusqlite::Connection;

use super::{assert_doctor_fails, diagnosis};
use crate::support::*;

const KEPT: &str = "signed-log.jsonl";

fn log(site: &Site) -> String {
    let mut text = String::new();
    let read = site.store().read_log(0, |line| {
        text += &format!("{line}\n");
        Ok::<_, StoreError>(())
    });
    read.unwrap();
    text
}

#[track_caller]
fn change(site: &Site, statement: &str) {
    let connection = Connection::open(site.path("store.sqlite")).unwrap();
    assert!(
        connection.execute(statement, []).unwrap() > 0,
        "{statement}"
    );
}

fn drawn_once() -> Site {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    site.run_once().expect(0, "is pending_confirm");
    site
}

#[test]
fn a_store_that_a_damaged_wal_has_rolled_back_signs_nothing_until_it_has_caught_up() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    let running = site.start();
    running.wait_for_status(1, "pending_confirm");
    site.verify(&running);
    let published = log(&site);
    let uses = site.store().usage().unwrap();
    // This is `kill -9`.
    drop(running);
    let state_file = fs::read(site.path("state/spec-state.json")).unwrap();
    let mut wal = fs::read(site.path("store.sqlite-wal")).unwrap();
    let middle = wal.len() / 2;
    wal[middle] ^= 1;
    fs::write(site.path("store.sqlite-wal"), wal).unwrap();

    let remedy = "run `reax-worker catch-up`";
    site.run_once().expect(1, remedy);
    let rolled_back = log(&site);
    assert!(rolled_back.len() < published.len());
    site.owner("review hold 1", "why").expect(2, remedy);
    site.owner("status", "").expect(2, remedy);
    site.owner("review", "").expect(2, remedy);
    site.owner("export-state --to out", "").expect(2, remedy);
    assert_doctor_fails(&site, "store", "rolled back");
    site.owner("backup backup", "").expect(0, "");
    assert!(log(&site) == rolled_back);
    assert!(fs::read(site.path("state/spec-state.json")).unwrap() == state_file);

    site.owner("catch-up", "").expect(0, "").says("can start");
    assert!(log(&site) == published && site.store().usage().unwrap() == uses);
    assert!(diagnosis(&site, "store").starts_with("ok"));
    site.enter(2, "novice");
    let running = site.start();
    running.wait_for_status(2, "not_better");
    site.verify(&running);
}

#[test]
fn a_second_log_of_the_same_length_is_refused_and_a_backup_takes_the_published_one() {
    let site = drawn_once();
    site.owner("backup backup", "").expect(0, "");
    let copy = |from: &str, to: &str| fs::copy(site.path(from), site.path(to)).unwrap();
    copy("store.sqlite", "before.sqlite");
    site.owner("review hold 1", "the first").expect(0, "");
    let published = log(&site);
    // As an owner does who has lost the kept log, and gives no other copy.
    copy("before.sqlite", "store.sqlite");
    fs::remove_file(site.path(KEPT)).unwrap();
    site.owner("catch-up", "").expect(0, "");
    site.owner("review hold 1", "the second").expect(0, "");
    fs::write(site.path(KEPT), &published).unwrap();
    assert_eq!(log(&site).lines().count(), published.lines().count());

    site.run_once().expect(1, "not the one that was published");
    assert_doctor_fails(&site, "store", "not the one that was published");
    site.owner("catch-up", "").expect(1, "--accept-loss");
    copy("store.sqlite", "forked.sqlite");
    copy("backup/store.sqlite", "store.sqlite");
    site.owner("catch-up", "").expect(0, "");
    assert!(log(&site) == published);

    copy("forked.sqlite", "store.sqlite");
    site.owner("catch-up --accept-loss", "")
        .expect(0, "given-up")
        .says("Lost: the published log");
    site.run_once().expect(0, "");
}

#[test]
fn a_backup_in_another_folder_still_needs_the_published_log() {
    let site = drawn_once();
    site.owner("backup backup", "").expect(0, "");
    let mut catch_up = site.worker();
    catch_up.arg("catch-up").current_dir(site.path("backup"));
    run(&mut catch_up).expect(1, "no log was given");
}

#[test]
fn a_changed_missing_or_extra_event_is_never_believed_and_the_start_repairs_it() {
    let mut site = Site::new(SandboxKind::Process);
    site.set("api", "area_scores", false);
    site.enter(1, "expert");
    site.cycle(&Clock::default());
    site.set("api", "area_scores", true);
    let state = site.store().state().unwrap();
    for (number, damage) in [
        r#"UPDATE events SET event = replace(event, '"uid":1,', '"uid":7,') WHERE seq = 1"#,
        r#"UPDATE events SET event = replace(event, '"total":', '"total":1') WHERE event LIKE '{"scored%'"#,
        "UPDATE events SET at = '3' || substr(at, 2) WHERE seq = 2",
        "DELETE FROM events WHERE seq = 2",
        "DELETE FROM events WHERE seq = (SELECT max(seq) FROM events)",
        r#"INSERT INTO events (at, rules, event) SELECT at, rules, '{"restarted":{"entry":1}}' FROM events LIMIT 1"#,
        "UPDATE events SET seq = seq + 100 WHERE seq > 1",
        "UPDATE announcements SET seed_block = 7000",
    ]
    .into_iter()
    .enumerate()
    {
        change(&site, damage);
        site.owner("status", "").expect(3, "reax-worker catch-up");
        let repair = if number == 0 {
            assert_doctor_fails(&site, "store", "event 1 is damaged");
            "catch-up"
        } else {
            "run --once"
        };
        site.owner(repair, "").expect(0, "repaired from its signed log");
        assert!(site.store().state().unwrap() == state, "{damage}");
    }
}

#[test]
fn a_damaged_log_is_repaired_from_the_kept_copy_and_that_from_the_store() {
    let site = drawn_once();
    let published = log(&site);
    let wrong_uid =
        r#"UPDATE log SET line = replace(line, '"uid":1,', '"uid":7,') WHERE number = 2"#;
    for damage in [
        wrong_uid,
        "UPDATE log SET line = substr(line, 1, length(line) - 10) || '00000000\"}' WHERE number = 3",
        "DELETE FROM log WHERE number = 1",
        "UPDATE log SET number = 99 WHERE number = (SELECT max(number) FROM log)",
    ] {
        change(&site, damage);
        assert_doctor_fails(&site, "store", "log is damaged");
        site.run_once().expect(0, "repairing it from a copy");
        assert!(log(&site) == published, "{damage}");
    }
    change(&site, "DELETE FROM log WHERE number > 4");
    site.run_once().expect(1, "rolled back");
    site.owner("catch-up", "").expect(0, "");
    assert!(log(&site) == published);

    let kept = || fs::read_to_string(site.path(KEPT)).unwrap();
    let cut = published[..published.len() - 99].into();
    for damaged in [published.replacen("uid", "u\nd", 1), cut] {
        fs::write(site.path(KEPT), damaged).unwrap();
        site.run_once().expect(0, "");
        assert!(kept() == published);
    }

    // A folder of the released version has no kept log.
    fs::rename(site.path(KEPT), site.path("validators.jsonl")).unwrap();
    change(&site, "DELETE FROM notes WHERE key = 'log is kept/'");
    change(&site, wrong_uid);
    site.run_once().expect(3, "`--log FILE`");
    site.owner("catch-up --log validators.jsonl", "")
        .expect(0, "");
    site.run_once().expect(0, "");
    assert!(log(&site) == published && kept() == published);
}

#[test]
fn a_store_that_has_lost_its_kept_log_signs_nothing_until_it_has_caught_up() {
    let site = drawn_once();
    let copy = |from: &str, to: &str| fs::copy(site.path(from), site.path(to)).unwrap();
    copy("store.sqlite", "before.sqlite");
    site.owner("review hold 1", "a doubt").expect(0, "");
    let published = log(&site);
    fs::rename(site.path(KEPT), site.path("validators.jsonl")).unwrap();
    copy("before.sqlite", "store.sqlite");
    let rolled_back = log(&site);

    let lost = "signed-log.jsonl is missing or empty";
    site.run_once().expect(1, lost);
    fs::write(site.path(KEPT), "").unwrap();
    site.run_once().expect(1, lost);
    site.owner("review hold 1", "another").expect(2, lost);
    site.owner("status", "").expect(0, lost);
    assert_doctor_fails(&site, "store", lost);
    assert!(log(&site) == rolled_back);

    site.owner("catch-up --log validators.jsonl", "")
        .expect(0, "");
    site.run_once().expect(0, "");
    assert!(log(&site).starts_with(&published));

    fs::remove_file(site.path(KEPT)).unwrap();
    site.run_once().expect(1, lost);
    site.owner("catch-up", "").expect(0, "taken as it is");
    site.run_once().expect(0, "");
    assert!(diagnosis(&site, "store").starts_with("ok"));
}

#[test]
fn a_deleted_or_lowered_use_count_is_repaired_at_the_start() {
    let site = drawn_once();
    let first = "(SELECT min(item) FROM item_uses)";
    let repair = |damage: &str| {
        let uses = site.store().usage().unwrap();
        change(&site, damage);
        site.run_once().expect(0, "use counts repaired");
        assert!(site.store().usage().unwrap() == uses, "{damage}");
    };
    repair("DELETE FROM item_uses");
    repair(&format!(
        "UPDATE item_uses SET count = 0 WHERE item = {first}"
    ));

    // As an import or `pool reveal` leaves them: no draw explains these uses.
    change(
        &site,
        &format!("UPDATE item_uses SET count = 4294967295 WHERE item = {first}"),
    );
    change(&site, "INSERT INTO item_uses VALUES ('of upstream', 7, 0)");
    site.run_once().expect(0, "");
    repair("DELETE FROM item_uses");
}
