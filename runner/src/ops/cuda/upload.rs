//! Copies weights and activations from the host to the card.

use candle_core::DType;

use super::card::CardMatrix;
use super::error::ensure;
use super::gpu::Gpu;
use super::transfer::{Part, Transfer, Values};
use crate::error::Result;
use crate::source::Stored;

impl Gpu {
    pub fn upload(&self, stored: &Stored) -> Result<CardMatrix> {
        let rows = Part::MAX_BYTES / (stored.width * self.dtype.size_in_bytes());
        ensure(rows > 0, "rows that fit a staging buffer")?;
        let parts = stored.split(rows).into_iter().map(Values::Stored);
        let dims = (stored.rows(), stored.width);
        self.card
            .copier
            .receive(&Transfer::new(dims, self.dtype, rows * stored.width, parts))
    }

    pub fn upload_floats(&self, values: &[f32], width: usize, dtype: DType) -> Result<CardMatrix> {
        let rows = values.len() / width;
        let part_len = Part::MAX_BYTES / dtype.size_in_bytes();
        let parts = values[..rows * width].chunks(part_len).map(Values::Floats);
        self.card
            .copier
            .receive(&Transfer::new((rows, width), dtype, part_len, parts))
    }
}
