//! A card, through cudarc's bindings of the driver and cuBLAS. No other code calls either.

mod blas;
mod context;
mod copier;
mod kernels;
mod matrix;

use std::sync::Arc;

use candle_core::DType;
use cudarc::driver::result::{self, device};
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::cuDriverGetVersion;
use reax_protocol::device::Card as Description;

use super::error::ensure;
use super::fatbin::Fatbin;
use super::libraries::Libraries;
use crate::error::CudaError;
use blas::Blas;
use context::Context;
use copier::Copier;
use kernels::Kernels;
pub use matrix::CardMatrix;

#[derive(Debug)]
pub struct Card {
    pub description: Description,
    pub(super) kernels: Kernels,
    pub(super) blas: Blas,
    pub(super) copier: Copier,
    context: Arc<Context>,
}

impl Card {
    /// The first one that the driver lists, which `CUDA_VISIBLE_DEVICES` decides.
    pub fn open(libraries: &Libraries, fatbin: Fatbin) -> Result<Self, CudaError> {
        let context = Arc::new(Context::open()?);
        let description = describe(&context, libraries)?;
        let kernels = Kernels::load(&context, fatbin).map_err(|error| match error {
            CudaError::Driver { code, .. } => {
                let Description {
                    capability, cuda, ..
                } = description.clone();
                CudaError::KernelsRefused {
                    capability,
                    cuda,
                    code,
                }
            }
            error => error,
        })?;
        let blas = Blas::open(&context)?;
        Ok(Self {
            description,
            kernels,
            blas,
            copier: Copier::new(&context),
            context,
        })
    }

    /// All of it, whether free or not.
    pub fn memory_bytes(&self) -> usize {
        self.context.memory_bytes
    }

    /// Waits for the queued computing, and reports its failure.
    pub fn wait(&self) -> Result<(), CudaError> {
        self.context.wait(self.context.computing)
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

fn describe(context: &Context, libraries: &Libraries) -> Result<Description, CudaError> {
    let card = context.device;
    let attribute = |which| {
        // SAFETY: the device is the driver's own.
        context.call("cuDeviceGetAttribute", || unsafe {
            device::get_attribute(card, which)
        })
    };
    let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let mut cuda = 0;
    context.call("cuDriverGetVersion", || {
        // SAFETY: the call writes one int.
        unsafe { cuDriverGetVersion(&mut cuda) }.result()
    })?;
    let uuid = context.call("cuDeviceGetUuid", || device::get_uuid(card))?;
    let uuid = hex::encode(uuid.bytes.map(|byte| byte.to_ne_bytes()[0]));
    let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| &uuid[digits]);
    Ok(Description {
        uuid: format!("GPU-{}", groups.join("-")),
        name: context.call("cuDeviceGetName", || device::get_name(card))?,
        capability: format!("{major}.{minor}"),
        memory_mib: (context.memory_bytes >> 20) as u64,
        driver: libraries.driver_release(),
        cuda: format!("{}.{}", cuda / 1000, cuda % 1000 / 10),
        cublas: libraries.blas_for(major)?,
    })
}
