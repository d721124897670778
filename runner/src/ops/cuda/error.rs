//! The result of a GPU op, and the checks of sizes that can make it fail.

use crate::error::CudaError;

pub(super) type Result<T> = std::result::Result<T, CudaError>;

/// `what` says what must hold.
pub(super) fn ensure(holds: bool, what: &'static str) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(CudaError::Sizes(what))
    }
}

/// A size as the integer type that a kernel or cuBLAS takes.
pub(super) fn narrow<T: TryFrom<usize>>(size: usize) -> Result<T> {
    size.try_into()
        .or(Err(CudaError::Sizes("sizes that fit its integers")))
}
