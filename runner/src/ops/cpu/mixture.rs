//! A mixture of experts with rows grouped by expert, so that each weight is fetched once a group.

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use super::blocks::{BLOCK_ROWS, by_row_blocks};
use super::floats::Floats;
use super::packed::{Packed, Rows};
use super::rowwise::gate_in_place;
use crate::ops::shapes::{Activation, Gated, Routing, route};

const ROWS_PER_TASK: usize = 16;

/// Rows that go through one expert together.
struct Group {
    expert: usize,
    rows: Vec<usize>,
}

pub fn mixture(
    input: &Tensor,
    experts: &Gated<Vec<Packed>>,
    routing: &Routing,
    activation: Activation,
) -> Result<Tensor> {
    let shape = input.dims2()?;
    let count = experts.gate.len();
    let input = &*Floats::of(input)?;
    let width = shape.1;
    let scales = routing.scales.map(Floats::of).transpose()?;
    let scales = scales.as_deref();
    let choices: Vec<_> = (Floats::of(routing.logits)?.par_chunks_exact(count))
        .map(|logits| route(logits, routing.top_k, routing.normalise, scales))
        .collect();

    // For each choice of each row: its group, its place there, and its weight.
    let mut seats = Vec::with_capacity(shape.0 * routing.top_k);
    let mut groups: Vec<Group> = Vec::new();
    let mut open = vec![None; count];
    for (row, chosen) in choices.iter().enumerate() {
        for &(expert, weight) in chosen {
            let has_room = |&group: &usize| groups[group].rows.len() < BLOCK_ROWS;
            let group = open[expert].filter(has_room).unwrap_or(groups.len());
            if group == groups.len() {
                groups.push(Group {
                    expert,
                    rows: Vec::new(),
                });
                open[expert] = Some(group);
            }
            seats.push((group, groups[group].rows.len(), weight));
            groups[group].rows.push(row);
        }
    }
    let outputs: Vec<_> = groups
        .par_iter()
        .map(|group| group.run(input, width, experts, activation))
        .collect();

    by_row_blocks(shape, ROWS_PER_TASK, |rows, out| {
        let seats = seats[rows.start * routing.top_k..].chunks_exact(routing.top_k);
        for (out, seats) in out.chunks_exact_mut(width).zip(seats) {
            for &(group, place, weight) in seats {
                let output = &outputs[group][place * width..];
                out.iter_mut()
                    .zip(output)
                    .for_each(|(out, value)| *out += weight * value);
            }
        }
    })
}

impl Group {
    fn run(
        &self,
        input: &[f32],
        width: usize,
        experts: &Gated<Vec<Packed>>,
        activation: Activation,
    ) -> Vec<f32> {
        let [gate, up, down] =
            [&experts.gate, &experts.up, &experts.down].map(|all| &all[self.expert]);
        let mut rows = Vec::with_capacity(self.rows.len() * width);
        self.rows
            .iter()
            .for_each(|row| rows.extend_from_slice(&input[row * width..][..width]));
        let rows = Rows::new(&rows);
        let mut inner = gate.product(&rows);
        gate_in_place(gate.isa, activation, &mut inner, &up.product(&rows));
        down.product(&Rows::new(&inner))
    }
}
