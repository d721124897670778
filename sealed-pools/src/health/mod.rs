//! What the models' answers say about a pool's items. All of it is private.

mod examine;
mod keys;
mod leaks;
mod observed;
mod record;
mod report;
mod separation;

pub use observed::{Observed, disagreement};
pub use record::AnswerRecord;
pub use report::{Finding, HealthReport, Symptom, TypeHealth, TypeSymptom};
