//! What is found wrong with a pool's items and task types.

use serde::Serialize;

#[derive(Serialize)]
pub struct HealthReport {
    pub types: Vec<TypeHealth>,
    /// An item is listed once. Wrong keys come first, then leaks.
    pub items: Vec<Finding>,
}

/// The figures are those of the latest draws.
#[derive(Serialize)]
pub struct TypeHealth {
    pub name: String,
    pub answered_items: usize,
    pub accuracy: Option<f64>,
    /// The share of items that just one of two models gets right.
    pub disagreement: Option<f64>,
    pub symptom: Option<TypeSymptom>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TypeSymptom {
    ModelsAgree,
    ModelsGuess,
}

#[derive(Serialize)]
pub struct Finding {
    pub id: String,
    pub task_type: String,
    pub symptom: Symptom,
    /// How many models have answered the item, and how many of them as its key says.
    pub models: usize,
    pub right: usize,
    /// For a wrong key: the option that the models choose, for each question.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chosen: Vec<String>,
    /// For a leak: how many of the models came before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_models: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Symptom {
    WrongKey,
    Leaked,
    TooEasy,
    TooHard,
}
