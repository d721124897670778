//! The few figures that say whether an entry is better than its base.

use crate::row::Class;
use crate::score::v5::V5Marks;
use crate::score::{Answered, Gain, GapCheck, accuracy};
use crate::seed::DrawSeed;
use crate::taxonomy::Part;

#[derive(Debug)]
pub struct Summary {
    /// As the worker measures it on a draw.
    pub gain: Gain,
    /// Those of parts T and N, which make the score.
    pub items: usize,
    /// The share of those items' questions that the entry gets right, and then the base.
    pub accuracy: [f64; 2],
    pub is_scaled: bool,
    pub gap: Option<GapCheck>,
}

impl Summary {
    /// `None` if the gain has no spread, as when both models give the same answers.
    pub fn z(&self) -> Option<f64> {
        (self.gain.se > 0.0).then(|| self.gain.gain / self.gain.se)
    }

    pub(super) fn of(answered: &[Answered<'_>], marks: &V5Marks<'_>, seed: &DrawSeed) -> Self {
        let is_scored = |item: &&Answered<'_>| matches!(item.class, Class::V5(task) if task.part != Part::Public);
        Self {
            gain: marks.gain(seed),
            items: marks.t.items() + marks.n.items(),
            accuracy: accuracy(answered.iter().filter(is_scored)),
            is_scaled: marks.is_scaled(),
            gap: marks.gap_check(seed),
        }
    }
}
