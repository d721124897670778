//! Trusting a new runner: the canary, and running in upstream's shadow.

use reax_rules::model::SandboxKind;
use std::fs;

use serde_json::{Value, json};

use super::*;

const RERUN: &str = "the canary's answers have moved by";

#[test]
fn the_canary_runs_every_eighth_cycle_and_after_a_change_of_runner() {
    let mut site = Site::new(SandboxKind::Process);
    site.misbehave("moody.sh");
    let reruns = |site: &Site| site.run_once().expect(0, "").stderr.contains(RERUN);
    assert_eq!((1..=10).filter(|_| reruns(&site)).collect::<Vec<_>>(), [9]);
    site.set("sandbox", "runner", runner_path().to_str().unwrap());
    assert_eq!([reruns(&site), reruns(&site)], [true, false]);
}

#[test]
fn drift_is_a_host_fault_until_it_ends_or_the_owner_accepts_it() {
    let mut site = Site::new(SandboxKind::Process);
    site.misbehave("moody.sh");
    site.set("canary", "every_cycles", 2);
    let mut running = site.start();
    running.wait_for_log("kept as its reference");
    fs::write(site.path("host-drifts"), "").unwrap();
    running.wait_for_log("has drifted by");
    site.enter(1, "expert");
    running.wait_for_status(1, "queued");
    running.wait_for("/v1/state", |state| {
        state["activity"] == "abstaining" && state["waiting"] == 1 && state["draws"] == 0
    });
    site.owner("status", "").says("canary reset");

    fs::remove_file(site.path("host-drifts")).unwrap();
    running.wait_for_status(1, "pending_confirm");
    fs::write(site.path("host-drifts"), "").unwrap();
    running.wait_for("/v1/state", |state| state["activity"] == "abstaining");
    site.owner("canary reset", "").expect(0, "");
    running.wait_for("/v1/state", |state| state["activity"] == "idle");
}

#[test]
fn a_shadow_publishes_nothing_and_reports_where_upstream_differs() {
    let enter = || {
        let mut site = Site::new(SandboxKind::Process);
        for (sample, uid) in ["expert", "novice", "adept"].iter().zip(1..) {
            site.enter(uid, sample);
        }
        site
    };
    // A worker with another secret stands in for upstream's, whose file also lists each draw's items.
    let upstream = enter();
    let site = enter();
    fs::write(upstream.path("secret"), "77".repeat(32)).unwrap();
    upstream.run_once().expect(0, "");
    let mut file: Value =
        serde_json::from_slice(&fs::read(upstream.path("state/spec-state.json")).unwrap()).unwrap();
    let track = &mut file["tracks"]["generalist"];
    track["draws"] = json!({"1": {"item_ids": upstream.items_of(1)}});
    for submission in track["submissions"].as_object_mut().unwrap().values_mut() {
        match submission["uid"].as_u64() {
            Some(1) => submission["status"] = "not_better".into(),
            Some(2) => submission["score"] = (submission["score"].as_f64().unwrap() + 5.0).into(),
            _ => {}
        }
    }
    site.owner("run --once --shadow", "")
        .expect(2, "holds neither");
    fs::create_dir(site.path("state")).unwrap();
    fs::write(site.path("state/spec-state.json"), file.to_string()).unwrap();

    let mut shadow = site
        .command(&["run", "--shadow"])
        .stderr(fs::File::create(site.path("log")).unwrap())
        .spawn()
        .unwrap();
    let log = eventually("the report", || {
        Some(fs::read_to_string(site.path("log")).unwrap())
            .filter(|log| log.contains("our score is") && log.contains("our decision is"))
    });
    shadow.kill().and(shadow.wait()).unwrap();
    assert!(
        log.contains("our decision is passed, upstream's not_better")
            && !log.contains("serving the API"),
        "{log}"
    );

    site.owner("run --once --shadow state", "")
        .expect(1, "differences from upstream: 2")
        .says("on the same items: 3");
    let report: Value =
        serde_json::from_slice(&fs::read(site.path("shadow.json")).unwrap()).unwrap();
    let mut found: Vec<_> = report["differences"]
        .as_array()
        .unwrap()
        .iter()
        .map(|difference| format!("{} {}", difference["uid"], difference["what"]))
        .collect();
    found.sort();
    assert_eq!(found, [r#"1 "decision""#, r#"2 "score""#]);
    assert_eq!(fs::read_dir(site.path("state")).unwrap().count(), 1);
    assert_eq!(
        fs::read_to_string(site.path("state/spec-state.json")).unwrap(),
        file.to_string()
    );
}
