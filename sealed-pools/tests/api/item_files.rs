//! A miner's item files, the prompts made from them, capping, and response lines.

use std::fs;

use sealed_pools::{DrawSeed, Item, MAX_LINE_BYTES, ReadError, read_items};
use serde_json::{Map, Value, json};

use crate::support::*;

const ROW: &str = r#"{"id":"a","questions":[{"criteria":{"z":"last","y":{"n":2.50}}}]}"#;

fn items(text: impl AsRef<[u8]>) -> Result<Vec<Item>, ReadError> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("items.jsonl"), text).unwrap();
    read_items(&dir.path().join("items.jsonl"))
}

fn prompt(row: impl ToString) -> String {
    items(row.to_string()).unwrap()[0]
        .prompts()
        .remove(0)
        .unwrap()
        .user
}

fn forty_options(idk: bool) -> Item {
    let criteria: Map<_, _> = (0..40).map(|n| (format!("k{n}"), json!(n))).collect();
    let long = json!({"instructions": "Of 40 tools", "criteria": criteria, "expected": "k37"});
    let row = json!({"id": "long", "idk": idk, "questions": [long, question(&["x", "y"], "x")]});
    items(row.to_string()).unwrap().remove(0)
}

#[test]
fn a_prompt_keeps_the_files_order_and_pythons_numbers() {
    let row = ROW.replacen(
        '{',
        r#"{"idk":true,"state":{"b":1E3,"a":12345678901234567890123},"#,
        1,
    );
    assert_eq!(
        prompt(row),
        "SHARED STATE (JSON string):\n{\"b\": 1000.0, \"a\": 12345678901234567890123}\n\n\
         QUESTION:\n\nOPTIONS:\nA: last\nB: {\"n\": 2.5}\nC: I don't know\n\
         Answer with one option letter only."
    );
    says(prompt(ROW), "):\nnull\n");
}

#[test]
fn v4_questions_show_no_before_yes_and_levels_in_order() {
    says(
        prompt(v4_row("x", "noul", Value::Null, "no")),
        "A: No\nB: Yes\n",
    );
    says(
        prompt(v4_row(
            "x",
            "noul",
            json!({"true": "On", "false": "Off"}),
            "no",
        )),
        "A: Off\nB: On\n",
    );
    says(
        prompt(v4_row("x", "score", json!(["low", "high"]), 0)),
        "A: low\nB: high\n",
    );
}

#[test]
fn an_idk_key_in_the_row_is_not_offered_twice() {
    let row = v5_row("omniscience", 0, &[question(&["idk", "b"], "b")]);
    says(prompt(row), "A: idk\nB: b\nAnswer");
}

#[test]
fn a_bom_crlf_and_blank_lines_read_like_a_clean_file() {
    let second = ROW.replace("\"a\"", "\"b\"");
    let messy = format!("\u{feff}{ROW}\r\n\r\n \t\r\n{second}");
    assert_eq!(
        items(messy).unwrap(),
        items(format!("{ROW}\n{second}\n")).unwrap()
    );
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_item() {
    let deep = format!(
        r#"{{"state":{}{},"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    for (text, message) in [
        (
            format!("{ROW}\n\n{ROW}"),
            r#"items.jsonl:3: item "a": the same `id` as line 1"#,
        ),
        (
            format!("{ROW}\n{}", &ROW[..20]),
            "items.jsonl:2: not one complete JSON object",
        ),
        (format!("[{ROW}]"), "items.jsonl:1: not a JSON object"),
        (
            ROW.replace("criteria", "options"),
            r#"item "a": questions[0]: `criteria` is missing"#,
        ),
        (
            ROW.replacen('{', &deep, 1),
            "`state` must be nested at most 64 levels deep",
        ),
        (
            "x".repeat(MAX_LINE_BYTES + 1),
            "items.jsonl:1: longer than 16 MiB",
        ),
        ("\n".into(), "the file has no rows"),
    ] {
        says(items(text).unwrap_err(), message);
    }
    says(
        items(b"\xff\xfe{\0").unwrap_err(),
        "items.jsonl:1: not UTF-8",
    );
}

#[test]
fn capping_keeps_the_answer_the_order_and_idk() {
    for (idk, seed) in (0..40).map(|seed| (seed % 2 == 0, seed)) {
        let item = forty_options(idk);
        assert!(item.prompts()[0].is_err());
        let capped = item.capped(&DrawSeed::from_number(seed));
        let prompt = capped.prompts().remove(0).unwrap();
        let texts = prompt.user.lines().filter_map(|line| line.split_once(": "));
        let kept: Vec<usize> = texts.filter_map(|(_, text)| text.parse().ok()).collect();
        assert_eq!((prompt.options, kept.len()), (26, 26 - usize::from(idk)));
        assert!(kept.is_sorted());
        assert_eq!(kept[capped.questions[0].expected().unwrap()], 37);
        assert_eq!(prompt.user.contains("Z: I don't know"), idk);
        says(prompt.user, "Of 26 tools");
        assert_eq!(capped.questions[1], item.questions[1]);
        assert_eq!(capped, item.capped(&DrawSeed::from_number(seed)));
        assert_ne!(capped, item.capped(&DrawSeed::from_number(seed + 1)));
    }
}

#[test]
fn a_response_line_has_the_items_own_keys_and_voids_only_a_failed_question() {
    let item = forty_options(true);
    let served = item.capped(&DrawSeed::from_number(1));
    let mut given = answers(std::slice::from_ref(&served), |_| true);
    given[1] = None;
    let line: Value = serde_json::from_str(&item.response_line(&served, &given)).unwrap();
    let keys: Vec<_> = (0..40)
        .map(|n| format!("k{n}"))
        .chain(["idk".into()])
        .collect();
    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
    assert_eq!(
        line,
        json!({"id": "long", "probs": [sure_of(&keys, "k37"), {}]})
    );
}
