//! Synthetic rows, pools and answers.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sealed_pools::offline::{ScorerError, ScorerOptions, score_files};
use sealed_pools::*;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

pub const V4_FILE: &str = "generalist/sealed/sealed.jsonl";

#[track_caller]
pub fn near(actual: impl Into<Value>, expected: f64) {
    let actual = actual.into();
    let close = actual
        .as_f64()
        .is_some_and(|actual| (actual - expected).abs() < 5e-5);
    assert!(close, "{actual} is not {expected}");
}

#[track_caller]
pub fn says(error: impl ToString, part: &str) {
    let error = error.to_string();
    assert!(error.contains(part), "{error:?} lacks {part:?}");
}

pub fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

pub fn write(dir: &Path, name: &str, rows: &[Value]) -> PathBuf {
    let path = dir.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(
        &path,
        rows.iter()
            .map(|row| format!("{row}\n"))
            .collect::<String>(),
    )
    .unwrap();
    set_mode(&path, 0o600);
    path
}

pub fn read(dir: &Path, name: &str) -> Vec<Value> {
    let text = fs::read_to_string(dir.join(name)).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

pub fn with(mut row: Value, field: &str, value: impl Into<Value>) -> Value {
    row[field] = value.into();
    row
}

pub fn question(keys: &[&str], expected: &str) -> Value {
    let criteria: Map<_, _> = keys.iter().map(|&key| (key.into(), json!(key))).collect();
    json!({"instructions": "Pick one.", "criteria": criteria, "expected": expected})
}

/// A row of part T and area `knowledge`.
pub fn v5_row(task_type: &str, number: usize, questions: &[Value]) -> Value {
    json!({
        "id": format!("{task_type}-{number}"), "tier": "mirror", "part": "T", "area": "knowledge",
        "task_type": task_type, "gold": false, "idk": task_type == "omniscience",
        "questions": questions,
    })
}

/// Rows with the options a and b, expected in turn, each from a source of its own.
pub fn two_way_rows(task_type: &str, part: &str, count: usize) -> Vec<Value> {
    let row = |n: usize| v5_row(task_type, n, &[question(&["a", "b"], ["a", "b"][n % 2])]);
    (0..count)
        .map(|n| with(with(row(n), "part", part), "source", n))
        .collect()
}

pub fn v4_row(id: &str, kind: &str, criteria: Value, expected: impl Into<Value>) -> Value {
    json!({
        "id": id, "category": "math_quant", "tier": "same_family", "state": "s",
        "question": {"type": kind, "instructions": "Pick one.", "criteria": criteria},
        "expected": expected.into(),
    })
}

/// Pool v0.1 with only the area `knowledge`, 20 N rows and 10 public rows.
pub fn small_pool(t_rows: &[Value]) -> TempDir {
    let dir = TempDir::new().unwrap();
    let areas = json!({"knowledge": 1, "language": 0, "retrieval": 0, "tools": 0, "arts": 0});
    write(
        dir.path(),
        "v51.config.json",
        &[json!({"pool_version": "v0.1", "hf_areas": areas})],
    );
    write(dir.path(), "v51.T.jsonl", t_rows);
    write(dir.path(), "v51.N.jsonl", &two_way_rows("novel", "N", 20));
    let public = (0..10).map(|n| v4_row(&format!("old-{n}"), "noul", Value::Null, "yes"));
    write(dir.path(), V4_FILE, &public.collect::<Vec<_>>());
    dir
}

pub fn small_rules() -> DrawRules {
    DrawRules {
        t_items: 10,
        n_items: 4,
        public_items: 2,
        min_per_type: 2,
        ..Default::default()
    }
}

pub fn generated(items_per_type: usize, v4_items: usize) -> TempDir {
    let dir = TempDir::new().unwrap();
    generate_pool(
        dir.path(),
        &GenerateOptions {
            items_per_type,
            v4_items,
            seed: Some(5),
        },
    )
    .unwrap();
    dir
}

pub fn load(dir: &TempDir, evaluation: Evaluation) -> Result<Pool, PoolError> {
    Pool::load(
        &PoolPaths::in_dir(dir.path()),
        evaluation,
        &ScoreRules::default(),
    )
}

pub fn draw(pool: &Pool, rules: &DrawRules, usage: &Usage, seed: u64) -> Result<Draw, DrawError> {
    pool.draw(
        rules,
        usage,
        &HashSet::new(),
        0,
        DrawSeed::from_number(seed),
    )
}

pub fn ids(draw: &Draw) -> Vec<String> {
    draw.items().iter().map(|item| item.id.clone()).collect()
}

pub fn count_of(draw: &Draw, task_type: &str) -> usize {
    draw.items()
        .iter()
        .filter(|item| item.id.starts_with(&format!("{task_type}-")))
        .count()
}

pub fn record(usage: &mut Usage, draw: &Draw) {
    ids(draw)
        .into_iter()
        .for_each(|id| usage.entry(id).or_default().count += 1);
}

/// Certain answers: the right one for the items that `knows`, a wrong one for the others.
pub fn answers(items: &[Item], mut knows: impl FnMut(&Item) -> bool) -> Answers {
    let mut answers = Answers::new();
    for item in items {
        let shift = usize::from(!knows(item));
        for question in &item.questions {
            let mut probabilities = vec![0.0; question.option_count()];
            probabilities[(question.expected().unwrap() + shift) % question.option_count()] = 1.0;
            answers.push(Some(probabilities));
        }
    }
    answers
}

/// Files for the offline scorer, with options that ask for neither an N part nor a type minimum.
pub struct Scorer {
    pub dir: TempDir,
    pub options: ScorerOptions,
}

impl Scorer {
    /// Each case is a row and the entry's `probs`. The base lists every item and answers none.
    pub fn new(cases: impl IntoIterator<Item = (Value, Value)>) -> Self {
        let dir = TempDir::new().unwrap();
        let (rows, probs): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        let line = |row: &Value, probs: &Value| json!({"id": row["id"], "probs": probs});
        let entry: Vec<_> = rows
            .iter()
            .zip(&probs)
            .map(|(row, probs)| line(row, probs))
            .collect();
        let base: Vec<_> = rows.iter().map(|row| line(row, &Value::Null)).collect();
        let mut options = ScorerOptions::new(
            vec![write(dir.path(), "items.jsonl", &rows)],
            write(dir.path(), "entry.jsonl", &entry),
            write(dir.path(), "base.jsonl", &base),
        );
        options.min_type_items = 0;
        options.rules.w_n = 0.0;
        Self { dir, options }
    }

    pub fn run(&self) -> Result<Value, ScorerError> {
        score_files(&self.options).map(|scored| scored.report)
    }

    pub fn get(&self, pointer: &str) -> Value {
        self.run().unwrap().pointer(pointer).unwrap().clone()
    }
}

pub fn sure_of(keys: &[&str], choice: &str) -> Value {
    keys.iter()
        .map(|&key| (key, f64::from(key == choice)))
        .collect()
}

/// `count` two-way items, of which the entry has the first `right` right.
pub fn two_way_cases(task: &str, part: &str, count: usize, right: usize) -> Vec<(Value, Value)> {
    let answer = |n: usize| sure_of(&["a", "b"], ["a", "b"][(n + usize::from(n >= right)) % 2]);
    two_way_rows(task, part, count)
        .into_iter()
        .zip((0..).map(answer))
        .collect()
}
