//! Matrices in a card's memory, and views of their rows and columns.

use std::ops::Range;
use std::sync::Arc;

use candle_core::DType;
use cudarc::driver::result;
use cudarc::driver::sys::CUstream;

use super::{Allocation, Card, Context};
use crate::ops::cuda::CudaError;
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

    fn bytes(&self) -> usize {
        self.values() * self.dtype.size_in_bytes()
    }
}

/// All of these are in the order of the computing stream.
impl Card {
    /// # Safety
    /// Each value must be written before it is read.
    pub unsafe fn uninitialised(
        &self,
        dims: (usize, usize),
        dtype: DType,
    ) -> Result<CardMatrix, CudaError> {
        CardMatrix::new(&self.context, dims, dtype, self.context.computing)
    }

    pub fn zeros(&self, dims: (usize, usize), dtype: DType) -> Result<CardMatrix, CudaError> {
        // SAFETY: the matrix is dense, and all of it is written here.
        unsafe {
            let matrix = self.uninitialised(dims, dtype)?;
            let stream = self.context.computing;
            let clear = || result::memset_d8_async(matrix.address(), 0, matrix.bytes(), stream);
            self.context.call("cuMemsetD8Async", clear).map(|()| matrix)
        }
    }

    /// Rows of `N` ints each.
    pub fn ints<const N: usize>(&self, rows: &[[i32; N]]) -> Result<CardMatrix, CudaError> {
        // SAFETY: the matrix is as long as `rows`, and all of it is written here. The driver takes
        // values that are not in pinned memory before it returns.
        unsafe {
            let matrix = self.uninitialised((rows.len(), N), DType::U32)?;
            let copy = || result::memcpy_htod_async(matrix.address(), rows, self.context.computing);
            self.context
                .call("cuMemcpyHtoDAsync", copy)
                .map(|()| matrix)
        }
    }

    /// The little-endian bytes of a dense matrix.
    pub fn read(&self, matrix: &CardMatrix) -> Result<Vec<u8>, CudaError> {
        ensure(matrix.is_dense(), "a matrix without gaps")?;
        let mut bytes = vec![0; matrix.bytes()];
        // SAFETY: the matrix has that many bytes.
        unsafe { self.context.read(matrix.address(), &mut bytes) }.map(|()| bytes)
    }
}
