//! Where weights come from, and matrices that are described first and read in parts later.

use std::ops::Range;
use std::sync::Arc;

use candle_core::DType;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::error::ModelError;

/// A model's tensors: a checkpoint's files, or random values for a benchmark.
pub trait Source: Send + Sync {
    /// F32, F16 or BF16.
    fn dtype(&self, tensor: &str) -> Result<DType, ModelError>;

    /// Fills `out` with the tensor's little-endian bytes from `start` on.
    fn read(&self, tensor: &str, start: usize, out: &mut [u8]) -> Result<(), ModelError>;
}

/// Consecutive rows of a tensor, which is seen as rows of its [`Stored`]'s width.
#[derive(Clone)]
pub struct Piece {
    pub tensor: Arc<str>,
    pub rows: Range<usize>,
}

/// A matrix that has not been read: pieces of tensors, one below the other.
#[derive(Clone)]
pub struct Stored<'a> {
    pub source: &'a dyn Source,
    pub pieces: Vec<Piece>,
    pub width: usize,
}

impl<'a> Stored<'a> {
    /// The given rows of one tensor.
    pub fn gather(
        source: &'a dyn Source,
        tensor: &Arc<str>,
        rows: impl Iterator<Item = usize>,
        width: usize,
    ) -> Self {
        let pieces = rows.map(|row| Piece {
            tensor: tensor.clone(),
            rows: row..row + 1,
        });
        Self {
            source,
            pieces: pieces.collect(),
            width,
        }
    }

    pub fn rows(&self) -> usize {
        self.pieces.iter().map(|piece| piece.rows.len()).sum()
    }

    /// The matrix cut into parts of `rows` rows. The last may have fewer.
    pub fn split(&self, rows: usize) -> Vec<Self> {
        let empty = || Self {
            source: self.source,
            pieces: Vec::new(),
            width: self.width,
        };
        let mut parts = Vec::new();
        let mut part = empty();
        let mut room = rows;
        for Piece {
            tensor,
            rows: whole,
        } in &self.pieces
        {
            let mut start = whole.start;
            while start < whole.end {
                let end = whole.end.min(start + room);
                part.pieces.push(Piece {
                    tensor: tensor.clone(),
                    rows: start..end,
                });
                room -= end - start;
                start = end;
                if room == 0 {
                    parts.push(std::mem::replace(&mut part, empty()));
                    room = rows;
                }
            }
        }
        parts.extend((room < rows).then_some(part));
        parts
    }

    /// The dtype in which [`Self::read_into`] gives the values: the stored one, or F32 if the
    /// pieces differ.
    pub fn dtype(&self) -> Result<DType, ModelError> {
        let mut common = None;
        for piece in &self.pieces {
            let dtype = self.source.dtype(&piece.tensor)?;
            if *common.get_or_insert(dtype) != dtype {
                return Ok(DType::F32);
            }
        }
        Ok(common.unwrap_or(DType::F32))
    }

    /// `out` must have room for exactly the matrix, in [`Self::dtype`].
    pub fn read_into(&self, mut out: &mut [u8]) -> Result<(), ModelError> {
        let dtype = self.dtype()?;
        let row_bytes = self.width * dtype.size_in_bytes();
        for piece in &self.pieces {
            let bytes;
            (bytes, out) = out.split_at_mut(piece.rows.len() * row_bytes);
            if self.source.dtype(&piece.tensor)? == dtype {
                self.source
                    .read(&piece.tensor, piece.rows.start * row_bytes, bytes)?;
            } else {
                let alone = Self {
                    pieces: vec![piece.clone()],
                    ..*self
                };
                let widened = bytes.as_chunks_mut().0.iter_mut().zip(alone.floats()?);
                widened.for_each(|(bytes, value)| *bytes = value.to_le_bytes());
            }
        }
        Ok(())
    }

    pub fn floats(&self) -> Result<Vec<f32>, ModelError> {
        let (dtype, bytes) = self.bytes()?;
        Ok(widen(dtype, &bytes))
    }

    fn bytes(&self) -> Result<(DType, Vec<u8>), ModelError> {
        let dtype = self.dtype()?;
        let mut bytes = vec![0; self.rows() * self.width * dtype.size_in_bytes()];
        self.read_into(&mut bytes)?;
        Ok((dtype, bytes))
    }
}

/// The values of little-endian bytes.
pub fn widen(dtype: DType, bytes: &[u8]) -> Vec<f32> {
    let halves = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&pair| u16::from_le_bytes(pair));
    match dtype {
        // A shift, which vectorises where the library's conversion tests for NaN.
        DType::BF16 => halves
            .map(|bits| f32::from_bits(u32::from(bits) << 16))
            .collect(),
        DType::F16 => halves.map(f16::from_bits).collect::<Vec<_>>().to_f32_vec(),
        _ => bytes
            .as_chunks()
            .0
            .iter()
            .map(|&four| f32::from_le_bytes(four))
            .collect(),
    }
}

/// One BF16 matrix in memory, whatever name it is asked for: an input for checks and benchmarks.
pub struct InMemory {
    bytes: Vec<u8>,
    width: usize,
}

impl InMemory {
    /// Fixed, irregular values within `±bound`.
    pub fn noise(rows: usize, width: usize, bound: f32, seed: u64) -> Self {
        let values = noise(seed)
            .take(rows * width)
            .map(|value| bf16::from_f32(value * bound));
        Self {
            bytes: values.flat_map(bf16::to_le_bytes).collect(),
            width,
        }
    }

    pub fn stored(&self) -> Stored<'_> {
        let rows = 0..self.bytes.len() / size_of::<bf16>() / self.width;
        Stored {
            source: self,
            pieces: vec![Piece {
                tensor: "".into(),
                rows,
            }],
            width: self.width,
        }
    }
}

impl Source for InMemory {
    fn dtype(&self, _: &str) -> Result<DType, ModelError> {
        Ok(DType::BF16)
    }

    /// Wraps around at the end, so a small matrix can stand for a large one.
    fn read(&self, _: &str, start: usize, out: &mut [u8]) -> Result<(), ModelError> {
        let first = &self.bytes[start % self.bytes.len()..];
        let (head, rest) = out.split_at_mut(first.len().min(out.len()));
        head.copy_from_slice(&first[..head.len()]);
        for part in rest.chunks_mut(self.bytes.len()) {
            part.copy_from_slice(&self.bytes[..part.len()]);
        }
        Ok(())
    }
}

/// Endless values between -1 and 1, the same for the same seed.
pub fn noise(seed: u64) -> impl Iterator<Item = f32> {
    let mut generator = ChaCha8Rng::seed_from_u64(seed);
    std::iter::repeat_with(move || generator.random_range(-1.0..1.0))
}
