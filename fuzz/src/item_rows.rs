//! Rows as an item file (`i`), with responses for the offline scorer (`s`), and as a v5 (`5`) or a v4
//! (`4`) pool, through to prompts and scores.

use reax_protocol::MAX_OPTIONS;
use reax_protocol::python_json::encode;
use sealed_pools::offline::{ScorerOptions, score_files};
use sealed_pools::{Answers, DrawSeed, Evaluation, Item, Pool, PoolPaths, ScoreRules, read_items};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::support::{assert_round_trip, input, scratch, sections, write};

/// In the seeds' ids and texts, which no error about a pool may quote.
const SEALED: &str = "SEALED";
const V4_FILE: &str = "generalist/sealed/sealed.jsonl";

pub fn run(input: &[u8]) -> bool {
    match input {
        [b'i', rows @ ..] => item_file(rows),
        [b's', rest @ ..] => scorer(&sections(rest)),
        [b'5', rows @ ..] => pool(Evaluation::V5, rows),
        [b'4', rows @ ..] => pool(Evaluation::V4, rows),
        _ => false,
    }
}

fn rules() -> ScoreRules {
    ScoreRules {
        resamples: 4,
        w_n: 0.0,
        ..ScoreRules::default()
    }
}

/// Most of each question's weight is on the option at `place`, counted round.
fn answers(items: &[Item], place: usize) -> Answers {
    let answer = |count: usize| {
        let share = |at| 0.25 / count as f64 + if at == place % count { 0.75 } else { 0.0 };
        Some((0..count).map(share).collect())
    };
    items
        .iter()
        .flat_map(|item| &item.questions)
        .map(|question| answer(question.option_count()))
        .collect()
}

fn item_file(rows: &[u8]) -> bool {
    let Ok(items) = read_items(&write("items.jsonl", rows)) else {
        return false;
    };
    for item in &items {
        let served = item.capped(&DrawSeed::from_number(0));
        assert_eq!(served.prompts().len(), item.questions.len());
        for (whole, cut) in item.questions.iter().zip(&served.questions) {
            assert_eq!(cut.option_count(), whole.option_count().min(MAX_OPTIONS));
            assert_eq!(cut.expected().is_some(), whole.expected().is_some());
            assert!(
                cut.expected()
                    .is_none_or(|place| place < cut.option_count())
            );
        }
        let line = item.response_line(&served, &answers(std::slice::from_ref(&served), 0));
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["id"], item.id);
    }
    String::from_utf8_lossy(rows)
        .lines()
        .for_each(assert_encoding_keeps_the_value);
    true
}

fn assert_encoding_keeps_the_value(row: &str) {
    let encoded = |json: &str| encode(serde_json::from_str::<&RawValue>(json).ok()?).ok();
    // Python's `Infinity` is not JSON.
    if let Some(once) = encoded(row).filter(|once| !once.contains("Infinity")) {
        assert_eq!(encoded(&once), Some(once));
    }
}

/// The sections are the items, the entry's responses and the base's.
fn scorer(sections: &[&[u8]]) -> bool {
    let [items, entry, base] = sections else {
        return false;
    };
    let entry = write("entry.jsonl", entry);
    let base = write("base.jsonl", base);
    let mut options = ScorerOptions::new(vec![write("items.jsonl", items)], entry, base);
    options.rules = rules();
    options.min_type_items = 0;
    options.allow_partial = true;
    score_files(&options).is_ok()
}

fn pool(evaluation: Evaluation, rows: &[u8]) -> bool {
    let file = if evaluation == Evaluation::V5 {
        let areas = json!({"knowledge": 1, "language": 1, "retrieval": 0, "tools": 0, "arts": 0});
        write(
            "v51.config.json",
            json!({"pool_version": "v0.1", "hf_areas": areas}).to_string(),
        );
        write(V4_FILE, "");
        write("v51.T.jsonl", rows)
    } else {
        write(V4_FILE, rows)
    };
    let pool = match Pool::load(&PoolPaths::in_dir(&scratch()), evaluation, &rules()) {
        Ok(pool) => pool,
        Err(error) => {
            let error = error.to_string();
            let before_the_type = error.split("rows of type").next().unwrap_or_default();
            assert!(!before_the_type.contains(SEALED), "{error}");
            return false;
        }
    };
    // A v4 row of a pool may have `questions` too, which makes it a v5 row of an item file.
    let Ok(items) = read_items(&file) else {
        return false;
    };
    let ids: Vec<_> = items.into_iter().map(|item| item.id).collect();
    assert_eq!(pool.item_count(), ids.len());
    let draw = pool.rebuild(&ids, DrawSeed::from_number(0)).unwrap();
    assert!(
        draw.items()
            .iter()
            .flat_map(Item::prompts)
            .all(|prompt| prompt.is_ok())
    );
    let entry = answers(draw.items(), 0);
    let base = answers(draw.items(), 1);
    assert_round_trip(&draw.score(&entry));
    assert_round_trip(&draw.gain(&entry, &base));
    assert_round_trip(&draw.area_gains(&entry, &base));
    assert_round_trip(&draw.gap_check(&entry, &base));
    true
}

fn question(keys: &[String]) -> Value {
    let criteria: Map<_, _> = keys
        .iter()
        .map(|key| (key.clone(), json!(SEALED)))
        .collect();
    let instructions = format!("{SEALED}: one of {} options", keys.len());
    json!({"instructions": instructions, "criteria": criteria, "expected": keys[1]})
}

fn v5_row(number: usize, task_type: &str, questions: &[Value]) -> Value {
    json!({
        "id": format!("{SEALED}-{number}"), "tier": "mirror", "part": "T", "area": "knowledge",
        "task_type": task_type, "gold": false, "idk": task_type == "omniscience", "source": number,
        "state": {"a": [1.5, -0.0, 1e21, null], "é": SEALED}, "questions": questions,
    })
}

fn v4_row(kind: &str, criteria: Value, expected: Value) -> Value {
    json!({
        "id": format!("{SEALED}-{kind}"), "category": "math_quant", "tier": "same_family",
        "state": SEALED, "expected": expected,
        "question": {"type": kind, "instructions": SEALED, "criteria": criteria},
    })
}

fn lines<'a>(rows: impl IntoIterator<Item = &'a Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let two = question(&["yes".into(), "no".into()]);
    let many = question(&(0..27).map(|key| key.to_string()).collect::<Vec<_>>());
    let v5 = [
        v5_row(1, "wildguard", &[two.clone(), two.clone(), two.clone()]),
        v5_row(2, "omniscience", std::slice::from_ref(&two)),
        v5_row(3, "plain", std::slice::from_ref(&two)),
        v5_row(4, "plain", &[many]),
    ];
    let v4 = [
        v4_row("choice", two["criteria"].clone(), json!("no")),
        v4_row("noul", json!({"true": SEALED}), json!("yes")),
        v4_row("score", json!(["low", "high"]), json!(1)),
    ];
    let sure = json!({"yes": 0, "no": 1});
    let unsure = json!({"yes": 0.25, "no": 0.5, "idk": 0.25});
    let scored = || v5[..3].iter().chain(&v4[1..]);
    let probs = [
        json!([sure, sure, sure]),
        unsure,
        sure.clone(),
        sure,
        json!({"0": 0.25, "1": 0.75}),
    ];
    let responses: Vec<_> = scored()
        .zip(probs)
        .map(|(row, probs)| json!({"id": row["id"], "probs": probs}))
        .collect();
    let base = format!(r#"{{"id": "{SEALED}-3", "probs": {{"yes": NaN, "no": 1}}}}"#);
    let mut seeds = vec![
        input(b's', [lines(scored()), lines(&responses), base]),
        input(b'5', [lines(&v5[..2])]),
        input(b'5', [lines(&v5[2..])]),
        input(b'4', [lines(&v4)]),
    ];
    seeds.extend(
        v5.iter()
            .chain(&v4)
            .map(|row| input(b'i', [row.to_string()])),
    );
    seeds
}
