//! A mixture of experts, one expert at a time.

use candle_core::{DType, Result, Tensor};

use super::basic::{gate, linear};
use crate::ops::shapes::{Activation, Gated, Routing, route};

/// Each of `experts` is `[experts, outputs, inputs]`.
pub fn mixture(
    input: &Tensor,
    experts: &Gated<Tensor>,
    routing: &Routing,
    activation: Activation,
) -> Result<Tensor> {
    let scales = routing
        .scales
        .map(|scales| scales.flatten_all()?.to_vec1())
        .transpose()?;
    let mut chosen = vec![(Vec::new(), Vec::new()); experts.gate.dim(0)?];
    for (logits, row) in routing.logits.to_vec2()?.iter().zip(0u32..) {
        for (expert, weight) in route(logits, routing.top_k, routing.normalise, scales.as_deref()) {
            chosen[expert].0.push(row);
            chosen[expert].1.push(weight);
        }
    }
    let mut sum = Tensor::zeros(input.shape(), DType::F32, input.device())?;
    for (expert, (rows, weights)) in chosen.into_iter().enumerate() {
        if rows.is_empty() {
            continue;
        }
        let rows = Tensor::new(rows, input.device())?;
        let weights = Tensor::new(weights, input.device())?.unsqueeze(1)?;
        let apply = |all: &Tensor, input: &Tensor| linear(input, &all.get(expert)?, None);
        let input = input.index_select(&rows, 0)?;
        let inner = gate(
            activation,
            &apply(&experts.gate, &input)?,
            &apply(&experts.up, &input)?,
        )?;
        let output = apply(&experts.down, &inner)?;
        sum = sum.index_add(&rows, &output.broadcast_mul(&weights)?, 0)?;
    }
    Ok(sum)
}
