//! The two sequence ops of Gated DeltaNet, span by span and token by token.

use candle_core::{D, DType, Result, Tensor};

use super::basic::sigmoid;
use crate::ops::shapes::{DeltaInput, DeltaShape};
use crate::wave::Batch;

pub fn convolve(input: &Tensor, history: &Tensor, taps: &Tensor, batch: &Batch) -> Result<Tensor> {
    let earlier = taps.dim(0)? - 1;
    let mut outputs = Vec::new();
    for (index, span) in batch.spans.iter().enumerate() {
        let rows = batch.local(span);
        let own = input.narrow(0, rows.start, rows.len())?;
        let all = Tensor::cat(&[history.narrow(0, index * earlier, earlier)?, own], 0)?;
        let term = |tap| {
            all.narrow(0, tap, rows.len())?
                .broadcast_mul(&taps.get(tap)?)
        };
        outputs.push((1..=earlier).try_fold(term(0)?, |sum, tap| sum + term(tap)?)?);
    }
    Tensor::cat(&outputs, 0)?.silu()
}

pub fn delta_rule(
    input: &DeltaInput,
    states: &Tensor,
    batch: &Batch,
    shape: &DeltaShape,
) -> Result<Tensor> {
    let DeltaShape {
        value_heads: heads,
        key_dim,
        value_dim,
        ..
    } = *shape;
    let qkv = input.qkv;
    let rows = qkv.dim(0)?;
    let key_width = shape.key_width();
    let q = (unit_heads(&qkv.narrow(1, 0, key_width)?, shape)? / (key_dim as f64).sqrt())?;
    let k = unit_heads(&qkv.narrow(1, key_width, key_width)?, shape)?;
    let v = qkv
        .narrow(1, 2 * key_width, shape.value_width())?
        .reshape((rows, heads, 1, ()))?;
    let step = softplus(&input.a.broadcast_add(input.dt_bias)?)?;
    let decay = step.broadcast_mul(&input.a_log.exp()?)?.neg()?.exp()?;
    let decay = decay.reshape((rows, heads, 1, 1))?;
    let beta = sigmoid(input.b)?.reshape((rows, heads, 1, 1))?;

    let mut outputs = Vec::new();
    for span in &batch.spans {
        let mut state = match span.resumes {
            Some(place) => states.get(place)?.reshape((heads, key_dim, value_dim))?,
            None => Tensor::zeros((heads, key_dim, value_dim), DType::F32, states.device())?,
        };
        for row in batch.local(span) {
            let key = k.get(row)?;
            state = state.broadcast_mul(&decay.get(row)?)?;
            let error = (v.get(row)? - state.broadcast_mul(&key)?.sum_keepdim(1)?)?;
            state = (state + key.broadcast_mul(&error.broadcast_mul(&beta.get(row)?)?)?)?;
            outputs.push(state.broadcast_mul(&q.get(row)?)?.sum(1)?.flatten_all()?);
        }
        if let Some(place) = span.saves {
            states.slice_set(&state.reshape((1, ()))?, 0, place)?;
        }
    }
    Tensor::stack(&outputs, 0)
}

/// From rows of key heads to `[rows, value_heads, key_dim, 1]`, each head of unit length.
fn unit_heads(keys: &Tensor, shape: &DeltaShape) -> Result<Tensor> {
    let DeltaShape {
        key_heads,
        value_heads,
        key_dim,
        ..
    } = *shape;
    let rows = keys.dim(0)?;
    let heads = keys.reshape((rows, key_heads, 1, key_dim))?;
    let length =
        (heads.sqr()?.sum_keepdim(D::Minus1)? + f64::from(DeltaShape::UNIT_EPS))?.sqrt()?;
    (heads.broadcast_div(&length)?)
        .broadcast_as((rows, key_heads, value_heads / key_heads, key_dim))?
        .reshape((rows, value_heads, key_dim, 1))
}

fn softplus(input: &Tensor) -> Result<Tensor> {
    input.relu()? + (input.abs()?.neg()?.exp()? + 1.0)?.log()?
}
