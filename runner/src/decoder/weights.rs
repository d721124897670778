//! Loaded weights, and the leaf blocks that refer to them.

use std::sync::atomic::{AtomicU64, Ordering};

use super::params::{Params, Recipe, Rows};
use crate::error::Result;
use crate::ops::{Activation, Backend, Experts, Matrix, Norm, Projection, Routing, Weight};
use crate::source::{Source, Stored};

/// The weights of one [`Params`], in the same order, on the backend.
pub struct Weights {
    pub(super) backend: Backend,
    matrices: Vec<Weight>,
    vectors: Vec<Matrix>,
    scalars: Vec<f32>,
    experts: Vec<Experts>,
    products: AtomicU64,
}

#[derive(Clone, Copy)]
pub struct Vector(pub(super) usize);

#[derive(Clone, Copy)]
pub struct Scalar(pub(super) usize);

#[derive(Clone, Copy)]
pub struct Linear {
    pub(super) matrix: usize,
    pub(super) bias: Option<Vector>,
    /// Multiplications for one row.
    pub(super) products: usize,
}

#[derive(Clone, Copy)]
pub struct RmsNorm {
    pub(super) scale: Vector,
    pub(super) eps: f32,
}

#[derive(Clone, Copy)]
pub struct ExpertSet {
    pub(super) index: usize,
    /// Multiplications for one row in one expert.
    pub(super) products: usize,
}

impl Weights {
    pub(super) fn load(params: &Params, source: &dyn Source, backend: &Backend) -> Result<Self> {
        let stored = |rows: &Rows| Stored {
            source,
            pieces: rows.pieces.clone(),
            width: rows.width,
        };
        let mut this = Self {
            backend: backend.clone(),
            matrices: backend.weights(&params.matrices.iter().map(stored).collect::<Vec<_>>())?,
            vectors: Vec::new(),
            scalars: Vec::new(),
            experts: Vec::new(),
            products: AtomicU64::new(0),
        };
        for (rows, count) in &params.experts {
            let Ok(matrices) = rows.try_map(|rows| Ok::<_, std::convert::Infallible>(stored(rows)));
            this.experts.push(backend.experts(&matrices, *count)?);
        }
        for rows in &params.scalars {
            this.scalars.extend(stored(rows).floats()?);
        }
        for recipe in &params.vectors {
            let (values, rows): (Vec<f32>, _) = match recipe {
                Recipe::Ones(width) => (vec![1.0; *width], 1),
                Recipe::Row {
                    rows,
                    offset,
                    factor,
                } => (
                    stored(rows)
                        .floats()?
                        .iter()
                        .map(|x| (x + offset) * factor)
                        .collect(),
                    1,
                ),
                Recipe::Transposed(rows) => {
                    let values = stored(rows).floats()?;
                    let column = |first| values.iter().skip(first).step_by(rows.width).copied();
                    ((0..rows.width).flat_map(column).collect(), rows.width)
                }
            };
            let width = values.len() / rows;
            this.vectors.push(backend.floats(values, width)?);
        }
        Ok(this)
    }

    /// The multiplications by matrix weights since the last call.
    pub fn take_products(&self) -> u64 {
        self.products.swap(0, Ordering::Relaxed)
    }

    /// Each layer's result for the same input. On a GPU, layers that were declared one after the
    /// other, in this order, are one product.
    pub(super) fn project(&self, input: &Matrix, layers: &[Linear]) -> Result<Vec<Matrix>> {
        let projections: Vec<_> = layers
            .iter()
            .map(|&layer| self.counted(input, layer))
            .collect();
        self.backend.linears(input, &projections)
    }

    /// The layer's weights. Its products with as many rows as `input` has are counted.
    pub(super) fn counted(&self, input: &Matrix, layer: Linear) -> Projection<'_> {
        self.count(input, layer.products);
        let bias = layer.bias.map(|bias| bias.get(self));
        Projection {
            weight: &self.matrices[layer.matrix],
            bias,
        }
    }

    fn count(&self, input: &Matrix, products_per_row: usize) {
        self.products
            .fetch_add((input.rows() * products_per_row) as u64, Ordering::Relaxed);
    }
}

impl Vector {
    pub fn get(self, weights: &Weights) -> &Matrix {
        &weights.vectors[self.0]
    }
}

impl Scalar {
    pub fn get(self, weights: &Weights) -> f32 {
        weights.scalars[self.0]
    }
}

impl Linear {
    pub fn forward(self, weights: &Weights, input: &Matrix) -> Result<Matrix> {
        Ok(weights.project(input, &[self])?.remove(0))
    }
}

impl RmsNorm {
    /// An input wider than the norm is normalised in groups, such as heads.
    pub fn forward(self, weights: &Weights, input: &Matrix) -> Result<Matrix> {
        weights.backend.rms_norm(input, self.get(weights))
    }

    pub fn get(self, weights: &Weights) -> Norm<'_, Matrix> {
        Norm {
            scale: self.scale.get(weights),
            eps: self.eps,
        }
    }

    /// For a norm that only some models have.
    pub fn optional(norm: Option<Self>, weights: &Weights, input: Matrix) -> Result<Matrix> {
        match norm {
            Some(norm) => norm.forward(weights, &input),
            None => Ok(input),
        }
    }
}

impl ExpertSet {
    pub fn forward(
        self,
        weights: &Weights,
        input: &Matrix,
        routing: &Routing<Matrix>,
        activation: Activation,
    ) -> Result<Matrix> {
        weights.count(input, self.products * routing.top_k);
        weights
            .backend
            .mixture(input, &weights.experts[self.index], routing, activation)
    }
}
