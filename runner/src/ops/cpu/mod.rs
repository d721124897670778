//! Fused F32 kernels for the CPU.
//!
//! Threads split the work by rows, and a row's sums are always taken in the same order, so a result
//! depends neither on the number of threads nor on the other rows.

mod attention;
mod blocks;
mod delta;
mod floats;
mod linear;
mod matmul;
mod mixture;
mod packed;
#[cfg(target_arch = "x86_64")]
mod paired;
mod probing;
mod rowwise;
mod simd;
mod softmax;
mod tile;
mod transpose;
mod vector;

pub use attention::attention;
pub use blocks::batch_rows;
pub use delta::{convolve, delta_rule};
pub use linear::{linears, mlp};
pub use mixture::mixture;
pub use packed::Packed;
pub use probing::{Probing, Unread, fading_mixture};
pub use rowwise::{add, add_norm, gate, gated_norm, rms_norm, rope, scale};
pub use simd::Isa;

/// Makes malloc reuse activations' memory. By default it returns each one to the kernel, and the
/// page faults of the next one cost more than its arithmetic.
pub fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `mallopt` takes two integers and locks the allocator itself.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 256 << 20);
    }
}
