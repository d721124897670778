//! A card together with the precision that it computes in.

use std::sync::Arc;

use candle_core::DType;

use super::card::Card;
use crate::ops::capacity::Capacity;

#[derive(Clone, Debug)]
pub struct Gpu {
    pub card: Arc<Card>,
    /// BF16 or F32.
    pub dtype: DType,
    /// What waves and scratch memory are sized by. It is the card's whole memory, so that other
    /// programs cannot change the batches, and with them the answers.
    pub memory_bytes: usize,
}

impl Gpu {
    pub fn new(card: Arc<Card>, dtype: DType) -> Self {
        Self {
            memory_bytes: card.memory_bytes(),
            card,
            dtype,
        }
    }

    /// Tensor cores would round F32 values, so attention and mixtures have no F32 kernels.
    pub fn uses_tensor_cores(&self) -> bool {
        self.dtype == DType::BF16
    }

    /// Three quarters of the memory stay for two layers and a batch's activations.
    pub fn capacity(&self) -> Capacity {
        Capacity {
            wave_bytes: self.memory_bytes / 4,
            wave_tokens: 1 << 20,
            batch_rows: 8192,
        }
    }
}
