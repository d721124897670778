//! From a block's responses to numbers that no rewrite of the model changes.
//!
//! Reordering or rescaling inside a block leaves its responses as they are. Rotating or rescaling the
//! residual stream moves responses and embeddings alike, and leaves the angles between them.

use candle_core::DType;
use reax_protocol::fingerprint::{PART_VALUES, Part};

use crate::error::Result;
use crate::ops::Matrix;

pub const WORDS: usize = 64;
/// The words come in phrases this long, so that queries, keys and recurrent states matter.
pub const PHRASE: usize = 4;
/// How many others each word is paired with, and how many letters the head is asked for. Noise in the
/// rows of later letters would cost a model next to nothing.
const PER_WORD: usize = PART_VALUES / WORDS;

/// The cosines between each word's response and the embeddings of words in other phrases.
pub fn of_block(embeddings: &Matrix, responses: &Matrix) -> Result<Part> {
    let directions = |rows: &Matrix| -> Result<Vec<Vec<f64>>> {
        Ok(centred(rows.host()?.to_dtype(DType::F64)?.to_vec2()?)
            .into_iter()
            .map(unit)
            .collect())
    };
    let embeddings = directions(embeddings)?;
    let responses = directions(responses)?;
    let cosines = responses.iter().enumerate().flat_map(|(word, response)| {
        let others = embeddings.iter().cycle().skip(word + PHRASE).take(PER_WORD);
        others.map(move |other| response.iter().zip(other).map(|(a, b)| a * b).sum())
    });
    Ok(part(cosines.collect()))
}

/// Each word's logits for the first letters, up to a shift and a temperature.
pub fn of_head(logits: &[Vec<f32>]) -> Part {
    let shifted = logits.iter().map(|all| {
        let first = all.iter().take(PER_WORD).map(|&logit| f64::from(logit));
        let mean = first.clone().sum::<f64>() / PER_WORD as f64;
        first.map(|logit| logit - mean).collect()
    });
    part(centred(shifted.collect()).concat())
}

/// Subtracts the mean row. What a block adds equally to every word would hide the rest, and
/// fine-tunes on similar data change it in the same way.
fn centred(mut rows: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    let mut mean = vec![0.0; rows.first().map_or(0, Vec::len)];
    for row in &rows {
        mean.iter_mut()
            .zip(row)
            .for_each(|(mean, value)| *mean += value / WORDS as f64);
    }
    for row in &mut rows {
        row.iter_mut()
            .zip(&mean)
            .for_each(|(value, mean)| *value -= mean);
    }
    rows
}

fn unit(mut values: Vec<f64>) -> Vec<f64> {
    let length = values
        .iter()
        .map(|value| value * value)
        .sum::<f64>()
        .sqrt()
        .max(f64::MIN_POSITIVE);
    values.iter_mut().for_each(|value| *value /= length);
    values
}

fn part(values: Vec<f64>) -> Part {
    let values: Vec<_> = unit(values).into_iter().map(|value| value as f32).collect();
    values.try_into().unwrap_or_else(|_| Part::blank())
}
