//! Ops reach values that lie more than 2^31 into their matrix. Only the pages that a test touches
//! take memory.

use std::ops::Range;

use candle_core::DType;
use reax_runner::error::Result;
use reax_runner::ops::cuda::CardMatrix;
use reax_runner::ops::*;
use reax_runner::source::InMemory;
use reax_runner::wave::{Sharing, Span, Wave};

use crate::stand_in::{gpu, open};

const FAR: usize = 1 << 31;
const ROWS: usize = 7;

fn noise(backend: &Backend, rows: usize, width: usize, seed: u64) -> Matrix {
    backend
        .upload(&InMemory::noise(rows, width, 1.0, seed).stored())
        .unwrap()
}

fn bits(backend: &Backend, matrix: &Matrix) -> Vec<u32> {
    let values = backend
        .read(matrix)
        .unwrap()
        .flatten_all()
        .unwrap()
        .to_vec1::<f32>()
        .unwrap();
    assert!(values.iter().all(|value| value.is_finite()));
    assert!(values.iter().any(|&value| value != 0.0));
    values.into_iter().map(f32::to_bits).collect()
}

/// The same values, with rows so far apart that the last three start past 2^31.
fn spread(backend: &Backend, matrix: &Matrix) -> Matrix {
    let huge = backend.zeros(ROWS, FAR / 4 + 8, DType::BF16).unwrap();
    let width = matrix.card().unwrap().width();
    let view = huge.card().unwrap().slice_columns(0..width).unwrap().into();
    backend.set_rows(&view, 0, matrix).unwrap();
    view
}

/// The same values, after `first_row` rows of zeros.
fn below(backend: &Backend, first_row: usize, matrix: &Matrix) -> Matrix {
    let width = matrix.card().unwrap().width();
    let huge = backend
        .zeros(first_row + matrix.rows(), width, DType::BF16)
        .unwrap();
    backend.set_rows(&huge, first_row, matrix).unwrap();
    huge
}

#[test]
fn ops_on_the_columns_of_a_wide_product_give_the_same_bits() {
    let backend = &gpu(DType::BF16);
    let wave = Wave::plan(&[&[1; ROWS]], ROWS, Sharing::Prefixes);
    let batch = &wave.batches[0];
    for width in [16, 6] {
        let floats = |rows| backend.floats(vec![0.5; rows * width], width).unwrap();
        let norm = Norm {
            scale: &floats(1),
            eps: 0.1,
        };
        let weight = backend
            .weight(&InMemory::noise(5, width, 1.0, 3).stored())
            .unwrap();
        let shape = DeltaShape {
            key_heads: 1,
            value_heads: width,
            key_dim: 2,
            value_dim: 2,
        };
        let all = |left: &Matrix, right: &Matrix| -> Result<Vec<Matrix>> {
            let norm = || Norm {
                scale: norm.scale,
                eps: norm.eps,
            };
            let qkv = &noise(backend, ROWS, shape.qkv_width(), 4);
            let delta = DeltaInput {
                qkv,
                a: left,
                b: right,
                a_log: &floats(1),
                dt_bias: &floats(1),
            };
            let states = backend.zeros(1, shape.state_len(), DType::F32)?;
            let [sum, normed] = backend.add_norm(left, right, norm())?;
            Ok(vec![
                sum,
                normed,
                backend.rms_norm(left, norm())?,
                backend.gated_norm(left, right, norm())?,
                backend.add(left, right)?,
                backend.gate(Activation::Silu, left, right)?,
                backend.rope(left, &floats(ROWS), width)?,
                backend.select_rows(left, [6, 0, 5].into_iter())?,
                backend.linear(left, &weight, None)?,
                backend.convolve(left, &noise(backend, 2, width, 5), &floats(3), batch)?,
                backend.delta_rule(&delta, &states, batch, &shape)?,
            ])
        };
        let [left, right] = [1, 2].map(|seed| noise(backend, ROWS, width, seed));
        let near = all(&left, &right).unwrap();
        let far = all(&spread(backend, &left), &spread(backend, &right)).unwrap();
        for (index, (near, far)) in near.iter().zip(&far).enumerate() {
            assert_eq!(
                bits(backend, near),
                bits(backend, far),
                "op {index} at width {width}"
            );
        }
    }
}

#[test]
fn attention_finds_keys_at_the_end_of_a_large_wave() {
    let backend = &gpu(DType::BF16);
    let shape = AttentionShape {
        heads: 2,
        kv_heads: 2,
        head_dim: 256,
        mask: Mask::Causal,
        scale: 0.2,
    };
    let [q, keys, values] = [1, 2, 3].map(|seed| noise(backend, ROWS, 512, seed));
    let attend = |first_row: usize| {
        let span = Span {
            rows: first_row..first_row + ROWS,
            ..Span::default()
        };
        let [keys, values] = [&keys, &values].map(|matrix| below(backend, first_row, matrix));
        let queries = [Queries {
            span: &span,
            count: ROWS,
        }];
        bits(
            backend,
            &backend
                .attention(&q, &keys, &values, &queries, &shape)
                .unwrap(),
        )
    };
    assert_eq!(attend(FAR / 512 + 1), attend(0));
}

#[test]
fn the_delta_rule_saves_and_resumes_at_the_last_of_many_places() {
    let backend = &gpu(DType::BF16);
    let shape = DeltaShape {
        key_heads: 1,
        value_heads: 2,
        key_dim: 16,
        value_dim: 16,
    };
    let by_head = &backend.floats(vec![-2.0; 2], 2).unwrap();
    let qkv = &noise(backend, ROWS, shape.qkv_width(), 1);
    let gates = &noise(backend, ROWS, 2, 2);
    let input = DeltaInput {
        qkv,
        a: gates,
        b: gates,
        a_log: by_head,
        dt_bias: by_head,
    };
    let recall = |place: usize| {
        let mut wave = Wave::plan(
            &[&[1, 1, 1, 2, 2], &[1, 1, 1, 3, 3]],
            ROWS,
            Sharing::Prefixes,
        );
        for span in &mut wave.batches[0].spans {
            span.saves = span.saves.and(Some(place));
            span.resumes = span.resumes.and(Some(place));
        }
        let states = backend
            .zeros(place + 1, shape.state_len(), DType::F32)
            .unwrap();
        let recalled = backend
            .delta_rule(&input, &states, &wave.batches[0], &shape)
            .unwrap();
        let saved = backend.select_rows(&states, [place].into_iter()).unwrap();
        [recalled, saved].map(|matrix| bits(backend, &matrix))
    };
    assert_eq!(recall(FAR / shape.state_len() + 1), recall(0));
}

#[test]
fn a_mixture_finds_the_weights_of_the_last_of_many_large_experts() {
    const HIDDEN: usize = 2056;
    const INNER: usize = 1024;
    let gpu = open(DType::BF16);
    let backend = &Backend::gpu(gpu.clone());
    let input = noise(backend, 1, HIDDEN, 1);
    let own = Gated {
        gate: (INNER, HIDDEN, 2),
        up: (INNER, HIDDEN, 3),
        down: (HIDDEN, INNER, 4),
    };
    let mix = |experts: Range<usize>| {
        let weights = own.try_map(|&(rows, width, seed)| -> Result<CardMatrix> {
            below(
                backend,
                experts.start * rows,
                &noise(backend, rows, width, seed),
            )
            .card()
            .cloned()
        });
        let logits = (0..experts.end)
            .map(|expert| f32::from(experts.contains(&expert)))
            .collect();
        let logits = backend.activations(logits, experts.end).unwrap();
        let routing = Routing {
            logits: logits.card().unwrap(),
            top_k: 1,
            normalise: true,
            scales: None,
        };
        let mixed = gpu.mixture(
            input.card().unwrap(),
            &weights.unwrap(),
            &routing,
            Activation::Silu,
        );
        bits(backend, &mixed.unwrap().into())
    };
    const { assert!(1023 * HIDDEN * INNER > FAR) };
    assert_eq!(mix(1023..1024), mix(0..1));
}
