//! Weights as a GPU would hold them.

use std::ops::Deref;

use candle_core::DType;
use half::bf16;

use crate::error::ModelError;
use crate::source::{Source, widen};

/// Every tensor in BF16. Otherwise two fine-tunes that were saved in BF16 from an F32 base would
/// share their rounding errors, and those would look like a shared change.
pub struct Rounded<S>(pub S);

impl<S: Deref<Target: Source> + Send + Sync> Source for Rounded<S> {
    fn dtype(&self, _: &str) -> Result<DType, ModelError> {
        Ok(DType::BF16)
    }

    fn read(&self, tensor: &str, start: usize, out: &mut [u8]) -> Result<(), ModelError> {
        let dtype = self.0.dtype(tensor)?;
        let size = size_of::<bf16>();
        if dtype == DType::BF16 {
            return self.0.read(tensor, start, out);
        }
        let mut bytes = vec![0; out.len() / size * dtype.size_in_bytes()];
        self.0
            .read(tensor, start / size * dtype.size_in_bytes(), &mut bytes)?;
        let rounded = widen(dtype, &bytes)
            .into_iter()
            .map(|weight| bf16::from_f32(weight).to_le_bytes());
        out.as_chunks_mut()
            .0
            .iter_mut()
            .zip(rounded)
            .for_each(|(out, bytes)| *out = bytes);
        Ok(())
    }
}
