//! Weights laid out for their backend, and the products with them.

use candle_core::Tensor;

use super::backend::{Backend, Kernels};
use super::cpu::{self, Isa};
use super::cuda::{CardMatrix, Gpu};
use super::matrix::Matrix;
use super::portable;
use super::shapes::{Activation, Gated, Routing};
use crate::error::{Result, RunError};
use crate::source::Stored;

/// A linear layer's weight.
pub struct Weight(Layout<Tensor, cpu::Packed, cpu::Unread, CardMatrix>);

/// The weights of all a layer's experts.
pub struct Experts(
    Layout<Gated<Tensor>, OfEach<cpu::Packed>, OfEach<cpu::Unread>, Gated<CardMatrix>>,
);

/// A weight for each expert, in place of one matrix for all.
type OfEach<T> = Gated<Vec<T>>;

enum Layout<Plain, Packed, Unread, OnCard> {
    Plain(Plain),
    Packed(Packed),
    Unread(Unread),
    OnCard(OnCard),
}

/// A linear layer, ready to apply.
#[derive(Clone, Copy)]
pub struct Projection<'a> {
    pub weight: &'a Weight,
    /// F32, a value per output.
    pub bias: Option<&'a Matrix>,
}

impl Weight {
    fn packed(&self) -> Option<&cpu::Packed> {
        match &self.0 {
            Layout::Packed(packed) => Some(packed),
            _ => None,
        }
    }
}

impl Backend {
    /// `stored` has one row per output. May be called while another thread computes.
    pub fn weight(&self, stored: &Stored) -> Result<Weight> {
        Ok(Weight(match &self.kernels {
            _ if let Some(probing) = &self.probing => Layout::Unread(probing.unread(stored)),
            Kernels::Portable => Layout::Plain(self.upload(stored)?.host()?.clone()),
            &Kernels::Cpu(isa) => Layout::Packed(cpu::Packed::new(isa, stored)?),
            Kernels::Cuda(gpu) => Layout::OnCard(gpu.upload(stored)?),
        }))
    }

    /// Several weights of one source. A GPU puts neighbours that have as many inputs one below the
    /// other, so that [`Self::linears`] can take them in one product.
    pub fn weights(&self, stored: &[Stored]) -> Result<Vec<Weight>> {
        let Kernels::Cuda(gpu) = &self.kernels else {
            return stored.iter().map(|one| self.weight(one)).collect();
        };
        let mut weights = Vec::new();
        for run in stored.chunk_by(|upper, lower| upper.width == lower.width) {
            let pieces = run.iter().flat_map(|one| one.pieces.clone()).collect();
            let stacked = gpu.upload(&Stored { pieces, ..run[0] })?;
            let mut start = 0;
            for rows in run.iter().map(Stored::rows) {
                weights.push(Weight(Layout::OnCard(
                    stacked.slice_rows(start..start + rows)?,
                )));
                start += rows;
            }
        }
        Ok(weights)
    }

    /// Each of `stored` has the matrices of `count` experts, one below the other. May be called
    /// while another thread computes.
    pub fn experts(&self, stored: &Gated<Stored>, count: usize) -> Result<Experts> {
        let packed = |isa| {
            stored.try_map(|all| {
                all.split(all.rows() / count)
                    .iter()
                    .map(|one| cpu::Packed::new(isa, one))
                    .collect()
            })
        };
        Ok(Experts(match &self.kernels {
            _ if let Some(probing) = &self.probing => Layout::Unread(stored.try_map(|all| {
                let each = all.split(all.rows() / count);
                Ok::<_, RunError>(each.iter().map(|one| probing.unread(one)).collect())
            })?),
            Kernels::Portable => Layout::Plain(stored.try_map(|all| {
                Ok::<_, RunError>(self.upload(all)?.host()?.reshape((count, (), all.width))?)
            })?),
            &Kernels::Cpu(isa) => Layout::Packed(packed(isa)?),
            Kernels::Cuda(gpu) if gpu.uses_tensor_cores() => {
                Layout::OnCard(stored.try_map(|all| gpu.upload(all))?)
            }
            Kernels::Cuda(_) => Layout::Packed(packed(Isa::best())?),
        }))
    }

    pub fn linear(&self, input: &Matrix, weight: &Weight, bias: Option<&Matrix>) -> Result<Matrix> {
        Ok(self
            .linears(input, &[Projection { weight, bias }])?
            .remove(0))
    }

    /// A result for each projection of the same input.
    pub fn linears(&self, input: &Matrix, projections: &[Projection]) -> Result<Vec<Matrix>> {
        self.timed("linear", || match &self.kernels {
            Kernels::Cuda(gpu) => project_on_card(gpu, input.card()?, projections),
            _ => project_on_host(input.host()?, projections),
        })
    }

    /// `down(activation(gate(input)) * up(input))`.
    pub fn mlp(
        &self,
        input: &Matrix,
        layers: &Gated<Projection>,
        activation: Activation,
    ) -> Result<Matrix> {
        if let Ok(weights) = layers.try_map(|layer| layer.weight.packed().ok_or(())) {
            let biases = layers.try_map(|layer| layer.bias.map(Matrix::host).transpose())?;
            let run = || Ok(cpu::mlp(input.host()?, &weights, &biases, activation)?.into());
            return self.timed("mlp", run);
        }
        let inner = {
            let both = self.linears(input, &[layers.gate, layers.up])?;
            self.gate(activation, &both[0], &both[1])?
        };
        self.linear(&inner, layers.down.weight, layers.down.bias)
    }

    /// The weighted sum of each row's chosen experts.
    pub fn mixture(
        &self,
        input: &Matrix,
        experts: &Experts,
        routing: &Routing<Matrix>,
        activation: Activation,
    ) -> Result<Matrix> {
        self.timed("mixture", || {
            if let (Kernels::Cuda(gpu), Layout::OnCard(experts)) = (&self.kernels, &experts.0) {
                let scales = routing.scales.map(Matrix::card).transpose()?;
                let routing = routing.with(routing.logits.card()?, scales);
                return Ok(gpu
                    .mixture(input.card()?, experts, &routing, activation)?
                    .into());
            }
            let input = &self.read(input)?;
            let logits = self.read(routing.logits)?;
            let scales = routing.scales.map(|scales| self.read(scales)).transpose()?;
            let routing = &routing.with(&logits, scales.as_ref());
            self.adopt(match &experts.0 {
                Layout::Plain(experts) => portable::mixture(input, experts, routing, activation)?,
                Layout::Packed(experts) => cpu::mixture(input, experts, routing, activation)?,
                Layout::Unread(experts) => {
                    cpu::fading_mixture(input, experts, routing, activation)?
                }
                Layout::OnCard(_) => return Err(RunError::OtherBackend),
            })
        })
    }
}

fn project_on_host(input: &Tensor, all: &[Projection]) -> Result<Vec<Matrix>> {
    let biases = all
        .iter()
        .map(|projection| projection.bias.map(Matrix::host).transpose());
    let biases = biases.collect::<Result<Vec<_>>>()?;
    let packed: Option<Vec<_>> = all
        .iter()
        .map(|projection| projection.weight.packed())
        .collect();
    if let Some(weights) = packed {
        return Ok(cpu::linears(input, &weights, &biases)?
            .into_iter()
            .map(Matrix::Host)
            .collect());
    }
    let project = |(projection, bias): (&Projection, _)| match &projection.weight.0 {
        Layout::Plain(weight) => Ok(portable::linear(input, weight, bias)?.into()),
        Layout::Unread(weight) => Ok(weight.linear(input, bias)?.into()),
        Layout::Packed(_) | Layout::OnCard(_) => Err(RunError::OtherBackend),
    };
    all.iter().zip(biases).map(project).collect()
}

fn project_on_card(gpu: &Gpu, input: &CardMatrix, all: &[Projection]) -> Result<Vec<Matrix>> {
    let weights = all.iter().map(|projection| match &projection.weight.0 {
        Layout::OnCard(weight) => Ok(weight),
        _ => Err(RunError::OtherBackend),
    });
    let products = gpu.products(input, &weights.collect::<Result<Vec<_>>>()?)?;
    let with_bias = |(product, projection): (CardMatrix, &Projection)| match projection.bias {
        Some(bias) => Ok(gpu.affine(&product, 1.0, None, Some(bias.card()?))?.into()),
        None => Ok(product.into()),
    };
    products.into_iter().zip(all).map(with_bias).collect()
}
