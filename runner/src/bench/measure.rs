//! The measurements of a benchmark: a timed run, the device's matmul rate, and agreement with F32.

use std::time::{Duration, Instant};

use reax_protocol::prompt::probabilities;
use serde::Serialize;

use crate::error::RunError;
use crate::inference::{Engine, WaveOutput};
use crate::ops::{Backend, Matrix, Weight};
use crate::source::InMemory;

/// A question counts as clear if its two likeliest options differ by more than this in F32.
const CLEAR_MARGIN: f64 = 0.05;
/// Long enough for a GPU to settle at the clock that its power limit allows.
const MATMUL_TIME: Duration = Duration::from_secs(1);
const CPU_SIDE: usize = 768;
const GPU_SIDE: usize = 8192;
const SMALL_SIDE: usize = 768;
/// Under 0.1 TFLOP/s. A real card is hundreds of times as fast.
const SLOWEST_SMALL_PRODUCT: Duration = Duration::from_millis(10);

pub struct Question {
    pub tokens: Vec<u32>,
    pub options: usize,
}

#[derive(Serialize)]
pub struct Agreement {
    pub clear_questions: usize,
    /// Clear questions whose top option is the same.
    pub agreeing: usize,
    /// Over all options of all questions.
    pub largest_difference: f64,
}

/// Answers in waves as `answer` does, loading of weights included.
pub fn timed_run(engine: &Engine, questions: &[Question]) -> Result<(WaveOutput, f64), RunError> {
    let start = Instant::now();
    let mut all = WaveOutput::default();
    let mut left = questions
        .iter()
        .map(|question| question.tokens.as_slice())
        .peekable();
    while left.peek().is_some() {
        let mut wave = Vec::new();
        let mut tokens = 0;
        while let Some(prompt) = left.next_if(|_| tokens < engine.budget.wave_tokens) {
            tokens += prompt.len();
            wave.push(prompt);
        }
        let output = engine.run(&wave, |_| Ok(()))?;
        all.logits.extend(output.logits);
        all.computed_tokens += output.computed_tokens;
        all.products += output.products;
    }
    Ok((all, start.elapsed().as_secs_f64()))
}

/// Floating-point operations a second in products of a size that suits the device.
pub fn matmul_rate(backend: &Backend) -> Result<f64, RunError> {
    let products = match backend.card() {
        None => Products::new(backend, backend.capacity().batch_rows, CPU_SIDE)?,
        Some(_) => Products::for_card(backend)?,
    };
    products.run(1)?;
    let start = Instant::now();
    let mut done = 0;
    while start.elapsed() < MATMUL_TIME {
        products.run(8)?;
        done += 8;
    }
    let each = products.input.rows() * products.side * products.side;
    Ok(2.0 * (done * each) as f64 / start.elapsed().as_secs_f64())
}

/// Some rows times a square weight.
struct Products<'a> {
    backend: &'a Backend,
    input: Matrix,
    weight: Weight,
    side: usize,
}

impl<'a> Products<'a> {
    fn new(backend: &'a Backend, rows: usize, side: usize) -> Result<Self, RunError> {
        let input = backend.upload(&InMemory::noise(rows, side, 1.0, 1).stored())?;
        let weight = backend.weight(&InMemory::noise(side, side, 1.0, 2).stored())?;
        Ok(Self {
            backend,
            input,
            weight,
            side,
        })
    }

    /// The large ones, unless the card is an emulated one that would take hours for them.
    fn for_card(backend: &'a Backend) -> Result<Self, RunError> {
        let small = Self::new(backend, SMALL_SIDE, SMALL_SIDE)?;
        // The first product may load its code.
        for _ in 0..3 {
            let start = Instant::now();
            small.run(1)?;
            if start.elapsed() < SLOWEST_SMALL_PRODUCT {
                return Self::new(backend, GPU_SIDE, GPU_SIDE);
            }
        }
        Ok(small)
    }

    fn run(&self, times: usize) -> Result<(), RunError> {
        for _ in 0..times {
            self.backend.linear(&self.input, &self.weight, None)?;
        }
        self.backend.wait()
    }
}

/// A question without finite logits differs by 1, and agrees with nothing.
pub fn agreement(questions: &[Question], actual: &[Vec<f32>], exact: &[Vec<f32>]) -> Agreement {
    let mut result = Agreement {
        clear_questions: 0,
        agreeing: 0,
        largest_difference: 0.0,
    };
    for ((question, actual), exact) in questions.iter().zip(actual).zip(exact) {
        let [actual, exact] =
            [actual, exact].map(|logits| probabilities(&logits[..question.options]));
        let pairs = actual.iter().flatten().zip(exact.iter().flatten());
        let difference = pairs
            .map(|(a, e)| (a - e).abs())
            .reduce(f64::max)
            .unwrap_or(1.0);
        result.largest_difference = result.largest_difference.max(difference);
        if let Some((best, _)) = exact.as_deref().map(top).filter(|top| top.1 > CLEAR_MARGIN) {
            result.clear_questions += 1;
            result.agreeing += usize::from(actual.is_some_and(|answer| top(&answer).0 == best));
        }
    }
    result
}

/// The likeliest of two or more options, and its lead over the next.
fn top(probabilities: &[f64]) -> (usize, f64) {
    let mut order: Vec<usize> = (0..probabilities.len()).collect();
    order.sort_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a]));
    (order[0], probabilities[order[0]] - probabilities[order[1]])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_clear_questions_count_and_a_flipped_or_failed_one_disagrees() {
        let questions = [(); 4].map(|()| Question {
            tokens: Vec::new(),
            options: 2,
        });
        let exact = [[2.0, 0.0], [0.1, 0.0], [2.0, 0.0], [2.0, 0.0]].map(Vec::from);
        let actual = [[1.9, 0.0], [0.0, 0.1], [0.0, 2.0], [f32::NAN, 0.0]].map(Vec::from);
        let result = agreement(&questions, &actual, &exact);
        assert_eq!((result.clear_questions, result.agreeing), (3, 1));
        assert_eq!(result.largest_difference, 1.0);
    }
}
