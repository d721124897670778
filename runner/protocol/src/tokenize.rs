//! `reax-runner tokenize`: one [`crate::Prompt`] per line in, one [`Reply`] per line out.
//!
//! A reply repeats its prompt, so this is only for a miner's own items.

use serde::{Deserialize, Serialize};

use crate::answer::{MAX_PROMPT_LINE_BYTES, QuestionFailure};

/// A prompt's line, with room for its wrapper and its token ids.
pub const MAX_REPLY_BYTES: usize = 2 * MAX_PROMPT_LINE_BYTES;

pub type Reply = Result<Tokenized, QuestionFailure>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokenized {
    /// The user turn inside the model's chat wrapper.
    pub text: String,
    pub token_ids: Vec<u32>,
    /// The token id of each option's letter.
    pub letters: Vec<u32>,
}
