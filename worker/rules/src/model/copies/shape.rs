//! Whether an entry could be made of a base, judged before the base is downloaded.

use serde::{Deserialize, Serialize};

/// A parameter takes at most 4 bytes. The rest allows for a dropped vision tower or output matrix.
const MOST_BYTES_PER_PARAMETER: u64 = 5;

/// What the Hub tells of a base. Its JSON form is part of the store's format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// Without it, a model of any family may fit.
    pub architecture: Option<String>,
    pub weight_bytes: u64,
}

impl Shape {
    /// A miner can add dead weights, and can store a model as another architecture of its family. So
    /// every model of the family fits, if it is large enough.
    pub fn fits(&self, architecture: &str, parameters: u64) -> bool {
        let is_of_family = |own: &String| family(own) == family(architecture);
        self.architecture.as_ref().is_none_or(is_of_family)
            && parameters.saturating_mul(MOST_BYTES_PER_PARAMETER) >= self.weight_bytes
    }
}

/// `Qwen` for `Qwen3_5MoeForCausalLM`, and `Llama` for `LlamaForCausalLM`.
fn family(architecture: &str) -> String {
    let mut letters = architecture.chars();
    let first = letters.next();
    let rest = letters.take_while(char::is_ascii_lowercase);
    first.into_iter().chain(rest).collect()
}
