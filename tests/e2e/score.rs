//! `score`: upstream's flags, output and exit codes.

use std::fs;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::{Ran, run, worker};

const PANEL: &str = r#"{"pool_version":"p","T":{"mean":50,"sd":20},"N":{"mean":40,"sd":10}}"#;

/// 20 two-way items in each part. The entry has 18 of T and 16 of N right; the base answers "a".
fn files() -> TempDir {
    let mut items = String::new();
    let mut entry = String::new();
    let mut base = String::new();
    for (part, right) in [("T", 18), ("N", 16)] {
        for n in 0..20 {
            let id = format!("{part}{n}");
            let expected = ["a", "b"][n % 2];
            let question = json!({"criteria": {"a": "x", "b": "y"}, "expected": expected});
            let item = json!({
                "id": id, "tier": "mirror", "part": part, "area": "tools", "task_type": part,
                "gold": false, "questions": [question],
            });
            let line = |a: bool| json!({"id": id, "probs": {"a": u8::from(a), "b": u8::from(!a)}});
            items += &format!("{item}\n");
            entry += &format!("{}\n", line((expected == "a") == (n < right)));
            base += &format!("{}\n", line(true));
        }
    }
    let dir = tempdir().unwrap();
    for (name, text) in [("items", items), ("entry", entry), ("base", base)] {
        fs::write(dir.path().join(name), text).unwrap();
    }
    dir
}

fn score(dir: &TempDir, flags: &str) -> Ran {
    let arguments = format!("score --items items --responses entry --base-responses base {flags}");
    run(worker().current_dir(dir).args(arguments.split_whitespace()))
}

fn report(dir: &TempDir, flags: &str) -> Value {
    serde_json::from_str(&score(dir, flags).expect(0, "").stdout).unwrap()
}

#[test]
fn the_report_has_upstreams_keys_sorted_and_its_defaults() {
    let dir = files();
    assert!(
        score(&dir, "--unscaled")
            .stdout
            .starts_with("{\n  \"A\": null,\n")
    );
    let report = report(&dir, &format!("--panel-stats {PANEL}"));
    let keys: Vec<_> = report.as_object().unwrap().keys().cloned().collect();
    assert_eq!(
        keys.join(" "),
        "A G N N_eq Pub SE_G S_v5.1 T T_eq accuracy detail gain gain_se gap_flag overlap_excluded z"
    );
    assert!((report["S_v5.1"].as_f64().unwrap() - 51.6137377).abs() < 1e-6);
    assert_eq!(report["detail"]["T_base"], 0.0);
    let defaults = json!({
        "seed": 0, "resamples": 400, "a_floor": 1.5, "a_se_mult": 2.0, "gold_weight": 1.2,
        "min_type_items": 12, "const_baseline": true, "omniscience_mode": "aa_index",
        "omni_acc_weight": 0.5, "wildguard_mode": "const_corrected",
    });
    assert_eq!(report["detail"]["params"], defaults);
}

#[test]
fn upstreams_flags_reach_the_scorer() {
    let report = report(
        &files(),
        r#"--unscaled --items items --seed 3 --resamples 9 --wN 1 --a-floor 4 --a-se-mult 5
           --gold-weight 6 --min-type-items 7 --allow-partial --exclude-types ["T"]
           --ignore-unscored-tiers --no-const-baseline --omniscience-mode half_half
           --omni-acc-weight 0.25 --wildguard-mode raw --max-rows 40"#,
    );
    let params = json!({
        "seed": 3, "resamples": 9, "a_floor": 4.0, "a_se_mult": 5.0, "gold_weight": 6.0,
        "min_type_items": 7, "const_baseline": false, "omniscience_mode": "half_half",
        "omni_acc_weight": 0.25, "wildguard_mode": "raw",
    });
    assert_eq!(report["detail"]["params"], params);
    assert_eq!(report["detail"]["n_T"], 40);
    assert_eq!(report["T"], 0.0);
    assert_eq!(report["S_v5.1"], report["N"]);
}

#[test]
fn bad_input_exits_2_and_an_item_without_a_needed_field_exits_1() {
    let dir = files();
    score(&dir, "").expect(2, "--unscaled");
    score(&dir, &format!("--unscaled --panel-stats {PANEL}")).expect(2, "--unscaled");
    score(&dir, "--unscaled --resamples 1").expect(2, "resamples");
    score(&dir, "--unscaled --min-type-items 21").expect(2, "has 20 items");
    score(&dir, "--unscaled --items absent").expect(2, "absent");

    fs::write(dir.path().join("entry"), "").unwrap();
    score(&dir, "--unscaled").expect(2, "answers 0 of 40 items");
    score(&dir, "--unscaled --allow-partial").expect(0, "");
    fs::write(dir.path().join("entry"), "\n{\"id\": ").unwrap();
    score(&dir, "--unscaled").expect(2, "entry:2:");
    fs::write(dir.path().join("items"), r#"{"id": "x", "tier": "mirror"}"#).unwrap();
    score(&dir, "--unscaled").expect(1, r#"items:1: item "x": `task_type` is missing"#);
}

#[test]
fn the_gain_is_set_against_the_bar() {
    let dir = files();
    let ran = score(&dir, "--panel-stats v0.1").expect(0, "would pass both");
    assert!(!ran.stderr.contains("unscaled"));
    let report = ran.json();
    let figure = |value: &Value| value.as_f64().unwrap();
    let difference = figure(&report["S_v5.1"]) - figure(&report["detail"]["S_v5.1_base"]);
    assert!((figure(&report["gain"]) - difference).abs() < 1e-9);
    assert!((figure(&report["z"]) * figure(&report["gain_se"]) - difference).abs() < 1e-9);
    assert_eq!(report["detail"]["pool_version"], "v0.1");
    assert_eq!(
        (&report["accuracy"], &report["detail"]["accuracy_base"]),
        (&json!(0.85), &json!(0.5))
    );

    fs::copy(dir.path().join("entry"), dir.path().join("base")).unwrap();
    let same = score(&dir, "--unscaled").expect(0, "would not pass");
    assert!(same.stderr.contains("unscaled"));
    assert_eq!(
        (&same.json()["gain"], &same.json()["z"]),
        (&json!(0.0), &Value::Null)
    );
}
