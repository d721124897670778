//! Matrices in a card's memory, and views of their rows and columns.

use std::ops::Range;
use std::sync::Arc;

use candle_core::DType;
use cudarc::driver::sys::CUstream;

use super::context::{Allocation, Context};
use crate::error::CudaError;
use crate::ops::cuda::error::ensure;

/// Clones and views share the memory, and always lie within it.
#[derive(Clone, Debug)]
pub struct CardMatrix {
    memory: Arc<Allocation>,
    /// In values, as is `stride`.
    offset: usize,
    rows: usize,
    width: usize,
    stride: usize,
    dtype: DType,
}

impl CardMatrix {
    pub(super) fn new(
        context: &Arc<Context>,
        (rows, width): (usize, usize),
        dtype: DType,
        stream: CUstream,
    ) -> Result<Self, CudaError> {
        let bytes = rows
            .saturating_mul(width)
            .saturating_mul(dtype.size_in_bytes());
        let memory = Arc::new(context.allocate(bytes, stream)?);
        Ok(Self {
            memory,
            offset: 0,
            rows,
            width,
            stride: width,
            dtype,
        })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn dims(&self) -> (usize, usize) {
        (self.rows, self.width)
    }

    pub fn values(&self) -> usize {
        self.rows * self.width
    }

    /// How many values apart the rows start.
    pub fn stride(&self) -> usize {
        self.stride
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn address(&self) -> u64 {
        self.memory.address + (self.offset * self.dtype.size_in_bytes()) as u64
    }

    pub fn is_dense(&self) -> bool {
        self.stride == self.width
    }

    pub fn expect(&self, dims: (usize, usize), dtype: DType) -> Result<(), CudaError> {
        ensure(
            self.dims() == dims && self.dtype == dtype,
            "matrices whose sizes and types agree",
        )
    }

    pub fn slice_rows(&self, rows: Range<usize>) -> Result<Self, CudaError> {
        ensure(
            rows.start <= rows.end && rows.end <= self.rows,
            "rows within their matrix",
        )?;
        let offset = self.offset + rows.start * self.stride;
        Ok(Self {
            offset,
            rows: rows.len(),
            ..self.clone()
        })
    }

    pub fn slice_columns(&self, columns: Range<usize>) -> Result<Self, CudaError> {
        let is_within = columns.start <= columns.end && columns.end <= self.width;
        ensure(is_within, "columns within their matrix")?;
        Ok(Self {
            offset: self.offset + columns.start,
            width: columns.len(),
            ..self.clone()
        })
    }

    /// Both as one matrix, if `next` starts in the same memory where this one ends.
    pub fn joined(&self, next: &Self) -> Option<Self> {
        let follows = Arc::ptr_eq(&self.memory, &next.memory)
            && next.offset == self.offset + self.rows * self.stride
            && (next.width, next.stride) == (self.width, self.stride);
        follows.then(|| Self {
            rows: self.rows + next.rows,
            ..self.clone()
        })
    }

    pub(super) fn bytes(&self) -> usize {
        self.values() * self.dtype.size_in_bytes()
    }
}
