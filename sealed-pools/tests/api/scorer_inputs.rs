//! What the offline scorer accepts, voids and refuses.

use std::fs;

use sealed_pools::offline::{ScorerError, score_files};
use serde_json::{Value, json};

use crate::support::*;

/// Four items answered right, with the first answer replaced: 100 if it is usable, else 50.
fn with_first_answer(probs: &str) -> Value {
    let scorer = Scorer::new(two_way_cases("t", "T", 4, 4));
    let text = fs::read_to_string(&scorer.options.responses).unwrap();
    let rest = text.split_once('\n').unwrap().1;
    let first = format!(r#"{{"id": "t-0", "note": "NaN \" NaN", "probs": {probs}}}"#);
    fs::write(&scorer.options.responses, format!("{first}\n{rest}")).unwrap();
    scorer.get("/T")
}

#[test]
fn an_answer_may_be_in_any_order_in_a_list_and_two_percent_off() {
    for probs in [
        r#"{"b": 0, "a": 1}"#,
        r#"[{"a": 1, "b": 0}]"#,
        r#"{"a": 0.9, "b": 0.119}"#,
    ] {
        near(with_first_answer(probs), 100.0);
    }
}

#[test]
fn an_unusable_answer_is_wrong_and_spares_the_rest() {
    for probs in [
        r#"{"a": 1}"#,
        r#"{"a": 1, "b": 0, "c": 0}"#,
        r#"{"a": 1, "c": 0}"#,
        r#"{"a": true, "b": false}"#,
        r#"{"a": "1", "b": 0}"#,
        r#"{"a": 1.01, "b": -0.01}"#,
        r#"{"a": 0.9, "b": 0.13}"#,
        r#"{"a": 1, "b": NaN}"#,
        r#"{"a": Infinity, "b": -Infinity}"#,
        r#"{"a": 1e999, "b": 0}"#,
        r#"[{"a": 1, "b": 0}, {"a": 1, "b": 0}]"#,
        "[1, 0]",
    ] {
        near(with_first_answer(probs), 50.0);
    }
}

#[test]
fn unusable_answers_earn_a_warning_that_names_the_first() {
    let mut cases = two_way_cases("t", "T", 4, 4);
    cases[2].1 = json!({"a": "1", "b": "0"});
    let mut scorer = Scorer::new(cases);
    scorer.options.base_responses = write(scorer.dir.path(), "base.jsonl", &[]);
    scorer.options.allow_partial = true;
    let warnings = score_files(&scorer.options).unwrap().warnings;
    assert_eq!(warnings.len(), 1);
    says(
        &warnings[0],
        r#"entry.jsonl: unusable answers count as wrong in 1 of the items, first in "t-2""#,
    );
}

#[test]
fn responses_must_cover_95_percent_unless_partial_ones_are_allowed() {
    let mut scorer = Scorer::new(two_way_cases("t", "T", 20, 20));
    let mut lines = read(scorer.dir.path(), "entry.jsonl");
    lines[0]["id"] = json!("stray");
    write(scorer.dir.path(), "entry.jsonl", &lines);
    let coverage =
        json!({"answered": 19, "expected": 20, "fraction": 0.95, "extra_ids": ["stray"]});
    assert_eq!(scorer.get("/detail/coverage/responses"), coverage);

    write(scorer.dir.path(), "entry.jsonl", &lines[2..]);
    says(
        scorer.run().unwrap_err(),
        "entry.jsonl answers 18 of 20 items",
    );
    scorer.options.allow_partial = true;
    near(scorer.get("/T"), 80.0);
}

#[test]
fn a_repeated_response_is_refused_but_a_repeated_item_counts_twice() {
    let mut scorer = Scorer::new(two_way_cases("t", "T", 4, 4));
    scorer.options.items.push(scorer.options.items[0].clone());
    assert_eq!(scorer.get("/detail/n_T"), 8);
    near(scorer.get("/T"), 100.0);

    let lines = read(scorer.dir.path(), "base.jsonl");
    write(
        scorer.dir.path(),
        "base.jsonl",
        &[&lines[..], &lines[1..2]].concat(),
    );
    says(
        scorer.run().unwrap_err(),
        r#"base.jsonl:5: item "t-1": the same `id` as line 2"#,
    );
}

#[test]
fn thin_types_thin_parts_and_long_files_are_refused() {
    let mut scorer = Scorer::new(two_way_cases("t", "T", 11, 11));
    scorer.options.min_type_items = 12;
    says(scorer.run().unwrap_err(), r#""t" has 11 items"#);
    scorer.options.rules.w_n = 0.4;
    says(scorer.run().unwrap_err(), "2 items of part N");
    scorer.options.max_rows = 10;
    says(
        scorer.run().unwrap_err(),
        "items.jsonl:11: more than 10 rows",
    );
}

#[test]
fn an_unknown_tier_is_refused_or_dropped_on_request() {
    let mut cases = two_way_cases("t", "T", 3, 3);
    cases[2].0["tier"] = json!("draft");
    let mut scorer = Scorer::new(cases);
    says(
        scorer.run().unwrap_err(),
        r#"items.jsonl:3: item "t-2": `tier`"#,
    );
    scorer.options.ignore_unscored_tiers = true;
    assert_eq!(scorer.get("/detail/ignored_items"), 1);
}

#[test]
fn an_item_without_its_answer_is_incomplete() {
    let mut cases = two_way_cases("t", "T", 2, 2);
    cases[1].0["questions"][0]
        .as_object_mut()
        .unwrap()
        .remove("expected");
    assert!(matches!(
        Scorer::new(cases).run(),
        Err(ScorerError::IncompleteItem(_))
    ));
}

#[test]
fn the_gap_flag_needs_public_items_and_one_scale() {
    let private = two_way_cases("t", "T", 20, 0);
    assert_eq!(Scorer::new(private.clone()).get("/G"), Value::Null);

    let mut scorer = Scorer::new([private, two_way_cases("p", "pub", 20, 20)].concat());
    assert_eq!(scorer.get("/gap_flag"), true);
    near(scorer.get("/A"), 1.5);
    let panel = json!({"pool_version": "p", "T": {"mean": 50, "sd": 20}});
    let path = write(scorer.dir.path(), "panel.json", &[panel]);
    scorer.options.panel_stats = Some(path.display().to_string());
    assert_eq!(scorer.get("/gap_flag"), Value::Null);
    near(scorer.get("/G"), 100.0);
}
