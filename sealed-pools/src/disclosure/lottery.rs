//! Chooses the items to open, each as likely as a false mark on it would be useful.

use std::collections::HashMap;

use reax_protocol::fingerprint::Sha256;
use serde_json::json;

use super::marked::{MarkedDraw, MarkedItem};
use super::shape::{QuestionShape, ShapeClass};
use crate::draw::Answers;
use crate::rules::{Evaluation, ScoreRules};
use crate::seed::short_digest;
use crate::taxonomy::Part;

/// False shapes can make an item worth nothing, so each keeps this share of the mean worth.
const LEAST_WORTH: f64 = 0.25;
/// Of an item that only the bar has right. No false mark on it can have helped the entry.
const LEAST_LEAD: f64 = 0.1;

/// A draw, and the two runs on it whose difference is claimed.
pub struct Stake<'a> {
    pub marked: &'a MarkedDraw,
    pub evaluation: Evaluation,
    pub rules: &'a ScoreRules,
    pub entry: usize,
    pub bar: Option<usize>,
}

pub struct Lottery {
    draws: usize,
    tickets: Vec<Ticket>,
}

struct Ticket {
    draw: usize,
    place: usize,
    seal: Sha256,
    weight: f64,
}

impl Lottery {
    /// An item's weight is the most that false marks on it can have added to the entry's gain.
    pub fn new(stakes: &[Stake]) -> Self {
        let mut tickets = Vec::new();
        for (draw, stake) in stakes.iter().enumerate() {
            let worths = stake.worths();
            let mean = worths.iter().map(|(_, worth)| worth).sum::<f64>() / worths.len() as f64;
            for (place, worth) in worths {
                let item = &stake.marked.items[place];
                let of_bar = stake.bar.map_or(0.0, |bar| rightness(item, bar));
                let lead = 1.0 + rightness(item, stake.entry) - of_bar;
                tickets.push(Ticket {
                    draw,
                    place,
                    seal: item.seal,
                    weight: worth.max(LEAST_WORTH * mean) * lead.max(LEAST_LEAD),
                });
            }
        }
        Self {
            draws: stakes.len(),
            tickets,
        }
    }

    /// For each stake, the places of its chosen items, ascending. They are `count` together, or all.
    pub fn choose(&self, block_hash: &str, count: usize) -> Vec<Vec<usize>> {
        // Each ticket waits for a random time, at its weight's rate. The first to come are chosen.
        let arrival = |ticket: &Ticket| {
            let bits = short_digest(&[b"reax-lottery/1", block_hash.as_bytes(), &ticket.seal.0]);
            let uniform = (bits as f64 + 1.0) / 2_f64.powi(64);
            -uniform.ln() / ticket.weight
        };
        let mut arrivals: Vec<_> = (self.tickets.iter())
            .map(|ticket| (arrival(ticket), ticket))
            .collect();
        arrivals.sort_by(|(one, _), (other, _)| one.total_cmp(other));
        let mut chosen = vec![Vec::new(); self.draws];
        for (_, ticket) in arrivals.into_iter().take(count) {
            chosen[ticket.draw].push(ticket.place);
        }
        chosen.iter_mut().for_each(|places| places.sort_unstable());
        chosen
    }
}

impl Stake<'_> {
    /// Each item that counts, with the points that a model loses which has only that item wrong.
    fn worths(&self) -> Vec<(usize, f64)> {
        let items = &self.marked.items;
        let draw = self.marked.blank_draw(self.evaluation, self.rules);
        let total_without = |wrong: Option<usize>| {
            let answers = items.iter().enumerate().flat_map(|(place, item)| {
                let questions = item.shape.questions.iter();
                questions.map(move |question| Some(answer(question, Some(place) != wrong)))
            });
            draw.score(&answers.collect::<Answers>()).total
        };
        let best = total_without(None);
        let mut known = HashMap::new();
        let counted = (items.iter().enumerate()).filter(|(_, item)| self.counts(item));
        let worth = |(place, item): (usize, &MarkedItem)| {
            let questions = item.shape.questions.iter();
            let expects_yes: Vec<_> = questions
                .map(|question| question.keys[question.expected] == "yes")
                .collect();
            let kind = json!([item.shape.class, expects_yes]).to_string();
            let worth = known.entry(kind);
            (
                place,
                *worth.or_insert_with(|| best - total_without(Some(place))),
            )
        };
        counted.map(worth).collect()
    }

    fn counts(&self, item: &MarkedItem) -> bool {
        match &item.shape.class {
            ShapeClass::V5(task) => task.part != Part::Public,
            ShapeClass::V4(_) => self.evaluation == Evaluation::V4,
        }
    }
}

fn answer(question: &QuestionShape, is_right: bool) -> Vec<f64> {
    let is_wrong = |place: &usize| *place != question.expected && Some(*place) != question.idk;
    let wrong = (0..question.keys.len()).find(is_wrong).or(question.idk);
    question.choosing(&[wrong.filter(|_| !is_right).unwrap_or(question.expected)])
}

/// From 0 to 1.
fn rightness(item: &MarkedItem, run: usize) -> f64 {
    let on_expected = |(answer, question): (Option<Vec<f64>>, &QuestionShape)| {
        let share = answer.and_then(|answer| answer.get(question.expected).copied());
        share.unwrap_or(0.0).clamp(0.0, 1.0)
    };
    let answers = item.answers(run).into_iter().zip(&item.shape.questions);
    answers.map(on_expected).product()
}
