//! Kernels equal portable ops at the least and greatest sizes that a config admits.

use candle_core::DType;
use reax_runner::ops::check::cases::{self, MixtureShape};
use reax_runner::ops::check::{Outcome, compare};
use reax_runner::ops::cuda::Gpu;
use reax_runner::ops::{Activation, AttentionShape, Backend, DeltaShape, Mask};

use crate::stand_in::{gpu, launches, open};

#[track_caller]
fn assert_agrees(dtype: DType, case: impl Fn(&Backend) -> Outcome) {
    compare(&gpu(dtype), "the op", case).unwrap();
}

#[test]
fn rowwise_ops_agree_at_every_team_size() {
    for dtype in [DType::BF16, DType::F32] {
        for width in [1, 2, 8, 128, 255, 512, 5120] {
            assert_agrees(dtype, |on| cases::rms_norm(on, width));
            assert_agrees(dtype, |on| cases::add_norm(on, width));
            assert_agrees(dtype, |on| cases::gated_norm(on, width));
        }
        assert_agrees(dtype, |on| cases::linear(on, 1, 1));
        assert_agrees(dtype, |on| cases::gate(on, Activation::Gelu, 1, 1));
        for (head_dim, channels) in [(2, 2), (16, 2), (256, 64), (1024, 1024)] {
            assert_agrees(dtype, |on| cases::rope(on, head_dim, channels));
        }
    }
}

#[test]
fn convolutions_of_two_to_eight_taps_agree() {
    for taps in 2..=8 {
        for width in [3, 16] {
            assert_agrees(DType::BF16, |on| cases::convolve(on, taps, width));
        }
        assert_agrees(DType::F32, |on| cases::convolve(on, taps, 5));
    }
}

#[test]
fn the_delta_rule_agrees_on_heads_of_1_to_256() {
    for (key_dim, value_dim) in [(1, 1), (128, 256), (129, 33), (256, 256)] {
        let shape = DeltaShape {
            key_heads: 1,
            value_heads: 3,
            key_dim,
            value_dim,
        };
        assert_agrees(DType::F32, |on| cases::delta_rule(on, &shape));
    }
}

#[test]
fn attention_agrees_under_every_mask_and_grouping() {
    let masks = [
        Mask::Causal,
        Mask::Open,
        Mask::Window(1),
        Mask::Window(33),
        Mask::Window(1 << 30),
    ];
    for mask in masks {
        for (heads, kv_heads, head_dim) in [(1, 1, 2), (6, 2, 64), (1, 1, 258), (17, 1, 10)] {
            let scale = 6.0 / (head_dim as f32).sqrt();
            let shape = AttentionShape {
                heads,
                kv_heads,
                head_dim,
                mask,
                scale,
            };
            assert_agrees(DType::BF16, |on| cases::attention(on, &shape));
        }
    }
    for head_dim in [66, 96, 130, 1022, 1024] {
        let shape = AttentionShape {
            heads: 1,
            kv_heads: 1,
            head_dim,
            mask: Mask::Open,
            scale: 0.2,
        };
        assert_agrees(DType::BF16, |on| cases::attention(on, &shape));
    }
}

#[test]
fn a_mixture_agrees_with_1_to_1024_experts() {
    let sizes = [
        (1, 1, 1, 1, 1),
        (256, 2, 1, 8, 136),
        (9, 32, 32, 7, 8),
        (3, 1024, 8, 8, 3),
    ];
    for ((rows, experts, top_k, hidden, inner), normalise) in
        sizes.into_iter().zip([true, false].repeat(2))
    {
        let shape = MixtureShape {
            rows,
            experts,
            top_k,
            hidden,
            inner,
            normalise,
        };
        assert_agrees(DType::BF16, |on| cases::mixture(on, &shape));
    }
}

#[test]
fn a_mixture_agrees_when_memory_cuts_its_batch_into_parts() {
    for hidden in [7, 8] {
        let before = launches("route_bf16");
        let shape = MixtureShape {
            rows: 31,
            experts: 3,
            top_k: 2,
            hidden,
            inner: 5,
            normalise: true,
        };
        let backend = Backend::gpu(Gpu {
            memory_bytes: 20_000,
            ..open(DType::BF16)
        });
        compare(&backend, "mixture", |on| cases::mixture(on, &shape)).unwrap();
        assert_eq!(launches("route_bf16") - before, 3);
    }
}

#[test]
fn sizes_that_disagree_are_refused_before_a_launch() {
    let backend = gpu(DType::BF16);
    let [small, large] = [2, 3].map(|rows| backend.zeros(rows, 8, DType::BF16).unwrap());
    assert!(backend.add(&large, &small).is_err());
    assert!(backend.gate(Activation::Silu, &small, &large).is_err());
    assert!(
        backend
            .rope(&large, &backend.floats(vec![0.0; 16], 8).unwrap(), 8)
            .is_err()
    );
    assert!(backend.select_rows(&small, [2].into_iter()).is_err());
    assert!(backend.set_rows(&large, 2, &small).is_err());
    assert!(
        backend
            .scale(
                &Backend::portable_cpu().zeros(2, 8, DType::F32).unwrap(),
                2.0
            )
            .is_err()
    );
}
