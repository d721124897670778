//! How blocks declare the tensors that they need.

use std::ops::Range;
use std::sync::Arc;

use super::params::{Param, Params, Recipe, Rows};
use super::weights::{ExpertSet, Linear, RmsNorm, Scalar, Vector};
use crate::config::DecoderConfig;
use crate::ops::Gated;
use crate::source::Piece;

/// Declares weights under one module's name.
pub struct Scope<'a> {
    params: &'a mut Params,
    prefix: String,
    pub model: &'a DecoderConfig,
    /// Whether the checkpoint has a tensor of this name.
    has: &'a dyn Fn(&str) -> bool,
}

impl<'a> Scope<'a> {
    pub fn new(
        params: &'a mut Params,
        prefix: &str,
        model: &'a DecoderConfig,
        has: &'a dyn Fn(&str) -> bool,
    ) -> Self {
        Self {
            params,
            prefix: prefix.into(),
            model,
            has,
        }
    }

    pub fn child(&mut self, name: &str) -> Scope<'_> {
        Scope {
            prefix: self.path(name),
            params: self.params,
            model: self.model,
            has: self.has,
        }
    }

    pub fn unused(&mut self, name: &str) {
        self.params.unused.push(self.path(name));
    }

    pub fn linear(&mut self, name: &str, inputs: usize, outputs: usize, bias: bool) -> Linear {
        self.linear_part(name, [outputs, inputs], bias, std::iter::once(0..outputs))
    }

    /// The linear layer that gives only these outputs of a stored one.
    pub fn linear_part(
        &mut self,
        name: &str,
        shape: [usize; 2],
        bias: bool,
        outputs: impl Iterator<Item = Range<usize>> + Clone,
    ) -> Linear {
        let bias = bias.then(|| {
            let tensor = self.tensor(&format!("{name}.bias"), &shape[..1], None);
            let rows = Rows::of(&tensor, outputs.clone(), 1);
            self.add_vector(Recipe::Row {
                rows,
                offset: 0.0,
                factor: 1.0,
            })
        });
        let tensor = self.tensor(&format!("{name}.weight"), &shape, None);
        let rows = Rows::of(&tensor, outputs, shape[1]);
        let products = rows
            .pieces
            .iter()
            .map(|piece| piece.rows.len() * shape[1])
            .sum();
        self.params.matrices.push(rows);
        Linear {
            matrix: self.params.matrices.len() - 1,
            bias,
            products,
        }
    }

    /// A norm of the model's usual kind.
    pub fn rms_norm(&mut self, name: &str, width: usize) -> RmsNorm {
        let scale = self.factors(
            &format!("{name}.weight"),
            width,
            self.model.norm_offset,
            1.0,
        );
        self.norm_by(scale)
    }

    pub fn norm_without_weights(&mut self, width: usize) -> RmsNorm {
        let ones = self.add_vector(Recipe::Ones(width));
        self.norm_by(ones)
    }

    pub fn norm_by(&self, scale: Vector) -> RmsNorm {
        RmsNorm {
            scale,
            eps: self.model.norm_eps,
        }
    }

    /// `(stored + offset) * factor`.
    pub fn factors(&mut self, name: &str, width: usize, offset: f32, factor: f32) -> Vector {
        let rows = self.whole(name, &[width], Some(1.0 - offset));
        self.add_vector(Recipe::Row {
            rows,
            offset,
            factor,
        })
    }

    pub fn vector(&mut self, name: &str, width: usize) -> Vector {
        let rows = self.whole(name, &[width], None);
        self.add_vector(Recipe::Row {
            rows,
            offset: 0.0,
            factor: 1.0,
        })
    }

    /// A depthwise convolution's weight, with a row per tap.
    pub fn taps(&mut self, name: &str, channels: usize, taps: usize) -> Vector {
        let rows = self.whole(&format!("{name}.weight"), &[channels, 1, taps], None);
        self.add_vector(Recipe::Transposed(rows))
    }

    pub fn scalar(&mut self, name: &str) -> Scalar {
        let rows = self.whole(name, &[1], Some(1.0));
        self.params.scalars.push(rows);
        Scalar(self.params.scalars.len() - 1)
    }

    /// Checkpoints hold experts as three tensors each, or all in two.
    pub fn experts(&mut self, count: usize, width: usize) -> ExpertSet {
        let hidden = self.model.hidden_size;
        let rows = if (self.has)(&self.path("0.down_proj.weight")) {
            let mut each = |name: &str, shape: [usize; 2]| {
                let piece = |expert| {
                    let tensor = self.tensor(&format!("{expert}.{name}.weight"), &shape, None);
                    Piece {
                        tensor,
                        rows: 0..shape[0],
                    }
                };
                Rows {
                    pieces: (0..count).map(piece).collect(),
                    width: shape[1],
                }
            };
            Gated {
                gate: each("gate_proj", [width, hidden]),
                up: each("up_proj", [width, hidden]),
                down: each("down_proj", [hidden, width]),
            }
        } else {
            let both = self.tensor("gate_up_proj", &[count, 2 * width, hidden], None);
            let half = |half| Rows::of(&both, halves(count, width, half), hidden);
            let down = self.whole("down_proj", &[count, hidden, width], None);
            Gated {
                gate: half(0),
                up: half(1),
                down,
            }
        };
        self.params.experts.push((rows, count));
        ExpertSet {
            index: self.params.experts.len() - 1,
            products: 3 * width * hidden,
        }
    }

    /// Declares a tensor and gives its full name.
    pub fn tensor(&mut self, name: &str, shape: &[usize], neutral: Option<f32>) -> Arc<str> {
        let name: Arc<str> = self.path(name).into();
        self.params.tensors.push(Param {
            name: name.clone(),
            shape: shape.to_vec(),
            neutral,
        });
        name
    }

    /// A tensor as rows of its last dimension.
    fn whole(&mut self, name: &str, shape: &[usize], neutral: Option<f32>) -> Rows {
        let (rows, width) = shape.split_at(shape.len() - 1);
        let piece = Piece {
            tensor: self.tensor(name, shape, neutral),
            rows: 0..rows.iter().product(),
        };
        Rows {
            pieces: vec![piece],
            width: width[0],
        }
    }

    fn add_vector(&mut self, recipe: Recipe) -> Vector {
        self.params.vectors.push(recipe);
        Vector(self.params.vectors.len() - 1)
    }

    fn path(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix)
    }
}

/// The first or second `half` of each of `groups` that hold twice `size` rows.
pub fn halves(
    groups: usize,
    size: usize,
    half: usize,
) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..groups).map(move |group| (2 * group + half) * size..(2 * group + half + 1) * size)
}
