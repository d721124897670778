//! The reference form of each op, in candle's own ops, in F32 on the CPU.

mod attention;
mod basic;
mod delta;
mod mixture;

pub use attention::attention;
pub use basic::{gate, linear, rms_norm, rope, select_rows};
pub use delta::{convolve, delta_rule};
pub use mixture::mixture;
