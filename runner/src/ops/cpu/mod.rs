//! Fused F32 kernels for the CPU, and how they read and fill candle's tensors.
//!
//! Threads split the work by rows, and a row's sums are always taken in the same order, so a result
//! depends neither on the number of threads nor on the other rows.

mod attention;
mod blocks;
mod delta;
mod linear;
mod matmul;
mod mixture;
mod probing;
mod rowwise;
mod simd;
mod softmax;
mod tile;
mod transpose;
mod vector;

use std::ops::{Deref, Range};

use candle_core::{CpuStorage, Result, Storage, StorageRef, Tensor, bail};

pub use attention::attention;
pub use delta::{convolve, delta_rule};
pub use linear::{linears, mlp};
pub use matmul::{Panels, pack};
pub use mixture::mixture;
pub use probing::{Probing, Unread, fading_mixture};
pub use rowwise::{add, add_norm, gate, gated_norm, rms_norm, rope, scale};
pub use simd::Isa;

/// The most rows in one thread's share of a matrix product. They stay in its L2 cache.
const BLOCK_ROWS: usize = 8 * tile::ROW_MULTIPLE;

pub fn batch_rows() -> usize {
    (2 * BLOCK_ROWS * rayon::current_num_threads()).clamp(1536, 8192)
}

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

/// The values of a contiguous F32 tensor on the CPU.
struct Floats<'a> {
    storage: StorageRef<'a>,
    range: Range<usize>,
}

impl<'a> Floats<'a> {
    fn of(tensor: &'a Tensor) -> Result<Self> {
        let (storage, layout) = tensor.storage_and_layout();
        match (&*storage, layout.contiguous_offsets()) {
            (Storage::Cpu(CpuStorage::F32(_)), Some((start, end))) => Ok(Self {
                storage,
                range: start..end,
            }),
            _ => bail!("a fused CPU op needs a contiguous F32 tensor"),
        }
    }
}

impl Deref for Floats<'_> {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        match &*self.storage {
            Storage::Cpu(CpuStorage::F32(values)) => &values[self.range.clone()],
            _ => unreachable!("checked when the storage was locked"),
        }
    }
}
