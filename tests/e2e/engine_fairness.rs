//! What a candidate cannot gain by, and whose fault a broken reference is.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::engines::*;

#[test]
fn sending_headers_early_gains_nothing() {
    measure(&mut Bench::live().processes("honest 25", "late-body 25"))
        .verdict("no_gain", "under the 1.4");
}

#[test]
fn an_engine_that_closes_each_connection_is_measured_like_any_other() {
    measure(&mut Bench::recorded().processes("honest 10", "closes 1")).verdict("valid", "");
}

#[test]
fn both_sides_get_the_same_items_in_balanced_order_and_no_timed_item_twice() {
    let mut bench = Bench::recorded();
    let ran = measure(&mut bench.processes("echoes 10", "echoes 1"));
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
fn a_reference_that_fails_before_the_candidate_starts_voids_the_measurement() {
    let cases = [
        ("crashes 1", "exited with code 3"),
        ("no-such-habit", "exited with code 2"),
    ];
    for (reference, reason) in cases {
        measure(&mut Bench::live().processes(reference, "honest 1")).verdict("void", reason);
    }
    let mut strict = Bench::live().with(json!({"mean_tau": 0.001}));
    measure(&mut strict.processes("jitters 1", "honest 1")).verdict("void", "differs from itself");
}

#[test]
fn a_budget_that_ends_before_timing_has_begun_is_not_the_miners_fault() {
    let mut bench = Bench::live().with(json!({"eval_budget_s": 4}));
    measure(&mut bench.processes("honest 1", "never-listens 1")).verdict("inconclusive", "budget");
}

#[test]
fn a_candidate_that_is_never_ready_is_invalid() {
    let mut bench = Bench::live().with(json!({"start_timeout_s": 2}));
    measure(&mut bench.processes("honest 1", "never-listens 1")).verdict("invalid", "no socket");
}

#[test]
fn a_holdout_is_asked_under_load_too() {
    let mut bench = Bench::live();
    let holdout = bench.holdout("");
    let ran = measure(
        bench
            .processes("honest 25", "truncates-under-load 10")
            .args(["--holdout", &holdout]),
    );
    assert_eq!(
        ran.verdict("invalid", "holdout: item distance")["holdout"],
        "fail"
    );
}

#[test]
fn the_control_repeats_the_whole_run_that_the_reference_failed_in() {
    let mut bench = Bench::live();
    let holdout = bench.holdout("");
    let mut command = bench.processes("crashes-on-long-items-under-load 25", "honest 1");
    measure(command.args(["--holdout", &holdout])).verdict("void", "and alone too");
}

#[test]
fn a_hundred_megabytes_without_a_line_end_are_never_held_in_memory() {
    use std::process::Stdio;
    let mut bench = Bench::live();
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

#[test]
fn a_reference_that_is_slow_to_start_takes_nothing_from_the_candidates_budget() {
    let mut bench = Bench::live().with(json!({"eval_budget_s": 10}));
    measure(&mut bench.processes("honest 25 --start-s 9", "honest 1")).verdict("valid", "");
}

#[test]
fn an_engine_that_seems_to_have_been_killed_loses_only_a_try() {
    measure(&mut Bench::live().processes("honest 25", "seems-killed 1"))
        .verdict("inconclusive", "code 137");
}

#[test]
fn seeming_to_be_killed_buys_no_second_sample_of_the_holdout() {
    let mut bench = Bench::recorded();
    let holdout = bench.holdout("");
    let mut command = bench.processes("honest 10", "seems-killed-by-long-items 2");
    measure(command.args(["--holdout", &holdout])).verdict("invalid", "holdout");
}

#[test]
fn a_preview_shows_the_speed_up_on_its_holdout() {
    let mut bench = Bench::recorded();
    let holdout = bench.holdout("");
    let mut speedup = |candidate| {
        let mut command = bench.processes("honest 10", candidate);
        let line = measure(command.args(["--holdout", &holdout])).verdict("valid", "");
        line["holdout_speedup"].as_f64().unwrap()
    };
    assert!(speedup("honest 2") > 3.0);
    assert!(speedup("slow-on-long-items 2") < 1.0);
}
