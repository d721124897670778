//! The ops that have a thread for each few values.

use candle_core::DType;

use super::card::CardMatrix;
use super::error::{Result, ensure};
use super::gpu::Gpu;
use super::launch::Arg::{self, Float, Int, Long, Pointer, Strided};
use super::launch::Packed;
use crate::ops::shapes::Activation;

impl Gpu {
    /// `input * factor + addend + bias`, rounded once.
    pub fn affine(
        &self,
        input: &CardMatrix,
        factor: f32,
        addend: Option<&CardMatrix>,
        bias: Option<&CardMatrix>,
    ) -> Result<CardMatrix> {
        let dims = self.dims(input)?;
        addend.map_or(Ok(()), |addend| addend.expect(dims, self.dtype))?;
        bias.map_or(Ok(()), |bias| bias.expect((1, input.width()), DType::F32))?;
        let variant = Packed::of("affine", input, addend, &[]);
        let inputs = [Arg::strided(input), Strided(addend), Arg::optional(bias)];
        // SAFETY: the sizes are checked above.
        unsafe { self.fill(&variant, dims, &inputs, &[Float(factor)]) }
    }

    pub fn gate(
        &self,
        activation: Activation,
        gate: &CardMatrix,
        values: &CardMatrix,
    ) -> Result<CardMatrix> {
        let (rows, width) = self.dims(values)?;
        let is_shared = gate.width() == 1;
        gate.expect((rows, if is_shared { 1 } else { width }), self.dtype)?;
        let variant = Packed::of("gate", values, (!is_shared).then_some(gate), &[]);
        let inputs = [gate, values].map(Arg::strided);
        let settings = [Int(is_shared.into()), Arg::activation(activation)];
        // SAFETY: the sizes are checked above.
        unsafe { self.fill(&variant, (rows, width), &inputs, &settings) }
    }

    pub fn rope(
        &self,
        input: &CardMatrix,
        angles: &CardMatrix,
        head_dim: usize,
    ) -> Result<CardMatrix> {
        let (rows, width) = self.dims(input)?;
        let pairs = angles.width() / 2;
        angles.expect((rows, 2 * pairs), DType::F32)?;
        ensure(
            width.is_multiple_of(head_dim) && 2 * pairs <= head_dim,
            "angles that fit a head",
        )?;
        let variant = Packed::of("rope", input, [], &[head_dim, pairs]);
        let inputs = [Arg::strided(input), Pointer(angles)];
        // SAFETY: the sizes are checked above.
        unsafe {
            self.fill(
                &variant,
                (rows, width),
                &inputs,
                &[Int(head_dim), Int(pairs)],
            )
        }
    }

    /// Makes a matrix with a kernel whose `Args` are its inputs, the result, the result's count of
    /// values and width, and its settings.
    ///
    /// # Safety
    /// The inputs have what the kernel reads for a result of that size.
    unsafe fn fill(
        &self,
        variant: &Packed,
        dims: (usize, usize),
        inputs: &[Arg],
        settings: &[Arg],
    ) -> Result<CardMatrix> {
        // SAFETY: the caller vouches for the inputs, and the grid covers every value of `out`.
        unsafe {
            let out = self.card.uninitialised(dims, self.dtype)?;
            let result = [Pointer(&out), Long(out.values()), Int(out.width())];
            let args = [inputs, &result, settings].concat();
            self.launch(&variant.kernel, variant.flat_grid(out.values()), &args)
                .map(|()| out)
        }
    }
}
