//! The one decoder, put together from blocks as a config describes.
//!
//! Blocks hold no weights. They declare the tensors they need, so the same description checks a
//! checkpoint without reading it and runs a layer whose weights have just been loaded.

mod attention;
mod delta_net;
mod feed_forward;
mod layer;
mod params;
mod per_layer;
mod rope;
mod scope;
mod step;
mod weights;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::config::{DecoderConfig, FeedForwardConfig};
use crate::error::Result;
use crate::ops::{Backend, Mask, Matrix, Weight};
use crate::source::{Source, Stored};
use crate::wave::{Sharing, Wave};
pub use layer::{Carried, Layer};
pub use params::Param;
use params::Params;
use per_layer::TokenRows;
use scope::Scope;
use weights::RmsNorm;
pub use weights::Weights;

pub const EMBEDDING: &str = "embed_tokens.weight";

pub struct Decoder {
    pub config: DecoderConfig,
    pub layers: Vec<Layer>,
    /// Only the rows of a wave's tokens are ever read.
    pub embedding: Arc<str>,
    norm: RmsNorm,
    /// The embedding and the final norm.
    params: Params,
}

/// The final norm and a row of output weights for each letter, loaded.
pub struct Readout {
    norm: RmsNorm,
    weights: Weights,
    letters: Weight,
    cap: Option<f32>,
}

impl Decoder {
    /// `tower` is the module that holds the layers. `has` says whether a tensor is in the checkpoint.
    pub fn new(config: DecoderConfig, tower: &str, has: &dyn Fn(&str) -> bool) -> Self {
        let layers = (0..config.layers.len())
            .map(|at| Layer::new(tower, at, &config, has))
            .collect();
        let mut params = Params::default();
        let mut scope = Scope::new(&mut params, tower, &config, has);
        let embedding = scope.tensor(EMBEDDING, &[config.vocab_size, config.hidden_size], None);
        let norm = scope.rms_norm("norm", config.hidden_size);
        Self {
            config,
            layers,
            embedding,
            norm,
            params,
        }
    }

    /// Every tensor that it reads, some more than once.
    pub fn tensors(&self) -> impl Iterator<Item = &Param> {
        self.groups().flat_map(|params| &params.tensors)
    }

    /// The modules that a checkpoint may hold although nothing reads them.
    pub fn unused_modules(&self) -> impl Iterator<Item = &str> {
        self.groups()
            .flat_map(|params| &params.unused)
            .map(String::as_str)
    }

    fn groups(&self) -> impl Iterator<Item = &Params> {
        [&self.params]
            .into_iter()
            .chain(self.layers.iter().map(|layer| &layer.params))
    }

    pub fn sharing(&self) -> Sharing {
        let mut attentions = self.config.attentions();
        if attentions.any(|attention| attention.shape.mask == Mask::Open) {
            Sharing::Nothing
        } else {
            Sharing::Prefixes
        }
    }

    pub fn has_experts(&self) -> bool {
        self.config
            .layers
            .iter()
            .any(|layer| !matches!(layer.feed_forward, FeedForwardConfig::Dense(_)))
    }

    /// The most values that a wave holds for one row: residual, embedding, keys and values.
    pub fn values_per_row(&self) -> usize {
        let state = |lends| {
            self.layers
                .iter()
                .filter(move |layer| layer.lends_keys == lends)
                .map(Layer::state_per_row)
        };
        let hidden = self.config.hidden_size;
        let per_layer = self
            .config
            .per_layer_input
            .map_or(0, |width| hidden + width);
        hidden + per_layer + state(true).sum::<usize>() + state(false).max().unwrap_or(0)
    }

    pub fn embed(&self, tokens: &[u32], source: &dyn Source, backend: &Backend) -> Result<Matrix> {
        let rows = tokens.iter().map(|&token| token as usize);
        let width = self.config.hidden_size;
        let rows = backend.upload(&Stored::gather(source, &self.embedding, rows, width))?;
        if self.config.scaled_embedding {
            return backend.scale(&rows, (width as f32).sqrt());
        }
        Ok(rows)
    }

    pub fn begin(&self, wave: &Wave, source: &dyn Source, backend: &Backend) -> Result<Carried> {
        let mut carried = Carried {
            keys: HashMap::new(),
            embeddings: None,
        };
        if self.config.per_layer_input.is_some() {
            let tokens = wave
                .batches
                .iter()
                .flat_map(|batch| batch.tokens.iter().copied());
            let tokens: Arc<[u32]> = tokens.collect::<BTreeSet<_>>().into_iter().collect();
            let rows = self.embed(&tokens, source, backend)?;
            carried.embeddings = Some(TokenRows { tokens, rows });
        }
        Ok(carried)
    }

    pub fn load_readout(
        &self,
        letters: &Stored,
        source: &dyn Source,
        backend: &Backend,
    ) -> Result<Readout> {
        Ok(Readout {
            norm: self.norm,
            weights: Weights::load(&self.params, source, backend)?,
            letters: backend.weight(letters)?,
            cap: self.config.logit_cap,
        })
    }
}

impl Readout {
    /// The logits of all letters, for each row of the last layer's output.
    pub fn logits(&self, hidden: &Matrix) -> Result<Vec<Vec<f32>>> {
        let hidden = self.norm.forward(&self.weights, hidden)?;
        let logits = self.weights.backend.linear(&hidden, &self.letters, None)?;
        let mut logits: Vec<Vec<f32>> = self.weights.backend.read(&logits)?.to_vec2()?;
        if let Some(cap) = self.cap {
            logits
                .iter_mut()
                .flatten()
                .for_each(|logit| *logit = cap * (*logit / cap).tanh());
        }
        Ok(logits)
    }
}
