//! A matrix wherever its backend keeps it, and the ops that only make or move values.

use candle_core::{DType, Device, Tensor};

use super::backend::{Backend, Kernels};
use super::cuda::CardMatrix;
use crate::error::{Result, RunError};
use crate::source::Stored;

/// Clones share the memory.
#[derive(Clone, Debug)]
pub enum Matrix {
    /// Contiguous, in F32.
    Host(Tensor),
    Card(CardMatrix),
}

impl Matrix {
    pub fn rows(&self) -> usize {
        match self {
            Self::Host(tensor) => tensor.dims().first().copied().unwrap_or(0),
            Self::Card(matrix) => matrix.rows(),
        }
    }

    pub fn host(&self) -> Result<&Tensor> {
        match self {
            Self::Host(tensor) => Ok(tensor),
            Self::Card(_) => Err(RunError::OtherBackend),
        }
    }

    pub fn card(&self) -> Result<&CardMatrix> {
        match self {
            Self::Host(_) => Err(RunError::OtherBackend),
            Self::Card(matrix) => Ok(matrix),
        }
    }

    /// In F32 on the host.
    pub(super) fn of_floats(values: Vec<f32>, width: usize) -> Result<Self> {
        let rows = values.len() / width;
        Ok(Self::Host(Tensor::from_vec(
            values,
            (rows, width),
            &Device::Cpu,
        )?))
    }
}

impl From<Tensor> for Matrix {
    fn from(tensor: Tensor) -> Self {
        Self::Host(tensor)
    }
}

impl From<CardMatrix> for Matrix {
    fn from(matrix: CardMatrix) -> Self {
        Self::Card(matrix)
    }
}

impl Backend {
    /// In the backend's dtype. May be called while another thread computes.
    pub fn upload(&self, stored: &Stored) -> Result<Matrix> {
        match &self.kernels {
            Kernels::Cuda(gpu) => Ok(gpu.upload(stored)?.into()),
            _ => Matrix::of_floats(stored.floats()?, stored.width),
        }
    }

    /// Rows of this width, in F32. May be called while another thread computes.
    pub fn floats(&self, values: Vec<f32>, width: usize) -> Result<Matrix> {
        self.matrix(values, width, DType::F32)
    }

    /// Rows of this width, in the backend's dtype.
    pub fn activations(&self, values: Vec<f32>, width: usize) -> Result<Matrix> {
        self.matrix(values, width, self.dtype())
    }

    /// The result of an op that has run on the host, whatever the device.
    pub(super) fn adopt(&self, result: Tensor) -> Result<Matrix> {
        if self.card().is_none() {
            return Ok(result.into());
        }
        self.activations(result.flatten_all()?.to_vec1()?, result.dim(1)?)
    }

    fn matrix(&self, values: Vec<f32>, width: usize, dtype: DType) -> Result<Matrix> {
        match &self.kernels {
            Kernels::Cuda(gpu) => Ok(gpu.upload_floats(&values, width, dtype)?.into()),
            _ => Matrix::of_floats(values, width),
        }
    }

    /// `dtype` is the backend's, or F32.
    pub fn zeros(&self, rows: usize, width: usize, dtype: DType) -> Result<Matrix> {
        Ok(match &self.kernels {
            Kernels::Cuda(gpu) => gpu.card.zeros((rows, width), dtype)?.into(),
            _ => Tensor::zeros((rows, width), dtype, &Device::Cpu)?.into(),
        })
    }

    /// In F32 on the host.
    pub fn read(&self, matrix: &Matrix) -> Result<Tensor> {
        match &self.kernels {
            Kernels::Cuda(gpu) => gpu.read(matrix.card()?),
            _ => matrix.host().cloned(),
        }
    }

    pub fn select_rows(&self, from: &Matrix, rows: impl Iterator<Item = usize>) -> Result<Matrix> {
        self.timed("select_rows", || {
            Ok(match &self.kernels {
                Kernels::Cuda(gpu) => gpu.select_rows(from.card()?, rows)?.into(),
                _ => super::portable::select_rows(from.host()?, rows)?.into(),
            })
        })
    }

    /// Overwrites the rows of `to` from `first_row` on.
    pub fn set_rows(&self, to: &Matrix, first_row: usize, from: &Matrix) -> Result<()> {
        self.timed("set_rows", || match &self.kernels {
            Kernels::Cuda(gpu) => {
                let to = to.card()?.slice_rows(first_row..first_row + from.rows())?;
                Ok(gpu.copy(from.card()?, &to)?)
            }
            _ => Ok(to.host()?.slice_set(from.host()?, 0, first_row)?),
        })
    }
}
