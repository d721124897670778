//! The tensors that blocks declare, and where each weight lies in them.

use std::ops::Range;
use std::sync::Arc;

use crate::ops::Gated;
use crate::source::Piece;

/// A tensor that the checkpoint must have.
#[derive(Clone)]
pub struct Param {
    pub name: Arc<str>,
    pub shape: Vec<usize>,
    /// The stored value at which a factor has no effect; `None` if the tensor is no factor.
    pub neutral: Option<f32>,
}

/// Rows of declared tensors that make one matrix.
pub(super) struct Rows {
    pub pieces: Vec<Piece>,
    pub width: usize,
}

/// How an F32 weight is made.
pub(super) enum Recipe {
    /// `(stored + offset) * factor`.
    Row {
        rows: Rows,
        offset: f32,
        factor: f32,
    },
    Transposed(Rows),
    Ones(usize),
}

/// The weights that are loaded together, such as one layer's.
#[derive(Default)]
pub struct Params {
    pub(super) tensors: Vec<Param>,
    /// Modules that checkpoints may hold here although nothing reads them.
    pub(super) unused: Vec<String>,
    pub(super) matrices: Vec<Rows>,
    pub(super) vectors: Vec<Recipe>,
    pub(super) scalars: Vec<Rows>,
    pub(super) experts: Vec<(Gated<Rows>, usize)>,
}

impl Rows {
    pub fn of(tensor: &Arc<str>, rows: impl Iterator<Item = Range<usize>>, width: usize) -> Self {
        Self {
            pieces: rows
                .map(|rows| Piece {
                    tensor: tensor.clone(),
                    rows,
                })
                .collect(),
            width,
        }
    }
}
