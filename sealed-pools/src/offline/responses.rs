//! A response file: `{"id", "probs"}` lines, matched to the items' options by key.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::error::ScorerError;
use crate::draw::Answers;
use crate::fields::Fields;
use crate::item::Question;
use crate::jsonl::{self, Problem, ReadError};
use crate::row::{Class, Row};

pub(super) struct Responses {
    path: PathBuf,
    /// One for each item row; empty where the response is missing or has the wrong shape.
    answers: Vec<Answers>,
    expected: usize,
    missing_ids: BTreeSet<String>,
    extra_ids: BTreeSet<String>,
}

impl Responses {
    pub fn read(path: &Path, rows: &[Row], max_rows: usize) -> Result<Self, ReadError> {
        let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
        for (place, row) in rows.iter().enumerate() {
            places.entry(&row.item.id).or_default().push(place);
        }
        let mut answers = vec![Answers::new(); rows.len()];
        let mut lines = HashMap::new();
        jsonl::for_each_line(path, max_rows, |number, line| {
            let line = without_non_finite(line);
            let fields = Fields::parse(&line)?;
            let id = fields.string("id")?;
            if let Some(first) = lines.insert(id.clone(), number) {
                return Err(Problem::RepeatedId(first).naming_item(&id));
            }
            for &place in places.get(id.as_str()).into_iter().flatten() {
                let probs = fields.raw("probs");
                answers[place] = probs
                    .and_then(|p| by_question(p, &rows[place]))
                    .unwrap_or_default();
            }
            Ok(())
        })?;
        let missing = places.keys().filter(|id| !lines.contains_key(**id));
        Ok(Self {
            path: path.to_owned(),
            answers,
            expected: places.len(),
            missing_ids: missing.map(|id| id.to_string()).collect(),
            extra_ids: lines
                .into_keys()
                .filter(|id| !places.contains_key(id.as_str()))
                .collect(),
        })
    }

    pub fn to_row(&self, place: usize) -> &[Option<Vec<f64>>] {
        &self.answers[place]
    }

    pub fn require_coverage(&self, least: f64) -> Result<(), ScorerError> {
        match self.missing_ids.first() {
            Some(first) if self.fraction() < least => Err(ScorerError::Coverage {
                path: self.path.clone(),
                answered: self.answered(),
                expected: self.expected,
                first_missing: first.clone(),
            }),
            _ => Ok(()),
        }
    }

    /// Ids that the file does not list are left to the coverage.
    pub fn warn_of_unusable<'a>(&self, ids: impl Iterator<Item = &'a str>) -> Option<String> {
        let mut listed = ids.filter(|id| !self.missing_ids.contains(*id));
        let first = listed.next()?;
        Some(format!(
            "{}: unusable answers count as wrong in {} of the items, first in {first:?}; `probs` \
             must map exactly the option keys to numbers that sum to 1",
            self.path.display(),
            1 + listed.count()
        ))
    }

    pub fn coverage(&self) -> Value {
        json!({
            "answered": self.answered(),
            "expected": self.expected,
            "fraction": self.fraction(),
            "extra_ids": self.extra_ids,
        })
    }

    fn answered(&self) -> usize {
        self.expected - self.missing_ids.len()
    }

    fn fraction(&self) -> f64 {
        self.answered() as f64 / self.expected as f64
    }
}

/// A v4 row takes one map; a v5 row takes a list of maps or, with one question, the map alone.
fn by_question(probs: &RawValue, row: &Row) -> Option<Answers> {
    let maps = match (
        serde_json::from_str::<Vec<&RawValue>>(probs.get()),
        &row.class,
    ) {
        (Ok(list), Class::V5(_)) => list,
        _ => vec![probs],
    };
    let questions = &row.item.questions;
    (maps.len() == questions.len()).then(|| {
        maps.iter()
            .zip(questions)
            .map(|(map, q)| in_option_order(map, q))
            .collect()
    })
}

fn in_option_order(map: &RawValue, question: &Question) -> Option<Vec<f64>> {
    let map: HashMap<String, f64> = serde_json::from_str(map.get()).ok()?;
    if map.len() != question.option_count() {
        return None;
    }
    question.keys().map(|key| map.get(key).copied()).collect()
}

/// Python writes `NaN` and `Infinity`, which are not JSON. They invalidate one answer, not the
/// file.
fn without_non_finite(line: &str) -> Cow<'_, str> {
    static STRING_OR_NON_FINITE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|NaN|-?Infinity"#).expect("the pattern is a constant")
    });
    if !line.contains("NaN") && !line.contains("Infinity") {
        return line.into();
    }
    STRING_OR_NON_FINITE.replace_all(line, |found: &Captures<'_>| {
        if found[0].starts_with('"') {
            found[0].to_owned()
        } else {
            "null".to_owned()
        }
    })
}
