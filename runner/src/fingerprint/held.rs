//! A layer's tensors in memory, so that one read serves the hashes, the blocks and the answers.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::DType;

use crate::error::ModelError;
use crate::package::Checkpoint;
use crate::source::Source;

/// A tensor that is not held is read from the checkpoint.
pub struct Held {
    pub tensors: HashMap<String, Vec<u8>>,
    pub checkpoint: Arc<Checkpoint>,
}

impl Source for Held {
    fn dtype(&self, tensor: &str) -> Result<DType, ModelError> {
        self.checkpoint.dtype(tensor)
    }

    fn read(&self, tensor: &str, start: usize, out: &mut [u8]) -> Result<(), ModelError> {
        let held = self.tensors.get(tensor);
        let Some(bytes) = held.and_then(|bytes| bytes.get(start..start + out.len())) else {
            return self.checkpoint.read(tensor, start, out);
        };
        out.copy_from_slice(bytes);
        Ok(())
    }
}
