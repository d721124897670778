//! Applies every check to the gathered answers.

use std::collections::HashSet;

use super::observed::Choice;
use super::record::AnswerRecord;
use super::report::{Finding, HealthReport, Symptom};
use super::{keys, leaks, separation};
use crate::item::Item;
use crate::pool::Pool;
use crate::rules::DrawRules;
use crate::usage::{Usage, use_limit};

impl Pool {
    /// An item that is used up is listed only for a wrong key or a leak, which may have moved past results.
    pub fn health(&self, record: &AnswerRecord, rules: &DrawRules, usage: &Usage) -> HealthReport {
        let finding = |task_type: &str, id: &str, symptom| {
            let marks = &record.types[task_type].items[id];
            Finding {
                id: id.into(),
                task_type: task_type.into(),
                symptom,
                models: marks.len(),
                right: marks.iter().filter(|mark| mark.is_right).count(),
                chosen: Vec::new(),
                earlier_models: None,
            }
        };
        let has_uses_left = |id: &str| {
            let used = usage.get(id).map_or(0, |used| used.count);
            (self.rows.find(id)).is_some_and(|row| used < use_limit(&row.class, rules))
        };

        let mut items = Vec::new();
        for (name, id, turn) in leaks::leaked_items(record) {
            items.push(Finding {
                earlier_models: Some(turn.earlier_models),
                ..finding(name, id, Symptom::Leaked)
            });
        }
        let mut types = Vec::new();
        for (name, of_type) in &record.types {
            for (id, consensus) in keys::doubtful_keys(of_type) {
                items.push(Finding {
                    chosen: self.option_keys(id, consensus.choice).unwrap_or_default(),
                    ..finding(name, id, Symptom::WrongKey)
                });
            }
            let health = separation::type_health(name, of_type);
            // Retiring a whole type's items would stop every draw.
            for (id, marks) in of_type.items.iter().filter(|_| health.symptom.is_none()) {
                let symptom = separation::item_symptom(marks).filter(|_| has_uses_left(id));
                items.extend(symptom.map(|symptom| finding(name, id, symptom)));
            }
            types.push(health);
        }
        items.sort_by_key(|finding| finding.symptom);
        let mut listed = HashSet::new();
        items.retain(|finding| listed.insert(finding.id.clone()));
        HealthReport { types, items }
    }

    fn option_keys(&self, id: &str, choice: Choice) -> Option<Vec<String>> {
        let keys = |item: &Item| {
            let places = item.questions.iter().zip(choice);
            places
                .map(|(question, place)| Some(question.keys().nth(place.into())?.into()))
                .collect()
        };
        self.rows.with_item(self.rows.find(id)?, keys)?
    }
}
