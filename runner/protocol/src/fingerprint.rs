//! `reax-runner fingerprint`: one [`Request`] line in, and one [`Reply`] line out.
//!
//! The request is secret, so no type of the reply may gain a string field.

use serde::{Deserialize, Serialize};

use crate::answer::Abort;

/// Fingerprints of different methods cannot be compared. Any change to what they hold needs a new one.
pub const METHOD: u32 = 1;
/// The values of one [`Part`].
pub const PART_VALUES: usize = 512;
pub const PROBE_QUESTIONS: usize = 48;
pub const PROBE_OPTIONS: usize = 6;
/// The most that a config may have. Aligning two models takes the product of their layers.
pub const MAX_LAYERS: usize = 1024;
/// A fingerprint sees short prompts only. It speaks for a model whose rope is the same for prompts
/// of up to this many tokens.
pub const STEADY_ROPE_TOKENS: usize = 2048;
/// Large enough for [`MAX_LAYERS`].
pub const MAX_REPLY_BYTES: usize = 32 << 20;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// Picks the words and the questions. Only fingerprints of one key can be compared.
    #[serde(with = "hex")]
    pub key: [u8; 32],
    /// Whether to make the exact hashes, and to answer the probe questions. Only benchmarks skip
    /// them.
    pub is_whole: bool,
}

pub type Reply = Result<Fingerprint, Abort>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fingerprint {
    pub hashes: Hashes,
    /// Whether its tokenizer splits text as a published family's does.
    pub has_usual_tokenizer: bool,
    /// Whether its rope changes with the length of a prompt before [`STEADY_ROPE_TOKENS`].
    #[serde(default)]
    pub has_early_rope_switch: bool,
    pub embedding: Part,
    /// For each layer, its mixer and then its feed-forward block.
    pub layers: Vec<[Part; 2]>,
    pub head: Part,
    /// The logits of each probe question's options; `None` where the model has no answer.
    pub answers: Vec<Option<[f32; PROBE_OPTIONS]>>,
}

/// The part of a fingerprint that is known without reading any weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    pub layers: usize,
    pub has_usual_tokenizer: bool,
    pub has_early_rope_switch: bool,
}

impl Fingerprint {
    pub fn outline(&self) -> Outline {
        Outline {
            layers: self.layers.len(),
            has_usual_tokenizer: self.has_usual_tokenizer,
            has_early_rope_switch: self.has_early_rope_switch,
        }
    }

    /// Whether an honest runner could give it for a whole [`Request`].
    pub fn is_well_formed(&self) -> bool {
        self.answers.len() == PROBE_QUESTIONS && self.layers.len() <= MAX_LAYERS
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Sha256(#[serde(with = "hex")] pub [u8; 32]);

/// Upstream's hashes of all tensors in all safetensors files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hashes {
    pub named: Sha256,
    pub unnamed: Sha256,
    /// By canonical names, and without the output matrix or the readout head.
    pub backbone: Sha256,
}

impl Hashes {
    pub fn all(&self) -> [Sha256; 3] {
        [self.named, self.unnamed, self.backbone]
    }
}

/// What one block does to the secret words, in terms that no rewrite of its weights changes. It has
/// length 1, or is blank if the block does nothing or gives a non-finite response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<f32>")]
pub struct Part(Vec<f32>);

impl Part {
    pub fn blank() -> Self {
        Self(vec![0.0; PART_VALUES])
    }

    pub fn values(&self) -> &[f32] {
        &self.0
    }
}

impl TryFrom<Vec<f32>> for Part {
    type Error = &'static str;

    fn try_from(values: Vec<f32>) -> Result<Self, Self::Error> {
        let in_range = values
            .iter()
            .fold(true, |so_far, value| so_far & (value.abs() <= 1.0));
        (in_range && values.len() == PART_VALUES)
            .then_some(Self(values))
            .ok_or("a malformed part")
    }
}
