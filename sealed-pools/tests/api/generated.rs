//! Generated pools: their shape, their answers and their files.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use sealed_pools::Evaluation::{V4, V5};
use sealed_pools::*;
use serde_json::Value;

use crate::support::*;

fn v5_rows(dir: &tempfile::TempDir) -> Vec<Value> {
    [
        read(dir.path(), "v51.T.jsonl"),
        read(dir.path(), "v51.N.jsonl"),
    ]
    .concat()
}

#[test]
fn the_default_pool_lasts_for_many_full_draws_of_distinct_items() {
    let GenerateOptions {
        items_per_type,
        v4_items,
        ..
    } = GenerateOptions::default();
    let dir = generated(items_per_type, v4_items);
    let draws_left = |evaluation, rules: &DrawRules| {
        let pool = load(&dir, evaluation).unwrap();
        let draw = draw(&pool, rules, &Usage::new(), 0).unwrap();
        assert!(
            draw.items()
                .iter()
                .flat_map(Item::prompts)
                .all(|prompt| prompt.is_ok())
        );
        pool.runway(rules, &Usage::new()).draws_left
    };
    assert_eq!(draws_left(V5, &DrawRules::default()), 221);
    assert_eq!(draws_left(V4, &DrawRules::default()), 80);
    assert_eq!(
        draws_left(
            V5,
            &DrawRules {
                max_source_share: Some(0.3),
                ..Default::default()
            }
        ),
        221
    );

    let rows = v5_rows(&dir);
    let content = |row: &Value| format!("{} {}", row["state"], row["questions"][0]["instructions"]);
    assert_eq!(
        rows.iter().map(content).collect::<HashSet<_>>().len(),
        15 * items_per_type
    );
}

#[test]
fn every_form_of_item_is_generated() {
    let rows = v5_rows(&generated(2, 0));
    let criteria = |row: &Value| row["questions"][0]["criteria"].as_object().unwrap().clone();
    assert!(
        rows.iter()
            .any(|row| criteria(row).len() > 26 && criteria(row).contains_key("AA"))
    );
    assert!(
        rows.iter()
            .any(|row| criteria(row).keys().eq(["yes", "no"]))
    );
    assert!(
        rows.iter()
            .any(|row| row["questions"].as_array().unwrap().len() == 2)
    );
    assert!(rows.iter().any(|row| row["idk"] == true));
    for is_kind in [
        Value::is_null,
        Value::is_string,
        Value::is_object,
        Value::is_array,
    ] {
        assert!(rows.iter().any(|row| is_kind(&row["state"])));
    }
}

#[test]
fn answers_follow_from_the_text_of_their_items() {
    let mut checked = 0;
    for row in v5_rows(&generated(50, 0)) {
        let question = &row["questions"][0];
        let state = &row["state"];
        let text = question["instructions"].as_str().unwrap();
        let n: Vec<u64> = text
            .split(|c: char| !c.is_numeric())
            .flat_map(str::parse)
            .collect();
        let last_word = text.trim_end_matches('?').rsplit(' ').next().unwrap();
        let solved = match row["task_type"].as_str().unwrap() {
            "arithmetic" => (n[0] * n[1] - n[2]).to_string(),
            "code_output" => (0..n[1]).fold(n[0], |x, _| x * n[2] + n[3]).to_string(),
            "locker_lookup" => state[last_word].to_string(),
            "race_order" => finisher(state, last_word),
            "refund_policy" => {
                let due = state["days"].as_u64().unwrap() <= n[0] && state["opened"] == false;
                if due { "Yes" } else { "No" }.into()
            }
            _ => continue,
        };
        assert_eq!(
            question["criteria"][question["expected"].as_str().unwrap()],
            solved,
            "{row}"
        );
        checked += 1;
    }
    assert_eq!(checked, 250);
}

fn finisher(facts: &Value, rank: &str) -> String {
    let facts = facts.as_array().unwrap().iter();
    let wins: Vec<_> = facts
        .map(|fact| fact.as_str().unwrap().split_once(" beat ").unwrap())
        .collect();
    let unbeaten = wins
        .iter()
        .map(|win| win.0)
        .find(|who| wins.iter().all(|win| win.1 != *who));
    let order = std::iter::successors(unbeaten, |who| Some(wins.iter().find(|w| w.0 == *who)?.1));
    order
        .zip(["first", "second", "third", "last"])
        .find(|(_, r)| *r == rank)
        .unwrap()
        .0
        .into()
}

#[test]
fn only_a_given_seed_repeats_a_pool() {
    let rows = |seed| {
        let dir = tempfile::tempdir().unwrap();
        generate_pool(
            dir.path(),
            &GenerateOptions {
                items_per_type: 1,
                v4_items: 1,
                seed,
            },
        )
        .unwrap();
        v5_rows(&dir)
    };
    assert_eq!(rows(Some(1)), rows(Some(1)));
    assert_ne!(rows(Some(1)), rows(Some(2)));
    assert_ne!(rows(None), rows(None));
}

#[test]
fn files_are_private_and_never_overwritten() {
    let dir = generated(1, 1);
    let mode = |name| {
        fs::metadata(dir.path().join(name))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(
        ["generalist", "v51.T.jsonl", V4_FILE].map(mode),
        [0o700, 0o600, 0o600]
    );

    fs::remove_file(dir.path().join("v51.T.jsonl")).unwrap();
    let error = generate_pool(dir.path(), &GenerateOptions::default()).unwrap_err();
    says(error, "v51.N.jsonl already exists");
    assert!(!dir.path().join("v51.T.jsonl").exists());
}
