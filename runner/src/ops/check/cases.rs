//! Each op on fixed inputs of a given size.

use candle_core::DType;

use crate::error::Result;
use crate::ops::backend::Backend;
use crate::ops::matrix::Matrix;
use crate::ops::shapes::{
    Activation, AttentionShape, DeltaInput, DeltaShape, Gated, Norm, Queries, Routing,
};
use crate::ops::weights::Projection;
use crate::source::{InMemory, noise};
use crate::wave::{Sharing, Span, Wave};

/// An op's results.
pub type Outcome = Result<Vec<Matrix>>;

const ROWS: usize = 11;

pub struct MixtureShape {
    pub rows: usize,
    pub experts: usize,
    pub top_k: usize,
    pub hidden: usize,
    pub inner: usize,
    /// Also whether the experts have scales.
    pub normalise: bool,
}

fn matrix(backend: &Backend, rows: usize, width: usize, bound: f32, seed: u64) -> Result<Matrix> {
    backend.upload(&InMemory::noise(rows, width, bound, seed).stored())
}

/// On a GPU some columns of a wider matrix, as the results of a joint product are.
fn view(backend: &Backend, rows: usize, width: usize, bound: f32, seed: u64) -> Result<Matrix> {
    let matrix = matrix(backend, rows, width, bound, seed)?;
    let Matrix::Card(wider) = backend.zeros(rows, width + 24, backend.dtype())? else {
        return Ok(matrix);
    };
    let view = wider.slice_columns(8..8 + width)?.into();
    backend.set_rows(&view, 0, &matrix).map(|()| view)
}

fn floats(backend: &Backend, rows: usize, width: usize, bound: f32, seed: u64) -> Result<Matrix> {
    backend.floats(
        noise(seed).take(rows * width).map(|x| x * bound).collect(),
        width,
    )
}

/// Two batches, with three generations of spans, of 1 to 37 rows.
fn forked_wave() -> Wave {
    let prompt = |runs: &[(u32, usize)]| -> Vec<u32> {
        runs.iter()
            .flat_map(|&(token, count)| std::iter::repeat_n(token, count))
            .collect()
    };
    let prompts = [
        prompt(&[(0, 5), (1, 1), (1, 37)]),
        prompt(&[(0, 5), (1, 1), (2, 2)]),
        prompt(&[(0, 5), (2, 9)]),
        prompt(&[(1, 3)]),
    ];
    Wave::plan(
        &prompts.each_ref().map(Vec::as_slice),
        48,
        Sharing::Prefixes,
    )
}

pub fn move_rows(backend: &Backend, width: usize) -> Outcome {
    let to = view(backend, 6, width, 1.0, 1)?;
    let from = view(backend, ROWS, width, 1.0, 2)?;
    backend.set_rows(&to, 2, &backend.select_rows(&from, [9, 0, 4].into_iter())?)?;
    let floats = floats(backend, ROWS, width, 1.0, 3)?;
    Ok(vec![
        to,
        backend.select_rows(&floats, [10, 10, 1].into_iter())?,
    ])
}

/// Three layers in one product, and the last two without the first.
pub fn linear(backend: &Backend, inputs: usize, outputs: usize) -> Outcome {
    let all = InMemory::noise(2 * outputs + outputs.min(8), inputs, 1.0, 1);
    let weights = backend.weights(&all.stored().split(outputs))?;
    let input = view(backend, ROWS, inputs, 1.0, 2)?;
    let bias = floats(backend, 1, outputs, 2.0, 3)?;
    let layers = weights.iter().zip([None, Some(&bias), None]);
    let layers: Vec<_> = layers
        .map(|(weight, bias)| Projection { weight, bias })
        .collect();
    Ok([
        backend.linears(&input, &layers)?,
        backend.linears(&input, &layers[1..])?,
    ]
    .concat())
}

pub fn scale_and_add(backend: &Backend, width: usize) -> Outcome {
    let scaled = backend.scale(&view(backend, ROWS, width, 1.0, 1)?, 0.7)?;
    Ok(vec![
        backend.add(&scaled, &view(backend, ROWS, width, 1.0, 2)?)?,
    ])
}

pub fn rms_norm(backend: &Backend, width: usize) -> Outcome {
    let input = view(backend, ROWS, 3 * width, 2.0, 1)?;
    let scale = &floats(backend, 1, width, 1.0, 2)?;
    Ok(vec![backend.rms_norm(&input, Norm { scale, eps: 0.5 })?])
}

pub fn add_norm(backend: &Backend, width: usize) -> Outcome {
    let left = matrix(backend, ROWS, width, 2.0, 1)?;
    let right = view(backend, ROWS, width, 2.0, 2)?;
    let scale = &floats(backend, 1, width, 1.0, 3)?;
    Ok(backend
        .add_norm(&left, &right, Norm { scale, eps: 0.5 })?
        .into())
}

pub fn gated_norm(backend: &Backend, width: usize) -> Outcome {
    let input = matrix(backend, ROWS, 2 * width, 2.0, 1)?;
    let gate = view(backend, ROWS, 2 * width, 4.0, 2)?;
    let scale = &floats(backend, 1, width, 1.0, 3)?;
    Ok(vec![backend.gated_norm(
        &input,
        &gate,
        Norm { scale, eps: 0.5 },
    )?])
}

pub fn gate(backend: &Backend, activation: Activation, gates: usize, width: usize) -> Outcome {
    let gate = view(backend, ROWS, gates, 4.0, 1)?;
    Ok(vec![backend.gate(
        activation,
        &gate,
        &view(backend, ROWS, width, 1.0, 2)?,
    )?])
}

pub fn rope(backend: &Backend, head_dim: usize, channels: usize) -> Outcome {
    let input = view(backend, ROWS, 3 * head_dim, 1.0, 1)?;
    Ok(vec![backend.rope(
        &input,
        &floats(backend, ROWS, channels, 1.0, 2)?,
        head_dim,
    )?])
}

pub fn convolve(backend: &Backend, taps: usize, width: usize) -> Outcome {
    let batch = &forked_wave().batches[0];
    let input = view(backend, batch.tokens.len(), width, 1.0, 1)?;
    let history = matrix(backend, batch.spans.len() * (taps - 1), width, 1.0, 2)?;
    Ok(vec![backend.convolve(
        &input,
        &history,
        &floats(backend, taps, width, 1.0, 3)?,
        batch,
    )?])
}

pub fn delta_rule(backend: &Backend, shape: &DeltaShape) -> Outcome {
    let wave = forked_wave();
    let heads = shape.value_heads;
    let states = backend.zeros(wave.places, shape.state_len(), DType::F32)?;
    // From heads that forget next to nothing to ones that forget nearly all at each token.
    let a_log = backend.floats(
        (0..heads).map(|at| (at % 4) as f32 * 2.0 - 4.0).collect(),
        heads,
    )?;
    let dt_bias = floats(backend, 1, heads, 1.0, 1)?;
    let mut outputs = Vec::new();
    for (batch, seed) in wave.batches.iter().zip([2, 5]) {
        let rows = batch.tokens.len();
        let input = DeltaInput {
            qkv: &matrix(backend, rows, shape.qkv_width(), 1.0, seed)?,
            a: &view(backend, rows, heads, 2.0, seed + 1)?,
            b: &view(backend, rows, heads, 2.0, seed + 2)?,
            a_log: &a_log,
            dt_bias: &dt_bias,
        };
        outputs.push(backend.delta_rule(&input, &states, batch, shape)?);
    }
    Ok(outputs)
}

/// A whole prompt, a span on a scattered path, and the last row of another.
pub fn attention(backend: &Backend, shape: &AttentionShape) -> Outcome {
    let span = |context, rows| Span {
        context,
        rows,
        ..Span::default()
    };
    let spans = [
        span(vec![], 0..9),
        span(vec![0..9, 12..52, 55..60], 64..100),
        span(vec![0..9, 100..101], 103..110),
    ];
    let queries: Vec<_> = spans
        .iter()
        .zip([9, 36, 1])
        .map(|(span, count)| Queries { span, count })
        .collect();
    let q = matrix(backend, 46, shape.heads * shape.head_dim, 1.0, 1)?;
    let of_wave = |seed| matrix(backend, 110, shape.kv_heads * shape.head_dim, 1.0, seed);
    Ok(vec![backend.attention(
        &q,
        &of_wave(2)?,
        &of_wave(3)?,
        &queries,
        shape,
    )?])
}

/// The first expert is chosen by every row, and the last by none unless all are needed.
pub fn mixture(backend: &Backend, shape: &MixtureShape) -> Outcome {
    let MixtureShape {
        rows,
        experts,
        top_k,
        hidden,
        inner,
        normalise,
    } = *shape;
    let weights = |outputs: usize, inputs: usize, seed| {
        InMemory::noise(
            experts * outputs,
            inputs,
            3.0 / (inputs as f32).sqrt(),
            seed,
        )
    };
    let all = [
        weights(inner, hidden, 1),
        weights(inner, hidden, 2),
        weights(hidden, inner, 3),
    ];
    let [gate, up, down] = all.each_ref().map(InMemory::stored);
    let weights = backend.experts(&Gated { gate, up, down }, experts)?;
    // In quarters, so that some are tied.
    let logit = |(index, x): (usize, f32)| match index % experts {
        0 => 1.25,
        expert if expert + 1 == experts => -1.25,
        _ => (4.0 * x).round() / 4.0,
    };
    let logits = noise(4)
        .take(rows * experts)
        .enumerate()
        .map(logit)
        .collect();
    let logits = backend.activations(logits, experts)?;
    let scales = normalise
        .then(|| floats(backend, 1, experts, 1.0, 5))
        .transpose()?;
    let routing = Routing {
        logits: &logits,
        top_k,
        normalise,
        scales: scales.as_ref(),
    };
    let activation = if normalise {
        Activation::Gelu
    } else {
        Activation::Silu
    };
    Ok(vec![backend.mixture(
        &matrix(backend, rows, hidden, 1.0, 6)?,
        &weights,
        &routing,
        activation,
    )?])
}
