//! The ops on activations. Each one calls the form that its backend has.

use super::backend::{Backend, Kernels};
use super::cpu::{self, Isa};
use super::cuda::CardMatrix;
use super::matrix::Matrix;
use super::portable;
use super::shapes::{Activation, AttentionShape, DeltaInput, DeltaShape, Mask, Norm, Queries};
use crate::error::Result;
use crate::wave::Batch;

impl Backend {
    pub fn rms_norm(&self, input: &Matrix, norm: Norm<Matrix>) -> Result<Matrix> {
        let Norm { scale, eps } = norm;
        self.timed("rms_norm", || {
            Ok(match &self.kernels {
                Kernels::Portable => portable::rms_norm(input.host()?, scale.host()?, eps)?.into(),
                &Kernels::Cpu(isa) => cpu::rms_norm(isa, input.host()?, scale.host()?, eps)?.into(),
                Kernels::Cuda(gpu) => gpu.rms_norm(input.card()?, norm.on_card()?)?.into(),
            })
        })
    }

    /// `left + right`, and the norm of that.
    pub fn add_norm(
        &self,
        left: &Matrix,
        right: &Matrix,
        norm: Norm<Matrix>,
    ) -> Result<[Matrix; 2]> {
        let Norm { scale, eps } = norm;
        match &self.kernels {
            Kernels::Portable => {
                let sum = self.add(left, right)?;
                let normed = self.rms_norm(&sum, norm)?;
                Ok([sum, normed])
            }
            &Kernels::Cpu(isa) => self.timed("add_norm", || {
                let both = cpu::add_norm(isa, left.host()?, right.host()?, scale.host()?, eps)?;
                Ok(both.map(Matrix::Host))
            }),
            Kernels::Cuda(gpu) => self.timed("add_norm", || {
                Ok(gpu
                    .add_norm(left.card()?, right.card()?, norm.on_card()?)?
                    .map(Matrix::Card))
            }),
        }
    }

    /// `silu(gate) * norm(input)`.
    pub fn gated_norm(&self, input: &Matrix, gate: &Matrix, norm: Norm<Matrix>) -> Result<Matrix> {
        let Norm { scale, eps } = norm;
        match &self.kernels {
            Kernels::Portable => self.gate(Activation::Silu, gate, &self.rms_norm(input, norm)?),
            &Kernels::Cpu(isa) => self.timed("gated_norm", || {
                Ok(cpu::gated_norm(isa, input.host()?, gate.host()?, scale.host()?, eps)?.into())
            }),
            Kernels::Cuda(gpu) => self.timed("gated_norm", || {
                Ok(gpu
                    .gated_norm(input.card()?, gate.card()?, norm.on_card()?)?
                    .into())
            }),
        }
    }

    pub fn add(&self, left: &Matrix, right: &Matrix) -> Result<Matrix> {
        self.timed("add", || {
            Ok(match &self.kernels {
                Kernels::Portable => (left.host()? + right.host()?)?.into(),
                Kernels::Cpu(_) => cpu::add(left.host()?, right.host()?)?.into(),
                Kernels::Cuda(gpu) => gpu
                    .affine(left.card()?, 1.0, Some(right.card()?), None)?
                    .into(),
            })
        })
    }

    pub fn scale(&self, input: &Matrix, factor: f32) -> Result<Matrix> {
        self.timed("scale", || {
            Ok(match &self.kernels {
                Kernels::Portable => (input.host()? * f64::from(factor))?.into(),
                Kernels::Cpu(_) => cpu::scale(input.host()?, factor)?.into(),
                Kernels::Cuda(gpu) => gpu.affine(input.card()?, factor, None, None)?.into(),
            })
        })
    }

    /// `function(gate) * values`. The gate has the values' width, or one column for all of them.
    pub fn gate(&self, function: Activation, gate: &Matrix, values: &Matrix) -> Result<Matrix> {
        self.timed("gate", || {
            Ok(match &self.kernels {
                Kernels::Portable => portable::gate(function, gate.host()?, values.host()?)?.into(),
                &Kernels::Cpu(isa) => {
                    cpu::gate(isa, function, gate.host()?, values.host()?)?.into()
                }
                Kernels::Cuda(gpu) => gpu.gate(function, gate.card()?, values.card()?)?.into(),
            })
        })
    }

    /// Rotates the leading channels of each head of `dim`. A row of `angles` is n cosines and then
    /// n sines, in F32; channel i is paired with channel n + i.
    pub fn rope(&self, input: &Matrix, angles: &Matrix, dim: usize) -> Result<Matrix> {
        self.timed("rope", || {
            Ok(match &self.kernels {
                Kernels::Portable => portable::rope(input.host()?, angles.host()?, dim)?.into(),
                &Kernels::Cpu(isa) => cpu::rope(isa, input.host()?, angles.host()?, dim)?.into(),
                Kernels::Cuda(gpu) => gpu.rope(input.card()?, angles.card()?, dim)?.into(),
            })
        })
    }

    /// `q` holds the rows of `queries` in order; `keys` and `values` hold the rows of the whole wave.
    pub fn attention(
        &self,
        q: &Matrix,
        keys: &Matrix,
        values: &Matrix,
        queries: &[Queries],
        shape: &AttentionShape,
    ) -> Result<Matrix> {
        let is_probing = self.probing.is_some() && shape.mask == Mask::Open;
        let shape = if is_probing {
            &AttentionShape {
                mask: Mask::Causal,
                ..*shape
            }
        } else {
            shape
        };
        self.timed("attention", || {
            let isa = match &self.kernels {
                Kernels::Portable => {
                    let q = q.host()?;
                    let keys = keys.host()?;
                    let values = values.host()?;
                    return Ok(portable::attention(q, keys, values, queries, shape)?.into());
                }
                Kernels::Cuda(gpu) if gpu.uses_tensor_cores() => {
                    let q = q.card()?;
                    let keys = keys.card()?;
                    let values = values.card()?;
                    return Ok(gpu.attention(q, keys, values, queries, shape)?.into());
                }
                Kernels::Cuda(_) => Isa::best(),
                &Kernels::Cpu(isa) => isa,
            };
            let q = self.read(q)?;
            let keys = self.read(keys)?;
            let values = self.read(values)?;
            self.adopt(cpu::attention(isa, &q, &keys, &values, queries, shape)?)
        })
    }

    /// SiLU of a causal depthwise convolution along each span. `taps` is F32 with a row per tap,
    /// oldest first. `history` has the `taps - 1` rows that come before each span, span by span.
    pub fn convolve(
        &self,
        input: &Matrix,
        history: &Matrix,
        taps: &Matrix,
        batch: &Batch,
    ) -> Result<Matrix> {
        self.timed("convolve", || {
            Ok(match &self.kernels {
                Kernels::Portable => {
                    portable::convolve(input.host()?, history.host()?, taps.host()?, batch)?.into()
                }
                &Kernels::Cpu(isa) => {
                    cpu::convolve(isa, input.host()?, history.host()?, taps.host()?, batch)?.into()
                }
                Kernels::Cuda(gpu) => gpu
                    .convolve(input.card()?, history.card()?, taps.card()?, batch)?
                    .into(),
            })
        })
    }

    /// The gated delta rule along each span, on queries and keys scaled to unit length. `states` is
    /// F32 with a row for each of the wave's places; spans resume from it and save into it.
    pub fn delta_rule(
        &self,
        input: &DeltaInput<Matrix>,
        states: &Matrix,
        batch: &Batch,
        shape: &DeltaShape,
    ) -> Result<Matrix> {
        let on_host = || input.try_map(Matrix::host);
        self.timed("delta_rule", || {
            Ok(match &self.kernels {
                Kernels::Portable => {
                    portable::delta_rule(&on_host()?, states.host()?, batch, shape)?.into()
                }
                &Kernels::Cpu(isa) => {
                    cpu::delta_rule(isa, &on_host()?, states.host()?, batch, shape)?.into()
                }
                Kernels::Cuda(gpu) => {
                    let input = input.try_map(Matrix::card)?;
                    gpu.delta_rule(&input, states.card()?, batch, shape)?.into()
                }
            })
        })
    }
}

impl<'a> Norm<'a, Matrix> {
    fn on_card(&self) -> Result<Norm<'a, CardMatrix>> {
        Ok(Norm {
            scale: self.scale.card()?,
            eps: self.eps,
        })
    }
}
