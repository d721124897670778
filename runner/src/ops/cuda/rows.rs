//! The ops that only move rows, and the way back to the host.

use candle_core::{Device, Tensor};

use super::card::CardMatrix;
use super::error::{Result, ensure};
use super::gpu::Gpu;
use super::launch::Arg::{self, Int, Long};
use super::launch::Packed;
use crate::source::widen;

impl Gpu {
    pub fn select_rows(
        &self,
        from: &CardMatrix,
        rows: impl Iterator<Item = usize>,
    ) -> Result<CardMatrix> {
        let rows: Vec<[usize; 1]> = rows.map(|row| [row]).collect();
        ensure(
            rows.iter().all(|&[row]| row < from.rows()),
            "rows within their matrix",
        )?;
        // SAFETY: `out` has a row for each of `rows`, which are in range, and all are written.
        unsafe {
            let out = self
                .card
                .uninitialised((rows.len(), from.width()), from.dtype())?;
            self.copy_rows(from, Some(&self.table(&rows)?), &out)
                .map(|()| out)
        }
    }

    /// Overwrites `to` with `from`.
    pub fn copy(&self, from: &CardMatrix, to: &CardMatrix) -> Result<()> {
        to.expect(from.dims(), from.dtype())?;
        // SAFETY: the sizes are checked above.
        unsafe { self.copy_rows(from, None, to) }
    }

    /// In F32 on the host, once the queued work is done.
    pub fn read(&self, matrix: &CardMatrix) -> crate::error::Result<Tensor> {
        let bytes = if matrix.is_dense() {
            self.card.read(matrix)?
        } else {
            self.card
                .read(&self.select_rows(matrix, 0..matrix.rows())?)?
        };
        Ok(Tensor::from_vec(
            widen(matrix.dtype(), &bytes),
            matrix.dims(),
            &Device::Cpu,
        )?)
    }

    /// # Safety
    /// Both matrices have the same width and dtype. `rows` has a row of `from` for each of `out`;
    /// without it, the two have as many rows.
    unsafe fn copy_rows(
        &self,
        from: &CardMatrix,
        rows: Option<&CardMatrix>,
        out: &CardMatrix,
    ) -> Result<()> {
        let variant = Packed::of("copy_rows", from, [out], &[]);
        let args = [
            Arg::strided(from),
            Arg::optional(rows),
            Arg::strided(out),
            Long(out.values()),
            Int(out.width()),
        ];
        // SAFETY: the caller vouches for the sizes.
        unsafe { self.launch(&variant.kernel, variant.flat_grid(out.values()), &args) }
    }
}
