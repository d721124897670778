//! The tokenizer classes of transformers that differ in what they make of the same files.

const END_OF_TEXT: &str = "<|endoftext|>";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TokenizerClass {
    /// Uses `tokenizer.json` as it is.
    Generic,
    Gemma,
    Gpt2,
    Llama,
    Qwen2,
    Qwen35,
}

impl TokenizerClass {
    /// The token that a setting such as `bos_token` has when no file mentions it.
    pub(crate) fn default_token(self, key: &str) -> Option<&'static str> {
        match (self, key) {
            (Self::Gemma, "bos_token") => Some("<bos>"),
            (Self::Gemma, "eos_token") => Some("<eos>"),
            (Self::Gemma, "pad_token") => Some("<pad>"),
            (Self::Gemma, "mask_token") => Some("<mask>"),
            (Self::Gemma | Self::Llama, "unk_token") => Some("<unk>"),
            (Self::Llama, "bos_token") => Some("<s>"),
            (Self::Llama, "eos_token") => Some("</s>"),
            (Self::Gpt2, "bos_token" | "eos_token" | "unk_token")
            | (Self::Qwen2 | Self::Qwen35, "eos_token" | "unk_token" | "pad_token") => {
                Some(END_OF_TEXT)
            }
            _ => None,
        }
    }
}
