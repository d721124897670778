//! The innermost loop of a paired product: five rows times one panel, in registers.

use std::arch::asm;
use std::arch::x86_64::{__m256, _mm256_setzero_ps};

/// Their ten sums, four vectors of weights and two inputs take all sixteen registers.
pub const ROWS: usize = 5;
/// The columns of a panel: a left vector and a right one.
pub const WIDTH: usize = 16;
/// The inputs that the loop takes in one step. The left columns use Winograd's form for the first
/// pair of them, and the right columns for the second pair.
pub const STEP_DEPTH: usize = 4;

pub type Quad = [f32; STEP_DEPTH];

/// The inputs of one step, row by row.
pub type Inputs = [Quad; ROWS];

/// The weights of one step, input by input.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Weights([[f32; WIDTH]; STEP_DEPTH]);

/// For each row, the sums of the left columns and those of the right ones.
pub type Sums = [[__m256; 2]; ROWS];

impl Weights {
    pub fn as_floats(steps: &mut [Self]) -> &mut [f32] {
        let length = size_of_val(steps) / size_of::<f32>();
        // SAFETY: a step is only floats, and has no padding.
        unsafe { std::slice::from_raw_parts_mut(steps.as_mut_ptr().cast(), length) }
    }
}

/// The instructions for one pair of a step's inputs. One side is `paired` and the other `plain`.
#[rustfmt::skip]
macro_rules! pair {
    ($pair:literal, paired = $paired:literal, plain = $plain:literal) => {
        concat!(
            "vmovaps {left_b0},  [{weights} + 128 * ", $pair, "]\n",
            "vmovaps {right_b0}, [{weights} + 128 * ", $pair, " + 32]\n",
            "vmovaps {left_b1},  [{weights} + 128 * ", $pair, " + 64]\n",
            "vmovaps {right_b1}, [{weights} + 128 * ", $pair, " + 96]\n",
            pair!($pair, $paired, $plain, row = 0),
            pair!($pair, $paired, $plain, row = 1),
            pair!($pair, $paired, $plain, row = 2),
            pair!($pair, $paired, $plain, row = 3),
            pair!($pair, $paired, $plain, row = 4),
        )
    };
    ($pair:literal, $paired:literal, $plain:literal, row = $row:literal) => {
        concat!(
            "vbroadcastss {a0}, [{inputs} + 16 * ", $row, " + 8 * ", $pair, "]\n",
            "vbroadcastss {a1}, [{inputs} + 16 * ", $row, " + 8 * ", $pair, " + 4]\n",
            "vfmadd231ps {", $plain, "_", $row, "}, {a1}, {", $plain, "_b1}\n",
            "vfmadd231ps {", $plain, "_", $row, "}, {a0}, {", $plain, "_b0}\n",
            "vaddps {a0}, {a0}, {", $paired, "_b1}\n",
            "vaddps {a1}, {a1}, {", $paired, "_b0}\n",
            "vfmadd231ps {", $paired, "_", $row, "}, {a0}, {a1}\n",
        )
    };
}

/// The sums still hold their surpluses. Each step also fetches `pace` more bytes from `soon` on.
///
/// The loop is in assembly, because the compiler reorders it until the sums no longer fit in the
/// registers. It then runs at less than half the speed.
#[target_feature(enable = "avx2,fma")]
#[inline]
pub fn sums(
    inputs: &[Inputs],
    weights: &[Weights],
    soon: &mut *const Weights,
    pace: usize,
) -> Sums {
    assert!(!inputs.is_empty() && inputs.len() == weights.len());
    let mut sums = [[_mm256_setzero_ps(); 2]; ROWS];
    // SAFETY: the loop reads each element of `inputs` and of `weights` once. A prefetch never faults.
    unsafe {
        asm!(
            ".p2align 6",
            "2:",
            pair!(0, paired = "left", plain = "right"),
            pair!(1, paired = "right", plain = "left"),
            "prefetcht1 [{soon}]",
            "add {soon}, {pace}",
            "add {inputs}, {inputs_size}",
            "add {weights}, {weights_size}",
            "cmp {weights}, {end}",
            "jne 2b",
            inputs = inout(reg) inputs.as_ptr() => _,
            weights = inout(reg) weights.as_ptr() => _,
            end = in(reg) weights.as_ptr_range().end,
            soon = inout(reg) *soon,
            pace = in(reg) pace,
            inputs_size = const size_of::<Inputs>(),
            weights_size = const size_of::<Weights>(),
            left_0 = inout(ymm_reg) sums[0][0],
            left_1 = inout(ymm_reg) sums[1][0],
            left_2 = inout(ymm_reg) sums[2][0],
            left_3 = inout(ymm_reg) sums[3][0],
            left_4 = inout(ymm_reg) sums[4][0],
            right_0 = inout(ymm_reg) sums[0][1],
            right_1 = inout(ymm_reg) sums[1][1],
            right_2 = inout(ymm_reg) sums[2][1],
            right_3 = inout(ymm_reg) sums[3][1],
            right_4 = inout(ymm_reg) sums[4][1],
            left_b0 = out(ymm_reg) _,
            left_b1 = out(ymm_reg) _,
            right_b0 = out(ymm_reg) _,
            right_b1 = out(ymm_reg) _,
            a0 = out(ymm_reg) _,
            a1 = out(ymm_reg) _,
            options(nostack, readonly),
        );
    }
    sums
}
