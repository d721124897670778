//! What every op's launch has in common: arguments, tables and variants.

use candle_core::DType;

use super::card::CardMatrix;
use super::error::{Result, ensure, narrow};
use super::gpu::Gpu;
use crate::ops::shapes::Activation;

/// The values that a thread takes at once, where the matrices allow it.
const PACK: usize = 8;
/// The alignment of the widest load, and of an asynchronous copy.
const PACK_BYTES: u64 = 16;
/// The block of each kernel that has a thread for each pack.
pub const FLAT_THREADS: usize = 256;

/// One field of a kernel's `Args`.
#[derive(Clone, Copy)]
pub enum Arg<'a> {
    /// To a dense matrix. Its rows are aligned for every pack that divides its width.
    Pointer(&'a CardMatrix),
    Null,
    /// A `Strided`, which may be null.
    Strided(Option<&'a CardMatrix>),
    Int(usize),
    Long(usize),
    Float(f32),
}

impl<'a> Arg<'a> {
    pub fn optional(matrix: Option<&'a CardMatrix>) -> Self {
        matrix.map_or(Self::Null, Self::Pointer)
    }

    pub fn strided(matrix: &'a CardMatrix) -> Self {
        Self::Strided(Some(matrix))
    }

    pub fn activation(activation: Activation) -> Self {
        Self::Int(match activation {
            Activation::Silu => 0,
            Activation::Gelu => 1,
            Activation::Sigmoid => 2,
        })
    }
}

/// A kernel that has a variant for each pack size.
pub struct Packed {
    pub kernel: String,
    pub pack: usize,
}

impl Packed {
    /// The variant with the largest pack that suits these matrices, which have one dtype, and that
    /// divides these further widths.
    pub fn of<'a>(
        name: &str,
        first: &'a CardMatrix,
        others: impl IntoIterator<Item = &'a CardMatrix>,
        widths: &[usize],
    ) -> Self {
        let suits = |matrix: &CardMatrix| {
            let sizes = [matrix.width(), matrix.stride()];
            matrix.address().is_multiple_of(PACK_BYTES)
                && sizes
                    .iter()
                    .chain(widths)
                    .all(|size| size.is_multiple_of(PACK))
        };
        let is_packed =
            first.dtype() == DType::BF16 && suits(first) && others.into_iter().all(suits);
        let pack = if is_packed { PACK } else { 1 };
        Self {
            kernel: format!("{name}_{}_x{pack}", first.dtype().as_str()),
            pack,
        }
    }

    /// A thread for each pack of so many values.
    pub fn flat_grid(&self, values: usize) -> [usize; 3] {
        [values.div_ceil(self.pack * FLAT_THREADS), 1, 1]
    }
}

impl Gpu {
    pub(super) fn kernel(&self, name: &str) -> String {
        format!("{name}_{}", self.dtype.as_str())
    }

    /// The rows and width of a matrix of activations.
    pub(super) fn dims(&self, matrix: &CardMatrix) -> Result<(usize, usize)> {
        matrix
            .expect(matrix.dims(), self.dtype)
            .map(|()| matrix.dims())
    }

    /// Structs of `N` ints, on the card. `None` becomes -1.
    pub(super) fn table<const N: usize, T>(&self, entries: &[[T; N]]) -> Result<CardMatrix>
    where
        T: Copy + Into<Option<usize>>,
    {
        let int = |value: &T| (*value).into().map_or(Ok(-1), narrow);
        let ints: Vec<i32> = entries
            .as_flattened()
            .iter()
            .map(int)
            .collect::<Result<_>>()?;
        self.card.ints::<N>(ints.as_chunks().0)
    }

    /// # Safety
    /// `args` must be the kernel's `Args`, and what it reaches from them on this grid must lie
    /// within their matrices.
    pub(super) unsafe fn launch(&self, kernel: &str, grid: [usize; 3], args: &[Arg]) -> Result<()> {
        // Laid out as C does: each field, and the whole, aligned to its size.
        let mut bytes = Vec::new();
        let mut push = |field: &[u8]| {
            bytes.resize(bytes.len().next_multiple_of(field.len()), 0);
            bytes.extend(field);
        };
        for arg in args {
            match *arg {
                Arg::Pointer(matrix) => push(&pointer(matrix)?.to_ne_bytes()),
                Arg::Null => push(&0u64.to_ne_bytes()),
                Arg::Strided(matrix) => {
                    push(&matrix.map_or(0, CardMatrix::address).to_ne_bytes());
                    push(&narrow::<i64>(matrix.map_or(0, CardMatrix::stride))?.to_ne_bytes());
                }
                Arg::Int(value) => push(&narrow::<i32>(value)?.to_ne_bytes()),
                Arg::Long(value) => push(&narrow::<i64>(value)?.to_ne_bytes()),
                Arg::Float(value) => push(&value.to_ne_bytes()),
            }
        }
        bytes.resize(bytes.len().next_multiple_of(size_of::<u64>()), 0);
        // SAFETY: the caller vouches for the arguments, and the copier hands over only finished
        // matrices.
        unsafe { self.card.kernels.launch(kernel, grid, &bytes) }
    }
}

fn pointer(matrix: &CardMatrix) -> Result<u64> {
    let is_aligned =
        !matrix.width().is_multiple_of(PACK) || matrix.address().is_multiple_of(PACK_BYTES);
    ensure(matrix.is_dense() && is_aligned, "whole rows without gaps")?;
    Ok(matrix.address())
}
