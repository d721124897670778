//! Matrix products, by cuBLAS.

use std::sync::{Arc, Mutex, PoisonError};

use candle_core::DType;
use cudarc::cublas::result::{self, CublasError};
use cudarc::cublas::sys::cublasComputeType_t::CUBLAS_COMPUTE_32F;
use cudarc::cublas::sys::cublasGemmAlgo_t::CUBLAS_GEMM_DFALT as CUBLAS_GEMM_DEFAULT;
use cudarc::cublas::sys::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::sys::cublasStatus_t::*;
use cudarc::cublas::sys::cudaDataType_t::{CUDA_R_16BF, CUDA_R_32F};
use cudarc::cublas::sys::{self, cublasHandle_t};

use super::context::{Allocation, Context};
use super::matrix::CardMatrix;
use crate::error::CudaError;
use crate::ops::cuda::error::{ensure, narrow};

/// What NVIDIA recommends from Hopper on.
const WORKSPACE_BYTES: usize = 32 << 20;

#[derive(Debug)]
pub struct Blas {
    context: Arc<Context>,
    handle: Mutex<cublasHandle_t>,
    /// With a second stream at work, cuBLAS promises equal bits only with a workspace of its own.
    workspace: Allocation,
}

// SAFETY: a handle may be used from any thread that has its context, and the lock admits one.
unsafe impl Send for Blas {}
// SAFETY: as above.
unsafe impl Sync for Blas {}

impl Blas {
    pub fn open(context: &Arc<Context>) -> Result<Self, CudaError> {
        let workspace = context.allocate(WORKSPACE_BYTES, context.computing)?;
        let handle = call(context, "cublasCreate", result::create_handle)?;
        let this = Self {
            context: context.clone(),
            handle: Mutex::new(handle),
            workspace,
        };
        let stream = context.computing.cast();
        let workspace = this.workspace.address as _;
        // Even with F32 sums, cuBLAS may otherwise add a split product's parts in BF16.
        let mode = CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        // SAFETY: the handle is live, and the stream and the workspace outlive it.
        unsafe {
            // First, since it resets the workspace.
            call(context, "cublasSetStream", || {
                result::set_stream(handle, stream)
            })?;
            call(context, "cublasSetWorkspace", || {
                sys::cublasSetWorkspace_v2(handle, workspace, WORKSPACE_BYTES).result()
            })?;
            call(context, "cublasSetMathMode", || {
                sys::cublasSetMathMode(handle, mode).result()
            })?;
        }
        Ok(this)
    }

    /// Queues `out = input * transpose(weight)`, summed in F32.
    pub fn multiply(
        &self,
        input: &CardMatrix,
        weight: &CardMatrix,
        out: &CardMatrix,
    ) -> Result<(), CudaError> {
        let (rows, depth) = input.dims();
        let outputs = weight.rows();
        weight.expect((outputs, depth), input.dtype())?;
        out.expect((rows, outputs), input.dtype())?;
        let kind = match input.dtype() {
            DType::BF16 => CUDA_R_16BF,
            other => ensure(other == DType::F32, "floats").map(|()| CUDA_R_32F)?,
        };
        let [m, n, k] = [narrow(outputs)?, narrow(rows)?, narrow(depth)?];
        let [lda, ldb, ldc] = [weight, input, out].map(|matrix| narrow(matrix.stride()));
        let [lda, ldb, ldc] = [lda?, ldb?, ldc?];
        let one = &1f32 as *const f32;
        let zero = &0f32 as *const f32;
        let handle = self.handle.lock().unwrap_or_else(PoisonError::into_inner);
        // cuBLAS goes by columns, so it sees each matrix transposed: out' = weight * input'.
        // SAFETY: the sizes are checked above. With a factor of zero, `out` is not read.
        #[rustfmt::skip]
        let multiply = || unsafe {
            result::gemm_ex(
                *handle, CUBLAS_OP_T, CUBLAS_OP_N, m, n, k,
                one.cast(), weight.address() as _, kind, lda, input.address() as _, kind, ldb,
                zero.cast(), out.address() as _, kind, ldc,
                CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT,
            )
        };
        call(&self.context, "cublasGemmEx", multiply)
    }
}

fn call<T>(
    context: &Context,
    name: &'static str,
    call: impl FnOnce() -> Result<T, CublasError>,
) -> Result<T, CudaError> {
    context.make_current()?;
    call().or_else(|CublasError(status)| {
        // cuBLAS has one status for whatever went wrong earlier on the card. The driver says what.
        context.wait(context.computing)?;
        // It also has several for a lack of memory.
        Err(match (status, context.out_of_memory()) {
            (CUBLAS_STATUS_ALLOC_FAILED, lack) => lack,
            (
                CUBLAS_STATUS_EXECUTION_FAILED
                | CUBLAS_STATUS_INTERNAL_ERROR
                | CUBLAS_STATUS_NOT_INITIALIZED,
                full @ CudaError::Full { .. },
            ) if context.is_nearly_full() => full,
            _ => CudaError::Blas { call: name, status },
        })
    })
}

impl Drop for Blas {
    fn drop(&mut self) {
        let handle = *self
            .handle
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        // SAFETY: nothing can use the handle after this, and the call waits for its work.
        call(&self.context, "cublasDestroy", || unsafe {
            result::destroy_handle(handle)
        })
        .ok();
    }
}
