//! Made-up models, which answer item by item.

use std::hash::{DefaultHasher, Hash, Hasher};

use sealed_pools::{Answers, Draw, Item, ItemGroup, Question};

/// A model always gives an item the same answers. It gets all the items of a group right, or none.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub seed: u64,
    /// Models of the same family find the same items easy.
    pub family: u64,
    /// The share of items that it gets right.
    pub accuracy: f64,
    /// The share of items on which its luck is its own, and not its family's.
    pub independence: f64,
}

impl Model {
    /// Two such models differ, one right and one wrong, on the share `disagreement` of items.
    pub fn new(seed: u64, accuracy: f64, disagreement: f64) -> Self {
        let either_alone = disagreement / Self::most_disagreement(accuracy);
        Self {
            seed,
            family: seed,
            accuracy,
            independence: 1.0 - (1.0 - either_alone.min(1.0)).sqrt(),
        }
    }

    pub fn most_disagreement(accuracy: f64) -> f64 {
        2.0 * accuracy * (1.0 - accuracy)
    }

    pub fn answer(&self, draw: &Draw) -> Answers {
        let of_item = |(item, group): (&Item, &ItemGroup)| {
            let is_alone = uniform(("alone", self.seed, group)) < self.independence;
            let luck = if is_alone {
                ("own", self.seed)
            } else {
                ("kin", self.family)
            };
            let is_right = uniform((luck, group)) < self.accuracy;
            item.questions
                .iter()
                .map(|question| answer(question, is_right))
                .collect::<Vec<_>>()
        };
        let items = draw.items().iter().zip(draw.groups());
        items.flat_map(of_item).collect()
    }
}

/// Three quarters of the mass is on one option, whatever the model.
fn answer(question: &Question, is_right: bool) -> Option<Vec<f64>> {
    let options = question.option_count();
    let top = (question.expected()? + usize::from(!is_right)) % options;
    let rest = 0.25 / (options - 1).max(1) as f64;
    Some(
        (0..options)
            .map(|place| if place == top { 0.75 } else { rest })
            .collect(),
    )
}

fn uniform(key: impl Hash) -> f64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    (hasher.finish() >> 11) as f64 / (1_u64 << 53) as f64
}
