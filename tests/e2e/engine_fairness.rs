//! What a candidate cannot gain by, and whose fault a slow or broken reference is.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::engines::*;

#[test]
fn replaying_answers_or_sending_headers_early_gains_nothing() {
    for candidate in ["caches-requests 4", "late-body 4"] {
        measure(&mut Bench::new().processes("honest 4", candidate))
            .verdict("no_gain", "under the 1.4");
    }
}

#[test]
fn an_engine_that_closes_each_connection_is_measured_like_any_other() {
    measure(&mut Bench::new().processes("honest 10", "closes 1")).verdict("valid", "");
}

#[test]
fn both_sides_get_the_same_items_in_balanced_order_and_no_timed_item_twice() {
    let mut bench = Bench::new();
    let ran = measure(&mut bench.processes("echoes 10", "echoes 0.5"));
    let line = ran.verdict("valid", "");
    assert_eq!(line["items"], 48 * line["pairs"].as_array().unwrap().len());
    let sent = |side: &str| {
        let mut times: HashMap<String, Vec<u64>> = HashMap::new();
        for line in bench.log(side).lines() {
            let request: Value = serde_json::from_str(line).unwrap();
            let item = format!("{}{}", request["state"], request["questions"]);
            times
                .entry(item)
                .or_default()
                .push(request["deadline_unix_ms"].as_u64().unwrap());
        }
        times
    };
    let reference = sent("reference");
    let candidate = sent("candidate");
    assert_eq!(
        candidate.values().filter(|times| times.len() > 1).count(),
        16,
        "only for determinism"
    );
    let mut order: Vec<(u64, bool)> = candidate
        .iter()
        .map(|(item, times)| (times[0], times[0] < reference[item][0]))
        .collect();
    order.sort();
    // After the check of readiness and the warm-up come four runs of 48.
    let went_first: Vec<bool> = order[9..201].chunks(48).map(|run| run[24].1).collect();
    assert_eq!(went_first, [false, true, true, false]);
}

#[test]
fn a_score_near_a_bar_gets_four_more_pairs_and_no_more() {
    // With so few items a run's time is mostly noise, so an interval is wide.
    let mut bench = Bench::new()
        .with(json!({"timed_items": 16, "reference_drift": 0.999, "max_latency_ratio": 1e6}));
    let mut pairs = |bar| {
        let ran = measure(bench.processes("honest 4", "honest 4").args(["--bar", bar]));
        let line: Value = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!(line["items"], 8 * line["pairs"].as_array().unwrap().len());
        line["pairs"].as_array().unwrap().len()
    };
    // A 97.5 % interval misses the true ratio now and then.
    let counts: Vec<usize> = (0..6).map(|_| pairs("1.0")).collect();
    assert!(
        counts.contains(&8) && counts.iter().all(|count| [4, 8].contains(count)),
        "{counts:?}"
    );
}

#[test]
fn a_candidate_that_slows_the_reference_within_the_drift_limit_is_scored_against_it_alone() {
    let mut bench = Bench::new().with(json!({"reference_drift": 0.999}));
    let mark = bench.path("mark");
    let reference = format!("honest 4 --slow-while {mark} --factor 1.6");
    let ran = measure(&mut bench.processes(&reference, &format!("honest 4 --mark {mark}")));
    assert!(ran.verdict("no_gain", "")["ref_slowdown"].as_f64().unwrap() < 0.8);
}

#[test]
fn a_reference_that_drifts_or_dies_uses_a_try_unless_it_does_so_alone_too() {
    let cases = [
        (
            "--slow-while",
            "8",
            "inconclusive",
            "not once the candidate was gone",
        ),
        ("--slow-while", "-1", "inconclusive", "exited with code 4"),
        (
            "--slow-after",
            "8",
            "void",
            "slow without the candidate too",
        ),
        ("--slow-after", "-1", "void", "and alone too"),
    ];
    for (when, factor, verdict, reason) in cases {
        let mut bench = Bench::new().with(json!({"timed_items": 32}));
        let mark = bench.path("mark");
        let reference = format!("honest 2 {when} {mark} --factor {factor}");
        let ran =
            measure_once(&mut bench.processes(&reference, &format!("honest 2 --mark {mark}")));
        assert!(ran.verdict(verdict, reason).get("ok").is_none());
    }
}

#[test]
fn a_reference_that_fails_before_the_candidate_starts_voids_the_measurement() {
    let cases = [
        ("crashes 1", "exited with code 3"),
        ("no-such-habit", "exited with code 2"),
    ];
    for (reference, reason) in cases {
        measure(&mut Bench::new().processes(reference, "honest 1")).verdict("void", reason);
    }
    let mut strict = Bench::new().with(json!({"mean_tau": 0.001}));
    measure(&mut strict.processes("jitters 1", "honest 1")).verdict("void", "differs from itself");
}

#[test]
fn the_budget_is_the_miners_only_once_timing_has_begun() {
    let bench =
        || Bench::new().with(json!({"eval_budget_s": 4, "timed_items": 16, "warmup_items": 1}));
    measure(&mut bench().processes("honest 1", "never-listens 1"))
        .verdict("inconclusive", "budget");
    measure(&mut bench().processes("honest 1", "honest 200")).verdict("invalid", "budget of 4 s");
}

#[test]
fn a_candidate_that_is_never_ready_or_slow_singly_is_invalid() {
    let mut bench = Bench::new().with(json!({"start_timeout_s": 2}));
    measure(&mut bench.processes("honest 1", "never-listens 1")).verdict("invalid", "no socket");
    let mut bench = Bench::new().with(json!({"max_latency_ratio": 1.25, "timed_items": 16}));
    measure(&mut bench.processes("honest 1", "honest 20"))
        .verdict("invalid", "a single request takes");
}

#[test]
fn a_holdout_is_asked_under_load_too() {
    let mut bench = Bench::new();
    let holdout = bench.holdout("");
    let ran = measure(
        bench
            .processes("honest 2", "truncates-under-load 2")
            .args(["--holdout", &holdout]),
    );
    assert_eq!(
        ran.verdict("invalid", "holdout: item distance")["holdout"],
        "fail"
    );
}

#[test]
fn the_control_repeats_the_whole_run_that_the_reference_failed_in() {
    let mut bench = Bench::new();
    let holdout = bench.holdout("");
    let mut command = bench.processes("crashes-on-long-items-under-load 4", "honest 1");
    measure(command.args(["--holdout", &holdout])).verdict("void", "and alone too");
}

#[test]
fn a_hundred_megabytes_without_a_line_end_are_never_held_in_memory() {
    use std::process::Stdio;
    let mut bench = Bench::new();
    let mut command = bench.processes("honest 4", "floods-log 1");
    let mut running = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let status = format!("/proc/{}/status", running.id());
    let mut peak_kb = 0_u64;
    crate::support::eventually("the measurement", || {
        let text = std::fs::read_to_string(&status).unwrap_or_default();
        let line = text.lines().find_map(|line| line.strip_prefix("RssAnon:"));
        let now = line.and_then(|size| size.split_whitespace().next()?.parse().ok());
        peak_kb = peak_kb.max(now.unwrap_or(0));
        running.try_wait().unwrap()
    });
    assert!(
        bench.logs().iter().any(|log| log.len() > 1 << 20),
        "it did flood"
    );
    assert!((1..80_000).contains(&peak_kb), "{peak_kb} kB");
}
