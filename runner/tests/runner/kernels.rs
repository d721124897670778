//! Fused ops equal portable ones at sizes that the tiny checkpoints do not reach.

use candle_core::{DType, Tensor};
use reax_runner::error::Result;
use reax_runner::ops::*;
use reax_runner::source::InMemory;
use reax_runner::wave::{Sharing, Span, Wave};

fn noise(rows: usize, width: usize, seed: u64) -> Matrix {
    let values = reax_runner::source::noise(seed)
        .take(rows * width)
        .collect();
    Backend::portable_cpu().floats(values, width).unwrap()
}

fn scaled(matrix: &Matrix, factor: f32) -> Matrix {
    Backend::portable_cpu().scale(matrix, factor).unwrap()
}

fn assert_fused_equals_portable(op: impl Fn(&Backend) -> Result<Matrix>) {
    let values = |backend| {
        op(&backend)
            .unwrap()
            .host()
            .unwrap()
            .flatten_all()
            .unwrap()
            .to_vec1::<f32>()
            .unwrap()
    };
    let expected = values(Backend::portable_cpu());
    for isa in Isa::available() {
        let actual = values(Backend::fused_cpu(isa));
        assert_eq!(actual.len(), expected.len());
        for (actual, expected) in actual.iter().zip(&expected) {
            assert!(
                (actual - expected).abs() < 1e-4 * expected.abs().max(1.0),
                "{isa:?}"
            );
        }
    }
}

#[test]
fn products_agree_across_depth_blocks_and_ragged_edges() {
    for (rows, inputs, outputs) in [(1, 1, 1), (6, 1024, 64), (205, 1601, 131), (205, 1600, 131)] {
        let input = noise(rows, inputs, 1);
        let weight = InMemory::noise(outputs, inputs, 1.0, 2);
        assert_fused_equals_portable(|backend| {
            backend.linear(&input, &backend.weight(&weight.stored()).unwrap(), None)
        });
    }
}

#[test]
fn an_mlp_agrees_with_biases_over_several_blocks_of_rows() {
    let input = noise(205, 68, 1);
    let stored = Gated {
        gate: InMemory::noise(1100, 68, 0.2, 2),
        up: InMemory::noise(1100, 68, 0.2, 3),
        down: InMemory::noise(41, 1100, 0.1, 4),
    };
    let biases = Gated {
        gate: noise(1, 1100, 5),
        up: noise(1, 1100, 6),
        down: noise(1, 41, 7),
    };
    assert_fused_equals_portable(|backend| {
        let weights = stored.try_map(|matrix| backend.weight(&matrix.stored()))?;
        let layers = Gated {
            gate: Projection {
                weight: &weights.gate,
                bias: Some(&biases.gate),
            },
            up: Projection {
                weight: &weights.up,
                bias: Some(&biases.up),
            },
            down: Projection {
                weight: &weights.down,
                bias: Some(&biases.down),
            },
        };
        backend.mlp(&input, &layers, Activation::Silu)
    });
}

#[test]
fn every_gate_agrees_near_zero_and_far_from_it() {
    for activation in [Activation::Silu, Activation::Gelu, Activation::Sigmoid] {
        for (width, size) in [(77, 3.0), (77, 200.0), (1, 3.0)] {
            let gate = scaled(&noise(40, width, 1), size);
            let values = noise(40, 77, 2);
            assert_fused_equals_portable(|backend| backend.gate(activation, &gate, &values));
        }
    }
}

#[test]
fn rope_agrees_when_only_part_of_a_head_rotates() {
    let input = noise(20, 3 * 128, 1);
    let angles = noise(20, 48, 2);
    assert_fused_equals_portable(|backend| backend.rope(&input, &angles, 128));
}

#[test]
fn attention_agrees_on_wide_heads_and_a_long_scattered_path() {
    let span = Span {
        context: vec![0..500, 600..900],
        rows: 950..1000,
        ..Span::default()
    };
    let q = noise(50, 4 * 128, 1);
    let keys = noise(1000, 256, 2);
    let values = noise(1000, 256, 3);
    for mask in [Mask::Causal, Mask::Window(200), Mask::Open] {
        let shape = AttentionShape {
            heads: 4,
            kv_heads: 2,
            head_dim: 128,
            mask,
            scale: 0.3,
        };
        let queries = [Queries {
            span: &span,
            count: 50,
        }];
        assert_fused_equals_portable(|backend| {
            backend.attention(&q, &keys, &values, &queries, &shape)
        });
    }
}

#[test]
fn attention_agrees_when_scores_lie_far_apart_and_heads_fill_no_tile() {
    let span = Span {
        rows: 0..301,
        ..Span::default()
    };
    let keys = scaled(&noise(301, 7, 2), 40.0);
    let values = noise(301, 7, 3);
    for mask in [Mask::Causal, Mask::Window(1), Mask::Window(130), Mask::Open] {
        let shape = AttentionShape {
            heads: 5,
            kv_heads: 1,
            head_dim: 7,
            mask,
            scale: 1.0,
        };
        for count in [1, 301] {
            let q = noise(count, 5 * 7, 1);
            let queries = [Queries { span: &span, count }];
            assert_fused_equals_portable(|backend| {
                backend.attention(&q, &keys, &values, &queries, &shape)
            });
        }
    }
}

#[test]
fn a_query_gets_the_same_bits_whatever_queries_share_its_panel() {
    let span = Span {
        rows: 0..400,
        ..Span::default()
    };
    let q = noise(400, 3 * 16, 1);
    let keys = scaled(&noise(400, 16, 2), 5.0);
    let values = noise(400, 16, 3);
    for backend in Isa::available().into_iter().map(Backend::fused_cpu) {
        for mask in [Mask::Causal, Mask::Window(150)] {
            let shape = AttentionShape {
                heads: 3,
                kv_heads: 1,
                head_dim: 16,
                mask,
                scale: 0.5,
            };
            let last_rows = |count: usize| -> Vec<Vec<f32>> {
                let q = q
                    .host()
                    .unwrap()
                    .narrow(0, 400 - count, count)
                    .unwrap()
                    .into();
                let queries = [Queries { span: &span, count }];
                let output = backend
                    .attention(&q, &keys, &values, &queries, &shape)
                    .unwrap();
                output.host().unwrap().to_vec2().unwrap()
            };
            let all = last_rows(400);
            for count in [1, 43, 165] {
                assert_eq!(
                    last_rows(count),
                    all[400 - count..],
                    "{mask:?}, {count} queries"
                );
            }
        }
    }
}

#[test]
fn the_delta_rule_agrees_on_heads_of_several_strips() {
    let shape = DeltaShape {
        key_heads: 2,
        value_heads: 6,
        key_dim: 128,
        value_dim: 136,
    };
    let prompts: [&[u32]; 2] = [&[1; 12], &[1, 1, 1, 1, 1, 2, 2, 2]];
    let wave = Wave::plan(&prompts, 100, Sharing::Prefixes);
    let input = DeltaInput {
        qkv: &noise(wave.rows, shape.qkv_width(), 1),
        a: &noise(wave.rows, 6, 2),
        b: &noise(wave.rows, 6, 3),
        a_log: &scaled(&noise(1, 6, 4), 5.0),
        dt_bias: &noise(1, 6, 5),
    };
    assert_fused_equals_portable(|backend| {
        let states = backend.zeros(wave.places, shape.state_len(), DType::F32)?;
        Ok(scaled(
            &backend.delta_rule(&input, &states, &wave.batches[0], &shape)?,
            100.0,
        ))
    });
}

#[test]
fn a_mixture_agrees_when_experts_are_crowded_tied_or_idle() {
    let weights = [(3, 70), (4, 70)].map(|(seed, width)| InMemory::noise(5 * width, 24, 0.3, seed));
    let down = InMemory::noise(5 * 24, 70, 0.3, 5);
    let stored = Gated {
        gate: weights[0].stored(),
        up: weights[1].stored(),
        down: down.stored(),
    };
    let logits = noise(300, 5, 2).host().unwrap().round().unwrap();
    let logits =
        logits.broadcast_add(&Tensor::new(&[9f32, 0., 0., 0., -9.], logits.device()).unwrap());
    let logits = logits.unwrap().into();
    let scales = noise(1, 5, 6);
    let routing = Routing {
        logits: &logits,
        top_k: 2,
        normalise: true,
        scales: Some(&scales),
    };
    assert_fused_equals_portable(|backend| {
        backend.mixture(
            &noise(300, 24, 1),
            &backend.experts(&stored, 5).unwrap(),
            &routing,
            Activation::Gelu,
        )
    });
}
