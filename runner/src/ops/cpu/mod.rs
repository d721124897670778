//! Fused F32 kernels for the CPU, and how they read and fill candle's tensors.
//!
//! Threads split the work by rows, and a row's sums are always taken in the same order, so a result
//! depends neither on the number of threads nor on the other rows.

mod attention;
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

use std::mem::MaybeUninit;
use std::ops::{Deref, Range};

use candle_core::{CpuStorage, Device, Result, Storage, StorageRef, Tensor, bail};
use rayon::prelude::*;

pub use attention::attention;
pub use delta::{convolve, delta_rule};
pub use linear::{linear, mlp};
pub use matmul::{Panels, pack};
pub use mixture::mixture;
pub use probing::{Probing, Unread, fading_mixture};
pub use rowwise::{add, gate, rms_norm, rope, scale};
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
            (Storage::Cpu(CpuStorage::F32(_)), Some((start, end))) => {
                Ok(Self { storage, range: start..end })
            }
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

/// Builds a matrix in parallel. `fill` gets the range of a block of rows and those rows, zeroed.
fn by_row_blocks(
    shape: (usize, usize),
    block_rows: usize,
    fill: impl Fn(Range<usize>, &mut [f32]) + Sync,
) -> Result<Tensor> {
    by_uninit_row_blocks(shape, block_rows, |rows, block| {
        // Zeroed by the thread that fills it, so that the block is already in that core's cache.
        let block = zeroed(block);
        fill(rows, block);
        block
    })
}

/// Like [`by_row_blocks`], but `fill` initialises its block, and shows that by giving it back.
fn by_uninit_row_blocks(
    (rows, width): (usize, usize),
    block_rows: usize,
    fill: impl Fn(Range<usize>, &mut [MaybeUninit<f32>]) -> &mut [f32] + Sync,
) -> Result<Tensor> {
    let mut values: Vec<f32> = Vec::with_capacity(rows * width);
    let blocks = values.spare_capacity_mut()[..rows * width].par_chunks_mut(block_rows * width);
    // Any block can be stolen, since a thread may lose its core to the one that loads weights.
    blocks.with_max_len(1).enumerate().for_each(|(index, block)| {
        let first = index * block_rows;
        let whole = std::ptr::from_ref(block) as *const [f32];
        assert!(std::ptr::eq(whole, fill(first..first + block.len() / width, block)));
    });
    // SAFETY: the blocks cover these elements, and each came back as initialised floats.
    unsafe { values.set_len(rows * width) };
    Tensor::from_vec(values, (rows, width), &Device::Cpu)
}

fn zeroed(values: &mut [MaybeUninit<f32>]) -> &mut [f32] {
    values.fill(MaybeUninit::new(0.0));
    // SAFETY: every element has just been written.
    unsafe { values.assume_init_mut() }
}
