//! What each item of a draw has cost a model.

use serde::Serialize;

use super::drawn::{Answers, Draw};
use crate::item::Question;
use crate::rules::Evaluation;
use crate::score::v4::{Ties, V4Marks};
use crate::score::v5::V5Marks;
use crate::score::{Answered, Pair};

/// Private.
#[derive(Serialize)]
pub struct ItemCost {
    pub id: String,
    /// Its task type, or a v4 row's category.
    pub kind: String,
    /// By how many points the entry's total would be higher, had it been sure of this item's keys.
    pub cost: f64,
    /// By how many points its gain over the other model would be higher in a draw without this item.
    pub gain_without: f64,
    /// The entry's probability for the key of each question. `None` is a failed question.
    pub on_key: Vec<Option<f64>>,
    pub others_on_key: Vec<Option<f64>>,
}

impl Draw {
    /// The costliest first. Totals are before any v4 penalty, and a v5 draw's public items cost nothing.
    pub fn item_costs(&self, entry: &Answers, other: &Answers) -> Vec<ItemCost> {
        let items = self.answered(entry, other);
        let [own, others] = self.totals(&items);
        let cost_of = |(place, item): (usize, &Answered<'_>)| {
            let keys = item
                .item
                .questions
                .iter()
                .map(sure_of_key)
                .collect::<Answers>();
            let mut rest = items.clone();
            rest[place].answers[0] = &keys;
            let [if_right, _] = self.totals(&rest);
            rest.remove(place);
            let [own_without, others_without] = self.totals(&rest);
            let [on_key, others_on_key] = item.answers.map(|answers| {
                let questions = item.item.questions.iter().zip(answers);
                questions
                    .map(|(question, answer)| answer.as_ref()?.get(question.expected?).copied())
                    .collect()
            });
            ItemCost {
                id: item.item.id.clone(),
                kind: item.class.name().into(),
                cost: if_right - own,
                gain_without: (own_without - others_without) - (own - others),
                on_key,
                others_on_key,
            }
        };
        let mut costs: Vec<_> = items.iter().enumerate().map(cost_of).collect();
        costs.sort_by(|one, other| other.cost.total_cmp(&one.cost));
        costs
    }

    fn totals(&self, items: &[Answered<'_>]) -> Pair {
        if self.evaluation == Evaluation::V4 {
            return V4Marks::new(items, Ties::FirstLabel, |_| true)
                .total()
                .unwrap_or_default();
        }
        let marks = V5Marks::new(items, &self.scoring);
        let [t, n, ..] = marks.once_each();
        marks.private(&t, &n).total
    }
}

fn sure_of_key(question: &Question) -> Option<Vec<f64>> {
    let key = question.expected?;
    let places = question.options.iter().enumerate();
    Some(places.map(|(place, _)| f64::from(place == key)).collect())
}
