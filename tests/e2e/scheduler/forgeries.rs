//! What `audit` and `follow` make of a log and a state file that the worker's own key has signed.

use std::fs;
use std::path::Path;

use jiff::SignedDuration;
use reax_rules::audit::LOGIC_VERSION;
use reax_worker::publish::{Signed, Stamp};
use serde_json::{Value, json};

use super::history::honest_week;
use super::world::*;
use crate::support::forger::{Forger, decide_last_again, log_entries, signed_anew, time_of};
use crate::support::*;

const MODELS: &str = "spec-state.json";

fn honest() -> (Forger, Vec<Value>) {
    let world = honest_week();
    (Forger::of(&world.site), log_entries(&world.site))
}

fn draw_outcome(entry: &mut Value) -> &mut Value {
    &mut entry["record"]["decision"]["outcome"]["draw"]
}

/// The log up to the first entry whose text has this.
fn up_to(entries: &[Value], text: &str) -> Vec<Value> {
    let place = entries
        .iter()
        .position(|entry| entry.to_string().contains(text));
    entries[..=place.unwrap()].into()
}

fn check(dir: &Path) -> Ran {
    run(worker().args(["follow", "--check", "--state-dir"]).arg(dir))
}

/// Both commands refuse what is served, and `follow` installs nothing.
#[track_caller]
fn assert_refused(forger: &Forger, defect: &str) {
    forger.audit(&[]).expect(1, defect);
    let dir = tempfile::tempdir().unwrap();
    forger.follow(dir.path()).expect(1, defect);
    assert!(!dir.path().join(MODELS).exists());
    check(dir.path()).expect(1, "has failed");
}

#[test]
fn a_state_file_with_any_other_field_of_pay_than_the_log_gives_is_not_installed() {
    let (forger, entries) = honest();
    let dir = tempfile::tempdir().unwrap();
    fs::write(
        dir.path().join("approvals.json"),
        r#"{"version":1,"approvals":[]}"#,
    )
    .unwrap();
    forger.serve(&entries);
    forger.follow(dir.path()).expect(0, "");
    let good = fs::read(dir.path().join(MODELS)).unwrap();
    type Change = fn(&mut Value);
    fn champions(track: &mut Value) -> &mut Value {
        let key = track["champion"].as_str().unwrap().to_owned();
        &mut track["submissions"][key]
    }
    let changes: [(&str, Change); 6] = [
        ("stranger", |track| {
            track["submissions"]["stranger"] = champions(track).clone();
            track["champion"] = "stranger".into();
        }),
        ("/cochamps", |track| track["cochamps"] = json!([])),
        ("/champion_since_ts", |track| {
            champions(track)["champion_since_ts"] = 1.into()
        }),
        ("/nonproc", |track| {
            champions(track)["nonproc"] = 100.0.into()
        }),
        ("/reveal_void", |track| {
            champions(track)["reveal_void"] = true.into()
        }),
        ("it has nothing at", |track| {
            let submissions = track["submissions"].as_object_mut().unwrap();
            submissions.retain(|_, submission| submission["status"] != "former_champion");
        }),
    ];
    for (defect, change) in changes {
        forger.serve_with(&entries, |file| change(&mut file["tracks"]["generalist"]));
        forger.audit(&[]).expect(1, "where the log gives");
        let ran = forger.follow(dir.path()).expect(1, "where the log gives");
        assert!(ran.stderr.contains(defect), "{}", ran.stderr);
        assert!(fs::read(dir.path().join(MODELS)).unwrap() == good);
        check(dir.path()).expect(1, "has failed");
    }
    forger.mock.put(
        "/v1/remote/spec-state.json",
        mock_site::response(500, &[], b""),
    );
    let log = signed_anew(&forger.key, &entries).1;
    let saved_at = jiff::Timestamp::now().as_second();
    let none = r#"{"version":1,"approvals":[]}"#;
    let approvals = Signed::new(
        &forger.key,
        "approvals.json",
        none.into(),
        Stamp { saved_at, log },
    );
    forger.mock.put(
        "/v1/remote/approvals.json",
        mock_site::response(200, &approvals.headers(), &approvals.body),
    );
    forger.follow(dir.path()).expect(1, "500");
    check(dir.path()).expect(1, "has failed");
    forger.serve(&entries);
    forger.follow(dir.path()).expect(0, "");
    check(dir.path()).expect(0, "");
}

#[test]
fn a_gain_that_is_not_the_difference_of_the_scores_fails() {
    let (forger, entries) = honest();
    let mut entries = up_to(&entries, r#""over_holder":{"#);
    let results = draw_outcome(entries.last_mut().unwrap())["servings"].as_object_mut();
    for measured in results
        .unwrap()
        .values_mut()
        .filter_map(|result| result.get_mut("answered"))
    {
        let score = if measured["over_holder"].is_null() {
            99.0
        } else {
            1.0
        };
        for part in ["total", "t_eq", "n_eq"] {
            measured["score"][part] = score.into();
        }
    }
    decide_last_again(&mut entries);
    assert!(entries.last().unwrap().to_string().contains("passed"));
    forger.serve(&entries);
    assert_refused(
        &forger,
        "over the holder is not the difference of their scores",
    );
}

#[test]
fn a_tied_slot_that_ends_after_its_first_round_fails_or_is_reported() {
    let (forger, entries) = honest();
    let mut ending = up_to(&entries, r#""slot_ended""#).pop().unwrap();
    let mut entries = up_to(&entries, "round_played");
    let round_end = time_of(entries.last().unwrap());
    ending["at"] = json!(round_end);
    ending["record"]["decision"]["events"] =
        json!([{"crowned": {"slot": time(THURSDAY), "holders": [2]}}]);
    entries.push(ending);
    forger.serve(&entries);
    assert_refused(&forger, "the rules do not call for this decision");

    // After the slot's grace the rules do end it.
    entries.last_mut().unwrap()["at"] = json!(round_end + hours(12));
    decide_last_again(&mut entries);
    forger.serve(&entries);
    let report = forger.audit(&[]).expect(0, "").stdout;
    assert!(report.contains("due and not played: 2."), "{report}");
    assert!(
        report.contains("): a slot's round, due from 2030-01-10T1"),
        "{report}"
    );

    // The worker cannot skip that wait by dating the record ahead.
    let until_round_end = round_end.duration_since(jiff::Timestamp::now()).as_secs();
    let dir = tempfile::tempdir().unwrap();
    for command in [&["audit"][..], &["follow", "--once"]] {
        run(worker()
            .args(command)
            .args(["--url", &forger.mock.url, "--key", &forger.public_key()])
            .arg(format!("--max-ahead-s={}", until_round_end.max(0) + 600))
            .env("REAX_COMPETITIONS_STATE_DIR", dir.path()))
        .expect(1, "ahead of this machine's clock");
    }
    assert!(!dir.path().join(MODELS).exists());
}

#[test]
fn a_snapshot_that_is_logged_as_a_decision_fails() {
    let (forger, entries) = honest();
    let mut entries = up_to(&entries, r#""intake":"#);
    let record = &mut entries.last_mut().unwrap()["record"];
    let mut intake = record["intake"].take();
    *record = json!({"decision": {
        "outcome": {"snapshot": intake["chain"].take()},
        "events": intake["events"].take(),
        "logic": LOGIC_VERSION,
    }});
    forger.serve(&entries);
    assert_refused(&forger, "is logged as a decision");
}

#[test]
fn a_clock_that_is_set_back_after_a_draws_seed_gives_the_draw_up() {
    let (forger, entries) = honest();
    let mut entries = up_to(&entries, r#""over_holder":{"#);
    let verdict = entries.pop().unwrap();
    let from = time_of(entries.last().unwrap());
    let at = from - hours(2);
    let slip = json!({"slip": {"clock": {"from": from, "not_before": at}}});
    entries
        .push(json!({"at": at, "record": {"decision": {"outcome": slip, "logic": LOGIC_VERSION}}}));
    decide_last_again(&mut entries);
    forger.serve(&entries);
    assert_eq!(
        forger.audit(&["--json"]).expect(0, "").json()["tally"]["abandoned_draws"],
        1
    );
    entries.push(verdict);
    forger.serve(&entries);
    assert_refused(&forger, "the rules do not call for this decision");
}

#[test]
fn results_that_are_dropped_as_host_faults_are_counted_by_entry() {
    let (forger, entries) = honest();
    let mut entries = up_to(&entries, r#""over_holder":{"#);
    let count = |entries: &[Value]| {
        forger.serve(entries);
        let mut tally = forger.audit(&["--json"]).expect(0, "").json()["tally"].take();
        let rows = tally["host_faults_by_entry"].take();
        let of_models = rows
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["track"] == "generalist");
        (
            tally["host_faults"].as_u64().unwrap(),
            Vec::from_iter(of_models.map(|row| row["uid"].clone())),
        )
    };
    // The honest week has a host fault of an engine's, and a model that hangs.
    assert_eq!(count(&entries), (2, vec![json!(5)]));
    let mut void = entries.clone();
    draw_outcome(void.last_mut().unwrap())["servings"] = json!({"1": {"failed": "unknown"}});
    decide_last_again(&mut void);
    assert_eq!(count(&void), (6, Vec::from_iter((1..=5).map(Value::from))));
    let results = draw_outcome(entries.last_mut().unwrap())["servings"]
        .as_object_mut()
        .unwrap();
    results["2"] = json!({"failed": "host"});
    results.remove("3");
    decide_last_again(&mut entries);
    assert_eq!(count(&entries), (4, vec![json!(2), json!(3), json!(5)]));
    let report = forger.audit(&[]).expect(0, "").stdout;
    assert!(
        report.contains("host's fault: 4.\n  UID 2 (miner/uid2@"),
        "{report}"
    );
}

#[test]
fn a_bar_that_is_raised_for_the_open_draw_fails_however_it_is_dated() {
    let (forger, entries) = honest();
    let until_verdict = up_to(&entries, r#""over_holder":{"#);
    let opening = until_verdict
        .iter()
        .rfind(|entry| entry["record"]["draw"].is_object());
    let opened = time_of(opening.unwrap());
    let place = until_verdict.len() - 1;
    for (starts, at) in [
        (time(START), opened + minutes(1)),
        (opened, opened),
        (opened - minutes(1), time(START)),
    ] {
        let mut rulebook = entries[0].clone();
        let versions = rulebook["record"]["rulebook"]["versions"]
            .as_array_mut()
            .unwrap();
        let mut raised = versions[0].clone();
        raised["starts"] = json!(starts);
        raised["stage"]["min_gain"] = 1000.0.into();
        versions.push(raised);
        rulebook["at"] = json!(at);
        let mut entries = until_verdict.clone();
        entries.insert(place, rulebook);
        decide_last_again(&mut entries);
        forger.serve(&entries);
        assert_refused(&forger, "the rulebook changes for a time that has passed");
    }
}

#[test]
fn an_engine_that_is_crowned_early_or_measured_without_its_seed_fails() {
    let (forger, entries) = honest();
    let crowning = entries.iter().position(|entry| {
        let decision = &entry["record"]["decision"];
        decision["outcome"]["engine"].is_object()
            && decision["events"].to_string().contains("crowned")
    });
    let mut early = entries[..=crowning.unwrap()].to_vec();
    let before = time_of(&early[early.len() - 2]);
    assert!(before < time(TUESDAY));
    early.last_mut().unwrap()["at"] = json!(before);
    forger.serve(&early);
    assert_refused(&forger, "the rules do not call for this decision");

    let mut unseeded = up_to(&entries, "part_measured");
    unseeded.retain(|entry| entry["record"]["decision"]["outcome"]["engine"]["seeded"].is_null());
    forger.serve(&unseeded);
    assert_refused(&forger, "the rules do not call for this decision");
}

#[test]
fn a_fork_is_refused_also_if_it_is_longer_and_only_new_entries_are_fetched() {
    let (forger, entries) = honest();
    let dir = tempfile::tempdir().unwrap();
    let seen = up_to(&entries, "round_played");
    forger.serve(&seen);
    forger.follow(dir.path()).expect(0, "");

    // It passes an audit, since a reason is only wording.
    let fork: Vec<Value> = serde_json::from_str(
        &json!(entries)
            .to_string()
            .replace(r#""why""#, r#""because""#),
    )
    .unwrap();
    for (length, defect) in [
        (seen.len(), "a fork"),
        (fork.len(), "a fork"),
        (seen.len() - 1, "a rollback"),
    ] {
        forger.serve(&fork[..length]);
        forger.audit(&[]).expect(0, "");
        forger.follow(dir.path()).expect(1, defect);
        check(dir.path()).expect(1, defect);
    }
    forger.serve(&entries);
    forger.mock.requests.lock().unwrap().clear();
    forger.follow(dir.path()).expect(0, "");
    let requests = forger.mock.requests.lock().unwrap();
    let pages: Vec<_> = requests
        .iter()
        .filter(|request| request.contains("/v1/log"))
        .collect();
    assert!(
        pages.len() == 1 && pages[0].contains(&format!("offset={} ", seen.len())),
        "{pages:?}"
    );
}

#[test]
fn a_follower_goes_on_behind_a_newer_logic_and_reports_a_return_to_an_older_one() {
    let (forger, mut entries) = honest();
    let dir = tempfile::tempdir().unwrap();
    fs::write(
        dir.path().join("approvals.json"),
        r#"{"version":1,"approvals":[]}"#,
    )
    .unwrap();
    let at = json!(time_of(entries.last().unwrap()) + SignedDuration::from_secs(1));
    let mut newer = entries[0].clone();
    newer["at"] = at.clone();
    newer["record"]["rulebook"]["logic"] = (LOGIC_VERSION + 1).into();
    entries.push(newer);
    let with_new_field = |file: &mut Value| file["tracks"]["generalist"]["new"] = 1.into();
    forger.serve_with(&entries, with_new_field);
    forger
        .follow(dir.path())
        .expect(0, "the holders and places are checked; upgrade");
    forger.serve_with(&entries, |file| {
        file["tracks"]["generalist"]["cochamps"] = json!([])
    });
    forger.follow(dir.path()).expect(1, "where the log gives");

    entries.push(json!({"at": at, "record": {"of_a_later_release": {}}}));
    forger.serve_with(&entries, with_new_field);
    forger
        .follow(dir.path())
        .expect(0, "only signatures are checked; upgrade");
    forger.audit(&[]).expect(0, "upgrade");
    check(dir.path()).expect(1, "upgrade");

    entries.push(entries[0].clone());
    forger.serve(&entries);
    forger
        .follow(dir.path())
        .expect(1, "uses older logic than it once did");
    check(dir.path()).expect(1, "older logic");

    let unknown_kind = [
        entries[0].clone(),
        json!({"at": at, "record": {"of_a_later_release": {}}}),
    ];
    forger.serve(&unknown_kind);
    assert_refused(&forger, "unknown variant");
}
