//! Who is blamed when something fails, and what the worker does when it cannot go on.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use reax_common::clock::Clock;
use reax_jobs::model::samples;
use reax_rules::model::SandboxKind;
use reax_worker::chain::EMPTY_SNAPSHOT;

use crate::support::*;

#[track_caller]
fn assert_detail(site: &Site, uid: u8, text: &str) {
    let entry = site.entry(uid);
    assert!(entry["detail"].as_str().unwrap().contains(text), "{entry}");
}

#[test]
fn each_misbehaving_run_fails_alone_and_gets_no_score() {
    for kind in sandbox_kinds() {
        let mut site = Site::new(kind);
        site.misbehave("moody.sh");
        let moods = [
            ("crash", "exited with code 9", "no known cause"),
            ("flood", "not allowed out", "no known cause"),
            ("refuse", "cannot be loaded", "a strike"),
            ("skip", "not allowed out", "no known cause"),
        ];
        // Each mood costs seven containers, and only the first two end differently in one.
        let moods = if kind == SandboxKind::Docker {
            &moods[..2]
        } else {
            &moods
        };
        for (uid, (mood, ..)) in (1..).zip(moods) {
            fs::write(site.enter(uid, "expert").join(format!("{mood}.json")), "{}").unwrap();
        }
        site.enter(9, "expert");
        let log = site.run_once().expect(0, "").stderr;
        for (uid, (_, logged, published)) in (1..).zip(moods) {
            let failure = log
                .lines()
                .find(|line| line.contains(&format!("uid{uid}@")) && line.contains("failed"));
            assert!(failure.unwrap().contains(logged), "{log}");
            assert_detail(&site, uid, published);
            assert!(site.entry(uid)["score"].is_null());
        }
        assert_eq!(site.entry(9)["status"], "pending_confirm");
    }
}

#[test]
fn a_failure_that_the_control_shares_is_the_hosts_and_the_draw_is_kept() {
    let mut site = Site::new(SandboxKind::Process);
    site.misbehave("moody.sh");
    site.withdraw(1);
    site.run_once().expect(0, "canary");
    site.enter(1, "expert");
    fs::write(site.path("host-is-broken"), "").unwrap();
    site.run_once().expect(3, "host fault");
    assert_eq!(site.status()["activity"], "abstaining");
    assert!(
        site.store()
            .state()
            .unwrap()
            .model
            .entries
            .values()
            .all(|entry| entry.runs.is_empty())
    );

    fs::remove_file(site.path("host-is-broken")).unwrap();
    site.run_once().expect(0, "resuming draw 1");
    assert_eq!(site.entry(1)["status"], "pending_confirm");
    assert_eq!(site.status()["abstentions"], serde_json::json!([]));
}

#[test]
fn a_base_that_keeps_crashing_sends_its_entry_to_review() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.misbehave("moody.sh");
    site.enter(1, "expert");
    fs::write(site.model_dir("base").join("crash.json"), "{}").unwrap();
    site.cycle(&clock);
    assert_detail(&site, 1, "waiting for its base");
    site.cycle_when_due(&clock);
    site.cycle_when_due(&clock);
    assert_eq!(site.entry(1)["status"], "awaiting_review");
    assert_eq!(site.item_uses(), 300);
}

#[test]
fn without_a_legal_draw_the_worker_abstains_and_names_the_short_type() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    let path = site.path("pools/v51.N.jsonl");
    let rows = fs::read_to_string(&path).unwrap();
    let first: serde_json::Value = serde_json::from_str(rows.lines().next().unwrap()).unwrap();
    let short = first["task_type"].as_str().unwrap();
    let kept = rows
        .lines()
        .enumerate()
        .filter(|(index, row)| *index == 0 || !row.contains(short));
    fs::write(
        &path,
        kept.map(|(_, row)| row).collect::<Vec<_>>().join("\n"),
    )
    .unwrap();

    site.run_once().expect(3, short);
    assert_eq!(site.status()["draws"], 0);
    assert!(run(&mut site.command(&["status"])).stdout.contains(short));
}

#[test]
fn a_pool_that_others_can_read_is_not_drawn_from() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    fs::set_permissions(
        site.path("pools/v51.T.jsonl"),
        fs::Permissions::from_mode(0o644),
    )
    .unwrap();
    site.run_once().expect(3, "chmod");
    assert_eq!(site.status()["draws"], 0);
}

#[test]
fn a_torn_snapshot_is_no_withdrawal() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    site.run_once().expect(0, "");
    let whole = fs::read_to_string(site.path("commitments.json")).unwrap();
    fs::write(site.path("commitments.json"), &whole[..whole.len() / 2]).unwrap();
    site.run_once().expect(3, "at line");
    let as_saved_on_windows = format!("\u{feff}{}\r\n\r\n", whole.replace('\n', "\r\n"));
    fs::write(site.path("commitments.json"), as_saved_on_windows).unwrap();
    site.run_once().expect(0, "");
    assert_eq!(site.entry(1)["status"], "pending_confirm");
}

#[test]
fn an_older_snapshot_is_no_withdrawal() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    site.run_once().expect(0, "");
    fs::write(site.path("commitments.json"), EMPTY_SNAPSHOT).unwrap();
    site.run_once()
        .expect(3, "block 0, but block 1000 was seen");
    assert_eq!(site.entry(1)["status"], "pending_confirm");
}

#[test]
fn a_host_that_breaks_under_the_official_base_opens_no_draw() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.misbehave("breaks-host.sh");
    site.set("canary", "every_cycles", 100);
    site.enter(1, "adept");
    site.crown(&clock);
    let draws = site.status()["draws"].clone();

    let official = site.model_dir("official");
    samples::write("novice", &official).unwrap();
    fs::write(official.join("fails.json"), "{}").unwrap();
    site.set("models", "official_base", model_ref("official").to_string());
    site.enter(2, "expert");
    site.set_time(clock.now());
    site.run_once().expect(3, "cannot compare UID 1");
    assert_eq!(site.status()["draws"], draws);
}
