//! Reduces the answers on one draw to a mark for each item and model.

use crate::draw::{Answers, Draw};
use crate::score::Answered;

/// A model with under this share of the best model's right answers says nothing about items.
const MIN_SHARE_OF_BEST: f64 = 0.7;

/// The place of the top option of an item's first eight questions, before any capping.
pub(super) type Choice = [u8; 8];

/// One model's answer to one item.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    /// Models are numbered in the order in which they first answered.
    pub model: u32,
    pub choice: Choice,
    pub is_right: bool,
    /// Whether it chose "I don't know".
    pub abstains: bool,
    /// The probabilities that it gave to its choice, and to the key.
    pub confidence: f32,
    pub on_key: f32,
    /// From 0 to 1: where `on_key` stands among the model's answers to that type in that draw.
    pub rank: f32,
}

pub(super) struct ObservedItem {
    pub id: String,
    pub task_type: String,
    /// The chance that a guess is right.
    pub chance: f64,
    pub marks: Vec<Mark>,
}

/// A draw's scored items, as the models that work answered them.
pub struct Observed(pub(super) Vec<ObservedItem>);

impl Observed {
    /// Each run comes with its model's number. A later model has a higher one.
    pub fn of(draw: &Draw, runs: &[(u32, Answers)]) -> Self {
        let blank = Answers::new();
        let scored = draw.private_answered(&blank, &blank);
        let mut by_type: Vec<_> = (0..scored.len()).collect();
        by_type.sort_by_key(|&place| scored[place].class.name());
        let is_same_type =
            |one: &usize, other: &usize| scored[*one].class.name() == scored[*other].class.name();

        let runs = runs
            .iter()
            .map(|(model, answers)| marks(draw, *model, answers));
        let mut runs: Vec<_> = runs.collect();
        let hits = |run: &Vec<Option<Mark>>| {
            run.iter().flatten().filter(|mark| mark.is_right).count() as f64
        };
        let best = runs.iter().map(hits).fold(0.0, f64::max);
        runs.retain(|run| hits(run) >= MIN_SHARE_OF_BEST * best);
        for run in &mut runs {
            for places in by_type.chunk_by(is_same_type) {
                set_ranks(run, places);
            }
        }
        let observe =
            |(place, Answered { item, class, .. }): (usize, &Answered<'_>)| ObservedItem {
                id: item.id.clone(),
                task_type: class.name().into(),
                chance: (item.questions.iter())
                    .map(|question| 1.0 / question.option_count() as f64)
                    .product(),
                marks: runs.iter().filter_map(|run| run[place]).collect(),
            };
        Self(scored.iter().enumerate().map(observe).collect())
    }
}

/// The shares of the scored items that only `one` gets right, that only `other` does, and that both do.
pub fn disagreement(draw: &Draw, one: &Answers, other: &Answers) -> [f64; 3] {
    let [one, other] = [one, other].map(|answers| marks(draw, 0, answers));
    let is_right = |mark: &Option<Mark>| mark.is_some_and(|mark| mark.is_right);
    [[true, false], [false, true], [true, true]].map(|wanted| {
        let pairs = one.iter().zip(&other);
        let count = pairs.filter(|&(one, other)| [is_right(one), is_right(other)] == wanted);
        count.count() as f64 / one.len().max(1) as f64
    })
}

/// `None` for an item with a question that the model failed.
fn marks(draw: &Draw, model: u32, answers: &Answers) -> Vec<Option<Mark>> {
    let mark_of = |item: &Answered<'_>| {
        let mut mark = Mark {
            model,
            choice: Choice::default(),
            is_right: true,
            abstains: false,
            confidence: 1.0,
            on_key: 1.0,
            rank: 0.0,
        };
        for (number, (question, [answer, _])) in item.questions().enumerate() {
            let top = answer?.top().next()?;
            mark.is_right &= Some(top) == question.expected;
            mark.abstains |= Some(top) == question.idk;
            mark.confidence *= answer?.probabilities().nth(top)? as f32;
            mark.on_key *= answer?.probabilities().nth(question.expected?)? as f32;
            if let Some(choice) = mark.choice.get_mut(number) {
                *choice = question.origin.as_ref().map_or(top, |origin| origin[top]) as u8;
            }
        }
        Some(mark)
    };
    let items = draw.private_answered(answers, answers);
    items.iter().map(mark_of).collect()
}

/// Equal answers share the middle of their ranks.
fn set_ranks(run: &mut [Option<Mark>], places: &[usize]) {
    let on_key = places.iter().filter_map(|&place| Some(run[place]?.on_key));
    let mut sorted: Vec<_> = on_key.collect();
    sorted.sort_by(f32::total_cmp);
    for &place in places {
        if let Some(mark) = &mut run[place] {
            let below = sorted.partition_point(|other| *other < mark.on_key);
            let up_to = sorted.partition_point(|other| *other <= mark.on_key);
            mark.rank = (below + up_to) as f32 / (2 * sorted.len()) as f32;
        }
    }
}
