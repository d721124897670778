//! A NaN stays in its own span or row, whatever shares a tile or a launch with it.

use std::ops::Range;

use candle_core::DType;
use reax_runner::error::Result;
use reax_runner::ops::*;
use reax_runner::source::{InMemory, noise};
use reax_runner::wave::{Sharing, Wave};

use crate::stand_in::gpu;

const ROWS: usize = 20;
/// The middle one of three siblings.
const SPOILT: Range<usize> = 8..13;

fn siblings() -> Wave {
    let prompts =
        [(1, 5), (2, 5), (3, 7)].map(|(token, count)| [vec![0; 3], vec![token; count]].concat());
    Wave::plan(
        &prompts.each_ref().map(Vec::as_slice),
        ROWS,
        Sharing::Prefixes,
    )
}

/// With `value` in the first `columns` of the rows `SPOILT`, if there is one.
fn matrix(backend: &Backend, width: usize, columns: usize, value: Option<f32>) -> Matrix {
    let mut values: Vec<f32> = noise(1).take(ROWS * width).collect();
    for row in SPOILT {
        value.inspect(|&value| values[row * width..][..columns].fill(value));
    }
    backend.activations(values, width).unwrap()
}

#[track_caller]
fn assert_contained(op: impl Fn(&Backend, Option<f32>) -> Result<Matrix>) {
    let backend = gpu(DType::BF16);
    let rows = |value| -> Vec<Vec<f32>> {
        backend
            .read(&op(&backend, value).unwrap())
            .unwrap()
            .to_vec2()
            .unwrap()
    };
    let clean = rows(None);
    for value in [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        for (index, row) in rows(Some(value)).iter().enumerate() {
            if SPOILT.contains(&index) {
                assert!(
                    row.iter().any(|output| !output.is_finite()),
                    "{value} is lost in row {index}"
                );
            } else {
                assert_eq!(row, &clean[index], "{value} reaches row {index}");
            }
        }
    }
}

#[test]
fn attention_keeps_a_nan_in_its_span() {
    let wave = siblings();
    let spans = wave.batches[0].spans.iter();
    let queries: Vec<_> = spans
        .map(|span| Queries {
            span,
            count: span.rows.len(),
        })
        .collect();
    for head_dim in [6, 8] {
        let shape = AttentionShape {
            heads: 2,
            kv_heads: 1,
            head_dim,
            mask: Mask::Causal,
            scale: 1.0,
        };
        assert_contained(|backend, value| {
            let [q, keys] =
                [2 * head_dim, head_dim].map(|width| matrix(backend, width, width, value));
            backend.attention(&q, &keys, &keys, &queries, &shape)
        });
    }
}

#[test]
fn the_convolution_and_the_delta_rule_keep_a_nan_in_its_span() {
    let wave = siblings();
    let shape = DeltaShape {
        key_heads: 1,
        value_heads: 1,
        key_dim: 5,
        value_dim: 6,
    };
    let batch = &wave.batches[0];
    let width = shape.qkv_width();
    assert_contained(|backend, value| {
        let history = backend.zeros(2 * batch.spans.len(), width, DType::BF16)?;
        let taps = backend.floats(vec![1.0; 3 * width], width)?;
        backend.convolve(
            &matrix(backend, width, width, value),
            &history,
            &taps,
            batch,
        )
    });
    assert_contained(|backend, value| {
        let zeros = |width| backend.zeros(1, width, DType::F32);
        let qkv = &matrix(backend, width, width, value);
        let a = &matrix(backend, 1, 1, value);
        let by_head = &zeros(1)?;
        let input = DeltaInput {
            qkv,
            a,
            b: a,
            a_log: by_head,
            dt_bias: by_head,
        };
        backend.delta_rule(&input, &zeros(shape.state_len())?, batch, &shape)
    });
}

#[test]
fn a_mixture_gives_nan_for_a_row_with_a_bad_input_or_any_bad_logit() {
    let experts = 4;
    let width = 6;
    let weights = InMemory::noise(experts * width, width, 1.0, 2);
    let stored = Gated {
        gate: weights.stored(),
        up: weights.stored(),
        down: weights.stored(),
    };
    for (bad_inputs, bad_logits) in [(width, 0), (0, 1), (0, experts)] {
        assert_contained(|backend, value| {
            let logits = &matrix(backend, experts, bad_logits, value);
            let routing = Routing {
                logits,
                top_k: 2,
                normalise: true,
                scales: None,
            };
            let experts = backend.experts(&stored, experts).unwrap();
            backend.mixture(
                &matrix(backend, width, bad_inputs, value),
                &experts,
                &routing,
                Activation::Silu,
            )
        });
    }
}
