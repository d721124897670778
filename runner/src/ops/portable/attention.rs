//! Attention, one span at a time.

use candle_core::{D, Result, Tensor};

use super::basic::select_rows;
use crate::ops::shapes::{AttentionShape, Queries};

/// Bounds the score matrix of a long prompt.
const QUERY_BLOCK: usize = 256;

pub fn attention(
    q: &Tensor,
    keys: &Tensor,
    values: &Tensor,
    queries: &[Queries],
    shape: &AttentionShape,
) -> Result<Tensor> {
    let mut outputs = Vec::new();
    let mut row = 0;
    for group in queries {
        let keys = by_head(&select_rows(keys, group.span.path())?, shape)?;
        let values = by_head(&select_rows(values, group.span.path())?, shape)?;
        let positions: Vec<usize> = group.positions().collect();
        for block in positions.chunks(QUERY_BLOCK) {
            let q = by_head(&q.narrow(0, row, block.len())?, shape)?;
            let scores = (q.matmul(&keys.t()?)? * f64::from(shape.scale))?;
            let scores = scores.broadcast_add(&mask(block, &scores, shape)?)?;
            let mixed = softmax(&scores)?.matmul(&values)?;
            outputs.push(mixed.transpose(0, 1)?.reshape((block.len(), ()))?);
            row += block.len();
        }
    }
    Tensor::cat(&outputs, 0)
}

/// From rows of heads to `[heads, rows, head_dim]`, repeating heads that queries share.
fn by_head(rows: &Tensor, shape: &AttentionShape) -> Result<Tensor> {
    let (count, width) = rows.dims2()?;
    let heads = width / shape.head_dim;
    rows.reshape((count, heads, 1, shape.head_dim))?
        .permute((1, 2, 0, 3))?
        .broadcast_as((heads, shape.heads / heads, count, shape.head_dim))?
        .reshape((shape.heads, count, shape.head_dim))?
        .contiguous()
}

fn mask(positions: &[usize], scores: &Tensor, shape: &AttentionShape) -> Result<Tensor> {
    let keys = scores.dim(D::Minus1)?;
    let mut mask = vec![f32::NEG_INFINITY; positions.len() * keys];
    for (row, &position) in mask.chunks_exact_mut(keys).zip(positions) {
        row[shape.mask.visible(position, keys)].fill(0.0);
    }
    Tensor::from_vec(mask, (positions.len(), keys), scores.device())
}

fn softmax(scores: &Tensor) -> Result<Tensor> {
    let weights = scores
        .broadcast_sub(&scores.max_keepdim(D::Minus1)?)?
        .exp()?;
    weights.broadcast_div(&weights.sum_keepdim(D::Minus1)?)
}
