//! Whether two models give the same answers, up to a temperature and a bias for each letter.

use reax_protocol::MAX_OPTIONS;
use reax_protocol::fingerprint::Fingerprint;
use sealed_pools::Answers;
use serde::Serialize;

use super::settings::CopyRules;

/// Fewer questions that both models answered show nothing.
pub(super) const MIN_QUESTIONS: usize = 40;

/// Each question's logits, up to a shift.
pub struct Logits(Vec<Option<Vec<f64>>>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Agreement {
    /// The sine of the angle between the two models' logits.
    pub distance: f64,
    /// The same between the earlier model and the base, where the base has answered.
    pub from_base: Option<f64>,
}

impl Logits {
    pub fn of_draw(answers: &Answers) -> Self {
        let logs = |all: &Vec<f64>| all.iter().map(|p| p.max(f64::MIN_POSITIVE).ln()).collect();
        Self(
            answers
                .iter()
                .map(|answer| answer.as_ref().map(logs))
                .collect(),
        )
    }

    pub fn of_probes(model: &Fingerprint) -> Self {
        Self(
            model
                .answers
                .iter()
                .map(|answer| answer.map(|logits| logits.map(f64::from).into()))
                .collect(),
        )
    }

    fn distance(&self, other: &Self) -> Option<f64> {
        let both = self
            .0
            .iter()
            .zip(&other.0)
            .filter_map(|(a, b)| a.as_ref().zip(b.as_ref()));
        let (a, b): (Vec<_>, Vec<_>) = both.filter(|(a, b)| a.len() == b.len()).unzip();
        (a.len() >= MIN_QUESTIONS).then_some(())?;
        let a = centred(&a);
        let b = centred(&b);
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let lengths = (dot(&a, &a) * dot(&b, &b)).sqrt();
        (lengths > 0.0).then(|| (1.0 - (dot(&a, &b) / lengths).clamp(0.0, 1.0).powi(2)).sqrt())
    }
}

impl Agreement {
    pub fn of(base: Option<&Logits>, earlier: &Logits, later: &Logits) -> Option<Self> {
        let from_base = base.and_then(|base| earlier.distance(base));
        Some(Self {
            distance: earlier.distance(later)?,
            from_base,
        })
    }

    /// Two light fine-tunes both answer much as their base does, so twins must be far closer still.
    pub fn is_of_twins(&self, rules: &CopyRules) -> bool {
        self.distance < rules.twin_distance
            && self
                .from_base
                .is_none_or(|from_base| self.distance < rules.twin_ratio * from_base)
    }

    /// For two models whose common start did not answer. They may both be very close to it.
    pub(crate) fn without_start(self, rules: &CopyRules) -> Self {
        let from_base = self.from_base.unwrap_or(f64::INFINITY);
        Self {
            from_base: Some(from_base.min(rules.twin_distance)),
            ..self
        }
    }
}

/// Less each question's mean, and each letter's mean over the questions with as many options.
fn centred(questions: &[&Vec<f64>]) -> Vec<f64> {
    let mut all = Vec::new();
    for options in 1..=MAX_OPTIONS {
        let group: Vec<_> = questions
            .iter()
            .filter(|logits| logits.len() == options)
            .collect();
        let letter =
            |at: usize| group.iter().map(|logits| logits[at]).sum::<f64>() / group.len() as f64;
        let biases: Vec<_> = (0..options).map(letter).collect();
        for logits in group {
            let unbiased = logits.iter().zip(&biases).map(|(logit, bias)| logit - bias);
            let mean = unbiased.clone().sum::<f64>() / options as f64;
            all.extend(unbiased.map(|logit| logit - mean));
        }
    }
    all
}
