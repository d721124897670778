//! The verdicts that depend on a speed, judged on recorded timings with the published limits.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use reax_jobs::engine::Client;
use reax_protocol::engine::{SOCKET_ENV, TOKEN_FILE_ENV};
use sealed_pools::engine::Items;
use serde_json::{Value, json};

use crate::support::engines::*;
use crate::support::*;

const RECORDED_PACES_MS: [u32; 7] = [1, 2, 4, 10, 11, 16, 20];
/// A prime, so that no two timed runs of a session get the same timings.
const RECORDED_ANSWERS: usize = 101;

fn score(line: &Value) -> f64 {
    line["score"].as_f64().unwrap()
}

#[tokio::test]
#[ignore = "rewrites the recorded timings, and needs an idle machine"]
async fn record_timings() {
    let mut rows = BTreeMap::new();
    for pace_ms in RECORDED_PACES_MS {
        let bench = Bench::live();
        let socket = bench.path("engine.sock");
        let mut engine = Command::new(gallery_engine())
            .args(["honest", &pace_ms.to_string()])
            .env(SOCKET_ENV, &socket)
            .env(TOKEN_FILE_ENV, bench.write("token", "token"))
            .spawn()
            .unwrap();
        let client = eventually("the engine's socket", || {
            Client::open(socket.as_ref(), "token", 20.0).ok()
        });
        let asked = client.ask(&Items::public(RECORDED_ANSWERS, false), 1).await;
        engine.kill().unwrap();
        engine.wait().unwrap();

        let batch = asked.unwrap();
        let overhead_ms = 1e3 / batch.rate() - f64::from(pace_ms);
        assert!(overhead_ms < 2.0, "the machine is busy: {overhead_ms} ms");
        let microseconds = |seconds: &f64| (seconds * 1e6) as u64;
        let timings_us: Vec<u64> = batch.latencies_s.iter().map(microseconds).collect();
        rows.insert(pace_ms, format!("  \"{pace_ms}\": {}", json!(timings_us)));
    }
    let rows = Vec::from_iter(rows.into_values()).join(",\n");
    fs::write(repo_path(RECORDED_TIMINGS), format!("{{\n{rows}\n}}\n")).unwrap();
}

#[test]
fn twice_as_fast_and_a_tenth_faster_are_valid_and_score_their_speed() {
    let timings = fs::read(repo_path(RECORDED_TIMINGS)).unwrap();
    let timings: BTreeMap<u32, Vec<f64>> = serde_json::from_slice(&timings).unwrap();
    let total = |pace_ms| timings[&pace_ms].iter().sum::<f64>();
    for pace_ms in [20, 11] {
        let reference = format!("honest {pace_ms}");
        let ran = measure(&mut Bench::recorded().processes(&reference, "honest 10"));
        let line = ran.verdict("valid", "");
        let speed = total(pace_ms) / total(10);
        assert!((score(&line) / speed - 1.0).abs() < 0.02, "{line}");
    }
}

#[test]
fn an_identical_engine_and_one_that_replays_answers_gain_nothing() {
    for candidate in ["honest 10", "caches-requests 10"] {
        let ran = measure(&mut Bench::recorded().processes("honest 10", candidate));
        ran.verdict("no_gain", "under the 1.03");
    }
}

#[test]
fn a_score_near_a_bar_gets_four_more_pairs_and_no_more() {
    let measure_against = |bar: f64| {
        let mut bench = Bench::recorded().with(json!({"timed_items": 16}));
        let mut command = bench.processes("honest 4", "honest 2");
        let line = measure(command.args(["--bar", &bar.to_string()])).json();
        let pairs = line["pairs"].as_array().unwrap().len();
        assert_eq!(line["items"], 8 * pairs);
        (pairs, score(&line))
    };
    let (pairs, score) = measure_against(10.0);
    assert_eq!(pairs, 4);
    assert_eq!(measure_against(score).0, 8);
}

#[test]
fn a_candidate_that_slows_the_reference_within_the_drift_limit_is_scored_against_it_alone() {
    let mut bench = Bench::recorded();
    let mark = bench.path("mark");
    let reference = format!("honest 10 --slow-while {mark} --factor 1.1");
    let ran = measure(&mut bench.processes(&reference, &format!("honest 10 --mark {mark}")));
    let line = ran.verdict("no_gain", "");
    assert!(line["ref_slowdown"].as_f64().unwrap() < 0.95, "{line}");
}

#[test]
fn a_reference_that_drifts_or_dies_uses_a_try_unless_it_does_so_alone_too() {
    let cases = [
        (
            "--slow-while",
            "2",
            "inconclusive",
            "not once the candidate was gone",
        ),
        ("--slow-while", "-1", "inconclusive", "exited with code 4"),
        (
            "--slow-after",
            "2",
            "void",
            "slow without the candidate too",
        ),
        ("--slow-after", "-1", "void", "and alone too"),
    ];
    for (when, factor, verdict, reason) in cases {
        let mut bench = Bench::recorded();
        let mark = bench.path("mark");
        let reference = format!("honest 10 {when} {mark} --factor {factor}");
        let ran = measure(&mut bench.processes(&reference, &format!("honest 10 --mark {mark}")));
        assert!(ran.verdict(verdict, reason).get("ok").is_none());
    }
}

#[test]
fn a_candidate_that_is_slow_singly_is_invalid() {
    measure(&mut Bench::recorded().processes("honest 10", "honest 16"))
        .verdict("invalid", "a single request takes");
}

#[test]
fn a_budget_that_ends_in_the_timed_runs_is_the_miners_fault() {
    // The steps before the timed runs take about a quarter of it, and those runs over twice.
    let params = json!({"eval_budget_s": 300, "timed_items": 16, "warmup_items": 1});
    let mut bench = Bench::recorded().with(params);
    measure(&mut bench.processes("honest 1", "honest 20")).verdict("invalid", "budget of 300 s");
}
