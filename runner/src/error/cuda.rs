//! Why the GPU cannot be used, and whether a model can be the cause.
//!
//! No text here depends on a prompt, so each may be shown after a private run too.

use std::path::PathBuf;

use cudarc::cublas::sys::cublasStatus_t;
use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

#[derive(Debug, thiserror::Error)]
pub enum CudaError {
    #[error("cannot load {name} ({cause}); {remedy}")]
    NoLibrary {
        name: &'static str,
        cause: String,
        remedy: &'static str,
    },
    #[error(
        "{} is cuBLAS {version}, and this card needs {}.{} or later; put a folder with a newer one, \
         named or linked as libcublas.so, first on LD_LIBRARY_PATH",
        file.display(), needed[0], needed[1]
    )]
    OldBlas {
        file: PathBuf,
        version: String,
        needed: [i32; 2],
    },
    #[error("the kernels in {file} cannot be used: {cause}")]
    BadFatbin { file: String, cause: String },
    #[error(
        "cannot load the kernels on a card of capability {capability} with a driver for CUDA \
         {cuda}: {}; the built-in ones need 8.0 and 13.0 (driver 580) or later",
        name(*.code)
    )]
    KernelsRefused {
        capability: String,
        cuda: String,
        code: CUresult,
    },
    #[error("the kernel {0} is missing or takes other arguments; rebuild it from these sources")]
    OtherKernel(String),
    #[error("{call} fails with {}", name(*.code))]
    Driver { call: &'static str, code: CUresult },
    /// On a card that the driver finds sound.
    #[error("{call} fails with {status:?}")]
    Blas {
        call: &'static str,
        status: cublasStatus_t,
    },
    #[error("the card is full: other programs hold about {taken_mib} of its {total_mib} MiB")]
    Full { taken_mib: usize, total_mib: usize },
    #[error("the work needs more than the card's {total_mib} MiB")]
    TooLarge { total_mib: usize },
    /// Says what must hold.
    #[error("a kernel needs {0}")]
    Sizes(&'static str),
}

impl CudaError {
    /// Whether a model's sizes can cause this on a sound card. All else is the host's fault, so a
    /// miner must have no way to bring it about.
    pub fn may_come_from_model(&self) -> bool {
        use CUresult::*;
        match self {
            Self::TooLarge { .. } | Self::Sizes(_) | Self::Blas { .. } => true,
            Self::Driver { code, .. } => matches!(
                code,
                CUDA_ERROR_INVALID_VALUE
                    | CUDA_ERROR_ILLEGAL_ADDRESS
                    | CUDA_ERROR_MISALIGNED_ADDRESS
                    | CUDA_ERROR_INVALID_ADDRESS_SPACE
                    | CUDA_ERROR_ILLEGAL_INSTRUCTION
                    | CUDA_ERROR_LAUNCH_FAILED
                    | CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
                    | CUDA_ERROR_LAUNCH_TIMEOUT
            ),
            Self::NoLibrary { .. }
            | Self::OldBlas { .. }
            | Self::BadFatbin { .. }
            | Self::KernelsRefused { .. }
            | Self::OtherKernel(_)
            | Self::Full { .. } => false,
        }
    }

    /// For `map_err` on a call of the driver.
    pub(crate) fn of(call: &'static str) -> impl Fn(DriverError) -> Self {
        move |DriverError(code)| Self::Driver { call, code }
    }
}

fn name(code: CUresult) -> String {
    match DriverError(code).error_string() {
        Ok(meaning) => format!("{code:?} ({})", meaning.to_string_lossy()),
        Err(_) => format!("{code:?}"),
    }
}
