//! Products with weights. Those that share an input are one product.

use super::card::CardMatrix;
use super::error::Result;
use super::gpu::Gpu;

impl Gpu {
    /// `input` times the transpose of each weight. Weights that lie one below the other are
    /// multiplied together, and their results are views of its columns.
    pub fn products(&self, input: &CardMatrix, weights: &[&CardMatrix]) -> Result<Vec<CardMatrix>> {
        let (rows, _) = self.dims(input)?;
        let mut results = Vec::new();
        for run in weights.chunk_by(|upper, lower| upper.joined(lower).is_some()) {
            let join =
                |upper: CardMatrix, lower: &&CardMatrix| upper.joined(lower).unwrap_or(upper);
            let weight = run[1..].iter().fold(run[0].clone(), join);
            // SAFETY: the product writes every value.
            let out = unsafe { self.card.uninitialised((rows, weight.rows()), self.dtype)? };
            self.card.blas.multiply(input, &weight, &out)?;
            let mut start = 0;
            for part in run {
                results.push(out.slice_columns(start..start + part.rows())?);
                start += part.rows();
            }
        }
        Ok(results)
    }
}
