//! `reax-engine-eval`'s flags, lines, files and exit codes, for one model and for a composite.

use std::fs;

use serde_json::{Value, json};

use crate::support::engines::*;
use crate::support::*;

const UPSTREAM_FIELDS: [&str; 18] = [
    "candidate",
    "digest",
    "track",
    "ok",
    "reason",
    "score",
    "throughput",
    "ref_throughput",
    "latency_p50_s",
    "ref_latency_p50_s",
    "mean_distance",
    "max_distance",
    "top_agreement",
    "probe_max_distance",
    "determinism_max_distance",
    "items",
    "block",
    "session",
];

fn keys(object: &Value) -> Vec<&str> {
    object
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect()
}

fn read_json(path: &str) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// A composite of two text models and one with pictures.
fn composite(bench: &mut Bench, candidate: &str) -> std::process::Command {
    let reference = bench.process("honest 10");
    let candidate = bench.process(candidate);
    let mut models =
        [("a", 0.5), ("b", 0.3), ("pics", 0.2)].map(|(name, w)| bench.model(name, &reference, w));
    models[2]["vision"] = json!(true);
    let config = bench.config(json!({"name": "trio", "models": models}));
    let mut command = bench.command();
    command.args([
        "--config",
        &config,
        "--track",
        "trio",
        "--candidate",
        &candidate,
    ]);
    command
}

#[test]
fn each_candidate_gets_upstreams_line_and_the_exit_code_is_0_unless_strict() {
    let mut bench = Bench::recorded();
    let wrong = bench.process("drifts 1");
    let out = bench.path("report.json");
    let mut command = bench.processes("honest 10", "honest 1");
    let ran = measure(command.args(["--candidate", &wrong, "--out", &out, "--gpu", "99"]));
    let lines: Vec<Value> = ran
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let [good, bad] = &lines[..] else {
        panic!("{}", ran.stdout)
    };
    assert!(
        UPSTREAM_FIELDS
            .iter()
            .all(|field| keys(good).contains(field) && keys(bad).contains(field))
    );
    assert_eq!(
        (&good["ok"], &good["verdict"], &good["reason"]),
        (&json!(true), &json!("valid"), &json!(""))
    );
    assert!(
        good["interval"][0].as_f64() <= good["score"].as_f64()
            && good["score"].as_f64() <= good["interval"][1].as_f64()
    );
    assert_eq!(
        (&good["max_distance"], &good["top_agreement"]),
        (&json!(0.0), &json!(1.0))
    );
    assert_eq!(
        good["commitment"],
        format!("reax-eng/1:s1-fast:{}", image_of("honest 1"))
    );
    assert!(
        ["GPU memory", "holdout", "pins"]
            .iter()
            .all(|topic| good["unmeasured"].to_string().contains(topic))
    );
    assert_eq!(
        (&bad["ok"], &bad["score"], &bad["interval"]),
        (&json!(false), &json!(0.0), &Value::Null)
    );
    assert_eq!(bad["commitment"], Value::Null);
    assert_eq!(ran.stderr.matches("reax-eng/1").count(), 1);
    assert!(ran.stderr.contains("s1-fast, which is retired"));
    assert!(ran.stderr.contains("Decisions/s") && ran.stderr.contains("Not measured"));

    let report = read_json(&out);
    assert_eq!(keys(&report), ["track", "params", "reference", "results"]);
    assert_eq!(
        (&report["results"], &report["params"]["timed_items"]),
        (&json!(lines), &json!(96))
    );
    run(command.arg("--strict")).expect(1, "not every candidate is valid");
}

#[test]
fn under_the_bar_an_image_is_ok_but_no_gain() {
    let mut bench = Bench::recorded();
    let mut command = bench.processes("honest 10", "honest 1");
    let ran = run(command.args(["--bar", "50", "--strict"])).expect(1, "");
    assert_eq!(ran.verdict("no_gain", "under the 50")["ok"], true);
}

#[test]
fn a_seed_repeats_a_failed_gate_and_the_dump_has_both_answers() {
    let mut bench = Bench::recorded();
    let mut dump = |seed: Option<String>, folder: &str| {
        let folder = bench.path(folder);
        let mut command = bench.processes("honest 1", "drifts 1");
        command
            .args(["--dump", &folder])
            .args(seed.iter().flat_map(|seed| ["--seed", seed]));
        let line = measure(&mut command).verdict("invalid", "mean distance");
        let file = fs::read_dir(folder)
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path();
        (line["seed"].to_string(), fs::read_to_string(file).unwrap())
    };
    let (seed, first) = dump(None, "first");
    assert_eq!(dump(Some(seed), "again").1, first);
    assert_ne!(dump(None, "other").1, first);
    let worst: Value = serde_json::from_str(first.lines().next().unwrap()).unwrap();
    assert!(
        worst["distance"].as_f64().unwrap() >= 0.6
            && worst["request"]["questions"]["q"].is_object()
    );
    assert!(
        keys(&worst["candidate"]) == keys(&worst["reference"])
            && worst["candidate"] != worst["reference"]
    );
}

#[test]
fn a_composite_weighs_its_declared_models_and_counts_the_others_as_one() {
    let mut bench = Bench::recorded();
    let out = bench.path("report.json");
    let ran =
        measure(composite(&mut bench, "honest 1").args(["--models", " PICS, a", "--out", &out]));
    let line = ran.verdict("valid", "");
    let score = |name: &str| line["parts"][name]["score"].as_f64().unwrap();
    assert!(
        (line["score"].as_f64().unwrap() - score("a").powf(0.5) * score("pics").powf(0.2)).abs()
            < 1e-9
    );
    assert_eq!(line["declared"], json!(["a", "pics"]));
    assert_eq!(
        line["parts"]["b"],
        json!({"model": "b", "weight": 0.3, "declared": false, "floor": 0.98, "score": 1.0})
    );
    assert_eq!(
        (&line["throughput"], &line["mean_distance"]),
        (&json!(0.0), &Value::Null)
    );
    let header: Value = serde_json::from_str(ran.stderr.lines().next().unwrap()).unwrap();
    assert_eq!(header["declared_from"], "--models");
    assert_eq!(
        keys(&read_json(&out)),
        [keys(&header), vec!["references", "results"]].concat()
    );
}

#[test]
fn the_first_model_to_fail_a_gate_or_its_floor_ends_a_composite() {
    let line = measure(&mut composite(
        &mut Bench::recorded(),
        "drifts 1 --only-for b",
    ))
    .verdict("invalid", "b: warm-up");
    assert_eq!(
        (&line["parts"]["a"]["ok"], &line["parts"]["b"]["ok"]),
        (&json!(true), &json!(false))
    );
    assert!(line["parts"]["pics"].get("score").is_none() && line["score"] == 0.0);

    let params = json!({"reference_noise_std": 0.1, "max_latency_ratio": 20});
    let mut bench = Bench::recorded().with(params);
    measure(&mut composite(&mut bench, "honest 20"))
        .verdict("invalid", "under the floor of 0.7000");
}

#[test]
fn a_cache_that_ignores_the_question_is_caught_on_pictures_too() {
    let mut bench = Bench::recorded();
    let mut command = composite(&mut bench, "caches-by-state 1");
    measure(command.args(["--models", "pics", "--weights", &bench.path("weights")]))
        .verdict("invalid", "probes");
}

#[test]
fn dm_all_takes_another_reference_and_blinks_weights_for_vision() {
    let mut bench = Bench::recorded();
    let image = bench.process("honest 1");
    let reference = bench.process("crashes 1");
    let mut command = bench.command();
    command.args([
        "--track",
        "dm-all",
        "--models",
        "vision",
        "--candidate",
        &image,
    ]);
    command.args(["--reference", &format!("vision={reference}")]);
    let ran = measure(command.args(["--weights", &format!("blink={}", bench.path("weights"))]));
    ran.verdict("void", "vision: self-check: the reference failed");
    assert!(ran.stderr.contains(r#""overridden_references":["vision"]"#));
}

#[test]
fn a_bad_value_exits_with_1_and_bad_usage_with_2() {
    let mut bench = Bench::recorded();
    let image = bench.process("honest 1");
    let broken = bench.write("broken", "\n{}\n");
    let values = [
        ("--candidate", "engine:latest", "digest"),
        ("--weights", "/no/such/folder", "not a folder"),
        ("--params", r#"{"timed_item": 9}"#, "timed_item"),
        ("--params", r#"{"concurrency": 0}"#, "concurrency must be"),
        ("--models", "mammoth", "--models"),
        ("--memory", "lots", "--memory"),
        ("--cpus", "0", "--cpus"),
        ("--bar", "nan", "--bar"),
        ("--seed", "x", "--seed"),
        ("--hotkey", "5abc", "--hotkey"),
        ("--holdout", &broken, "broken:2: `state` is missing"),
        ("--out", "/no/such/folder/x", "--out"),
    ];
    for (flag, value, cause) in values {
        let mut command = bench.command();
        run(command.args(["--reference", &image, "--candidate", &image, flag, value]))
            .expect(1, cause);
    }
    let with = |args: &[&str]| {
        run(worker()
            .arg("engine-eval")
            .args(["--candidate", &image])
            .args(args))
    };
    with(&["--reference", &image]).expect(1, "--weights is needed");
    with(&["--track", "dm-all", "--params", "{}"]).expect(1, "refused");
    with(&[
        "--track",
        "dm-all",
        "--models",
        "jeffan",
        "--weights",
        "blink=/",
    ])
    .expect(1, "no folder for jeffan");
    with(&[]).expect(2, "--reference is required");
    with(&["--track", "other"]).expect(2, "s1-fast, dm-all");
    run(worker().args(["engine-eval", "--strict"])).expect(2, "--candidate");
}

#[test]
fn an_image_that_was_only_measured_locally_gets_no_commitment() {
    let mut bench = Bench::recorded();
    let mut command = bench.processes("honest 10", "honest 1");
    let ran = measure(command.args(["--no-pull", "--track", "s1-fast"]));
    assert_eq!(ran.verdict("valid", "")["commitment"], Value::Null);
    assert!(ran.stderr.contains("without --no-pull") && !ran.stderr.contains("reax-eng/1"));
    assert!(!ran.stderr.contains("retired"));
}

#[test]
fn the_last_lines_of_an_engine_that_fails_to_start_are_shown_as_plain_text() {
    let mut bench = Bench::live();
    let reference = bench.process("honest 1");
    let candidate = bench.script(r"seq -f 'line %g.' 100; printf 'no \033[2Jmodule'; exit 1");
    let ran = measure(&mut bench.pair(&reference, &candidate));
    ran.verdict("invalid", "exited with code 1");
    let shown = ran
        .stderr
        .lines()
        .filter(|line| line.contains("the candidate printed"));
    let shown: Vec<_> = shown.collect();
    assert_eq!(shown.len(), 20, "{}", ran.stderr);
    assert!(shown[0].ends_with("line 82.") && shown[19].ends_with("module"));
    assert!(!shown[19].contains('\x1b'));
}

#[test]
fn a_malformed_first_answer_is_not_asked_for_again() {
    let mut bench = Bench::live();
    let ran = measure(&mut bench.processes("honest 1", "always-malformed 1"));
    let line = ran.verdict("invalid", "an answer is malformed");
    assert!(!line["reason"].to_string().contains("not ready"));
}

#[test]
fn the_public_items_are_exported_as_requests() {
    let export = |flags: &[&str]| run(worker().args(["engine-eval", "items"]).args(flags));
    let lines = export(&[]).expect(0, "256 public items").stdout;
    let items = sealed_pools::engine::Items::public(256, false);
    let expected: String = items
        .iter()
        .map(|item| format!("{}\n", item.to_json()))
        .collect();
    assert_eq!(lines, expected);
    export(&["--model", "none"]).expect(2, "one of blink");
}
