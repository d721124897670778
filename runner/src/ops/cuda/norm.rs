//! The RMS norm, alone or in one launch with the sum before it or the gate after it.

use candle_core::DType;

use super::card::CardMatrix;
use super::error::{Result, ensure};
use super::gpu::Gpu;
use super::launch::Arg::{self, Float, Int, Long, Pointer, Strided};
use super::launch::{FLAT_THREADS, Packed};
use crate::ops::shapes::Norm;

/// A thread takes about this many packs, so that several loads are in flight.
const PACKS_PER_THREAD: usize = 4;

enum Fused<'a> {
    Nothing,
    Sum {
        addend: &'a CardMatrix,
        sum: &'a CardMatrix,
    },
    Gate(&'a CardMatrix),
}

impl Gpu {
    pub fn rms_norm(&self, input: &CardMatrix, norm: Norm<CardMatrix>) -> Result<CardMatrix> {
        self.norm(input, norm, Fused::Nothing)
    }

    /// The sum, and its norm.
    pub fn add_norm(
        &self,
        input: &CardMatrix,
        addend: &CardMatrix,
        norm: Norm<CardMatrix>,
    ) -> Result<[CardMatrix; 2]> {
        // SAFETY: the kernel writes each value of the sum before it reads it back.
        let sum = unsafe { self.card.uninitialised(input.dims(), self.dtype)? };
        let normed = self.norm(input, norm, Fused::Sum { addend, sum: &sum })?;
        Ok([sum, normed])
    }

    pub fn gated_norm(
        &self,
        input: &CardMatrix,
        gate: &CardMatrix,
        norm: Norm<CardMatrix>,
    ) -> Result<CardMatrix> {
        self.norm(input, norm, Fused::Gate(gate))
    }

    fn norm(&self, input: &CardMatrix, norm: Norm<CardMatrix>, fused: Fused) -> Result<CardMatrix> {
        let (name, other, sum) = match fused {
            Fused::Nothing => ("rms_norm", None, None),
            Fused::Sum { addend, sum } => ("add_norm", Some(addend), Some(sum)),
            Fused::Gate(gate) => ("gated_norm", Some(gate), None),
        };
        let dims = self.dims(input)?;
        let width = norm.scale.width();
        norm.scale.expect((1, width), DType::F32)?;
        other
            .into_iter()
            .chain(sum)
            .try_for_each(|matrix| matrix.expect(dims, self.dtype))?;
        ensure(
            width > 0 && input.width().is_multiple_of(width),
            "whole groups in a row",
        )?;

        let groups = input.values() / width;
        let variant = Packed::of(name, input, other, &[width]);
        let team = width
            .div_ceil(variant.pack * PACKS_PER_THREAD)
            .next_power_of_two();
        let team = team.min(FLAT_THREADS);
        let grid = [groups.div_ceil(FLAT_THREADS / team), 1, 1];
        // SAFETY: the sizes are checked above, and the grid has a team for every group of `out`.
        unsafe {
            let out = self.card.uninitialised(dims, self.dtype)?;
            let args = [
                Arg::strided(input),
                Strided(other),
                Pointer(norm.scale),
                Arg::optional(sum),
                Pointer(&out),
                Long(groups),
                Int(input.width() / width),
                Int(width),
                Int(team),
                Float(norm.eps),
            ];
            self.launch(&variant.kernel, grid, &args).map(|()| out)
        }
    }
}
