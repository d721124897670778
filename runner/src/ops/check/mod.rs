//! The self-check: each of a GPU's kernels against the portable op, in F32 on the CPU.
//!
//! A case is an op on fixed inputs that BF16 holds exactly, so both sides start from the same
//! values. The sizes are small and ragged, and between them reach every variant of every kernel.

pub mod cases;

use candle_core::DType;

use super::backend::Backend;
use super::matrix::Matrix;
use super::shapes::{Activation, AttentionShape, DeltaShape, Mask};
use crate::error::{Result, RunError};
use cases::MixtureShape;
pub use cases::Outcome;

/// Of a value's size plus the typical one's. A few roundings to BF16 stay under the first, and
/// TF32 does not stay under the second.
const BF16_TOLERANCE: f32 = 0.02;
const F32_TOLERANCE: f32 = 1e-4;

impl Backend {
    /// Runs the self-check, if this is a GPU.
    pub fn check(&self) -> Result<()> {
        self.card().map_or(Ok(()), |_| all(self))
    }
}

/// Fails with the name of the first op that fails or differs.
pub fn all(backend: &Backend) -> Result<()> {
    // Widths that packs of eight divide, and ones that they do not.
    for width in [2056, 45] {
        compare(backend, "select_rows", |on| cases::move_rows(on, width))?;
        compare(backend, "linear", |on| cases::linear(on, 72, width))?;
        compare(backend, "add", |on| cases::scale_and_add(on, width))?;
        compare(backend, "rms_norm", |on| cases::rms_norm(on, width))?;
        compare(backend, "add_norm", |on| cases::add_norm(on, width))?;
        compare(backend, "gated_norm", |on| cases::gated_norm(on, width))?;
        for activation in [Activation::Silu, Activation::Gelu, Activation::Sigmoid] {
            compare(backend, "gate", |on| {
                cases::gate(on, activation, width, width)
            })?;
        }
        compare(backend, "gate", |on| {
            cases::gate(on, Activation::Sigmoid, 1, width)
        })?;
        for taps in [3, 8] {
            compare(backend, "convolve", |on| cases::convolve(on, taps, width))?;
        }
    }
    for (head_dim, channels) in [(64, 32), (20, 10)] {
        compare(backend, "rope", |on| cases::rope(on, head_dim, channels))?;
    }
    for (key_dim, value_dim) in [(128, 128), (150, 70)] {
        let shape = DeltaShape {
            key_heads: 2,
            value_heads: 4,
            key_dim,
            value_dim,
        };
        compare(backend, "delta_rule", |on| cases::delta_rule(on, &shape))?;
    }
    let causal = Mask::Causal;
    let window = Mask::Window(20);
    let open = Mask::Open;
    for (head_dim, mask) in [
        (22, window),
        (128, causal),
        (256, open),
        (512, causal),
        (520, window),
    ] {
        let scale = 6.0 / (head_dim as f32).sqrt();
        let shape = AttentionShape {
            heads: 4,
            kv_heads: 2,
            head_dim,
            mask,
            scale,
        };
        compare(backend, "attention", |on| cases::attention(on, &shape))?;
    }
    for (hidden, inner, normalise) in [(168, 72, true), (45, 19, false)] {
        let shape = MixtureShape {
            rows: 150,
            experts: 5,
            top_k: 3,
            hidden,
            inner,
            normalise,
        };
        compare(backend, "mixture", |on| cases::mixture(on, &shape))?;
    }
    Ok(())
}

pub fn compare(
    backend: &Backend,
    op: &'static str,
    case: impl Fn(&Backend) -> Outcome,
) -> Result<()> {
    let results = |backend: &Backend| {
        let read = |matrix: &Matrix| Ok(backend.read(matrix)?.flatten_all()?.to_vec1::<f32>()?);
        let all = case(backend).and_then(|all| all.iter().map(read).collect::<Result<Vec<_>>>());
        all.map_err(|cause| RunError::SelfCheckFailed {
            op,
            cause: cause.into(),
        })
    };
    let tolerance = if backend.dtype() == DType::BF16 {
        BF16_TOLERANCE
    } else {
        F32_TOLERANCE
    };
    let actual = results(backend)?;
    let expected = results(&Backend::portable_cpu())?;
    let mut pairs = actual.iter().zip(&expected);
    let difference = pairs.find_map(|(actual, expected)| difference(actual, expected, tolerance));
    difference.map_or(Ok(()), |difference| {
        Err(RunError::SelfCheckDiffers { op, difference })
    })
}

fn difference(actual: &[f32], expected: &[f32], tolerance: f32) -> Option<String> {
    if actual.len() != expected.len() {
        return Some(format!("{} values, not {}", actual.len(), expected.len()));
    }
    let typical = (expected.iter().map(|x| x * x).sum::<f32>() / expected.len() as f32).sqrt();
    actual
        .iter()
        .zip(expected)
        .enumerate()
        .find_map(|(index, (actual, expected))| {
            let is_close = (actual - expected).abs() <= tolerance * (expected.abs() + typical);
            (!is_close).then(|| format!("{actual} for value {index}, not {expected}"))
        })
}
