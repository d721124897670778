//! A public log as JSON, which a test can reword, alter and audit.

use jiff::Timestamp;
use reax_rules::audit::{AuditError, Auditor, LOGIC_VERSION, LoggedNeurons, Record};
use reax_rules::model::{DrawNumber, Group};
use reax_rules::*;
use serde_json::{Value, from_value, json};

/// The keys under which a record holds texts for people.
const WORDING: [&str; 13] = [
    "reason",
    "flagged",
    "hold",
    "reject",
    "copy",
    "oddities",
    "invalid",
    "not_owner",
    "unknown",
    "defect",
    "base_unusable",
    "refused",
    "problems",
];

#[derive(Clone, Default)]
pub struct Log {
    pub records: Vec<(Timestamp, Value)>,
    logged_neurons: LoggedNeurons,
}

impl Log {
    pub fn under(rulebook: &Rulebook, at: Timestamp) -> Self {
        let mut log = Self::default();
        log.push(
            at,
            &Record::Rulebook {
                versions: rulebook.versions().to_vec(),
                secret_sha256: Default::default(),
                logic: None,
            },
        );
        log.push(
            at,
            &Record::Pool {
                version: String::new(),
                rows: 0,
                root: Default::default(),
            },
        );
        log
    }

    /// The log that version 0.1 wrote. Its signatures are not checked here.
    pub fn released() -> Self {
        let mut log = Self::default();
        for line in include_str!("../../../../tests/released/log.jsonl").lines() {
            let entry = serde_json::from_str::<Value>(line).unwrap()["entry"].take();
            log.records.push((
                from_value(entry["at"].clone()).unwrap(),
                entry["record"].clone(),
            ));
        }
        log
    }

    pub fn push(&mut self, at: Timestamp, record: &Record) {
        self.logged_neurons.follow(record);
        self.records.push((at, json!(record)));
    }

    pub fn decided(&mut self, at: Timestamp, outcome: &Outcome, events: &[Event]) {
        if !events.is_empty() {
            self.push(
                at,
                &Record::of(outcome, events, &self.logged_neurons, false),
            );
        }
    }

    pub fn drawn(&mut self, at: Timestamp, draw: DrawNumber, group: &Group) {
        self.push(
            at,
            &Record::Draw {
                draw,
                group: group.clone(),
                planned: at,
                pool: Default::default(),
                seed_block: SeedBlock::Future(1),
                logic: Some(LOGIC_VERSION),
            },
        );
        self.push(
            at,
            &Record::Seeded {
                draw,
                block: 1,
                block_hash: String::new(),
                logic: None,
            },
        );
    }

    /// The auditor at the log's end, or the first defect.
    pub fn audit(&self, logic: u32) -> Result<Auditor, AuditError> {
        let mut auditor = Auditor::of_logic(logic);
        for (at, record) in &self.records {
            auditor.check(*at, &from_value(record.clone()).unwrap())?;
        }
        Ok(auditor)
    }

    /// Calls `change` on every JSON object in the log.
    pub fn edited(&self, mut change: impl FnMut(&mut serde_json::Map<String, Value>)) -> Self {
        let mut log = self.clone();
        for (_, record) in &mut log.records {
            visit_objects(record, &mut change);
        }
        log
    }

    pub fn reworded(&self) -> Self {
        let mut log = self.clone();
        for (_, record) in &mut log.records {
            reword(record);
        }
        assert!(log.records != self.records, "the log has no wording");
        log
    }
}

fn visit_objects(json: &mut Value, change: &mut impl FnMut(&mut serde_json::Map<String, Value>)) {
    match json {
        Value::Array(elements) => {
            for element in elements {
                visit_objects(element, change);
            }
        }
        Value::Object(object) => {
            change(object);
            for field in object.values_mut() {
                visit_objects(field, change);
            }
        }
        _ => {}
    }
}

/// Changes each text for people, and no code.
pub fn reword(record: &mut Value) {
    visit_objects(record, &mut |object| {
        // The reason of a wait is a code, which may hold a text about the base.
        let is_wait = object.contains_key("until");
        for (key, field) in object {
            match key.as_str() {
                "reason" if is_wait => field.get_mut("base").into_iter().for_each(reword_texts),
                key if WORDING.contains(&key) => reword_texts(field),
                _ => {}
            }
        }
    });
}

fn reword_texts(field: &mut Value) {
    match field {
        // A hold for failures is a code.
        Value::String(text) if text != "failures" => {
            *text = format!("in other words, {}", text.to_uppercase())
        }
        Value::Array(texts) => texts.iter_mut().for_each(reword_texts),
        _ => {}
    }
}
