//! The allowed values of `architectures`, and what each implies.

use reax_protocol::prompt::Wrapper;

use super::blocks::DecoderConfig;
use super::error::ConfigError;
use super::fields::Fields;
use super::gemma;
use super::llama;
use super::qwen35;
use super::tokenizer_class::TokenizerClass;

pub struct Architecture {
    pub name: &'static str,
    pub family: &'static Family,
    pub form: Form,
    pub(super) decoder: Parser,
}

type Parser = fn(&Fields) -> Result<DecoderConfig, ConfigError>;

pub struct Family {
    /// The first one whose tokens the tokenizer defines is used.
    pub wrappers: &'static [Wrapper],
    /// The modules beside the text tower, which never run.
    pub other_modules: &'static [&'static str],
    /// The class that transformers takes when `tokenizer_config.json` names none.
    pub tokenizer_class: TokenizerClass,
    pub(super) tied_by_default: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Text,
    /// The text tower's settings are under `text_config`.
    Multimodal,
    /// A multimodal backbone, with a head in a file of its own.
    ReadoutHead,
}

static LLAMA: Family = Family {
    tokenizer_class: TokenizerClass::Generic,
    wrappers: &[Wrapper::Llama, Wrapper::ChatMl],
    other_modules: &[],
    tied_by_default: false,
};
static QWEN3: Family = Family {
    tokenizer_class: TokenizerClass::Qwen2,
    wrappers: &[Wrapper::Qwen],
    other_modules: &[],
    tied_by_default: false,
};
static QWEN35: Family = Family {
    tokenizer_class: TokenizerClass::Qwen35,
    wrappers: &[Wrapper::Qwen],
    other_modules: &["visual", "mtp"],
    tied_by_default: false,
};
static GEMMA3: Family = Family {
    tokenizer_class: TokenizerClass::Gemma,
    wrappers: &[Wrapper::Gemma3],
    other_modules: &["vision_tower", "multi_modal_projector"],
    tied_by_default: true,
};
static GEMMA4: Family = Family {
    tokenizer_class: TokenizerClass::Generic,
    wrappers: &[Wrapper::Gemma4],
    other_modules: &[
        "vision_tower",
        "audio_tower",
        "vision_embedder",
        "embed_vision",
        "embed_audio",
    ],
    tied_by_default: true,
};

#[rustfmt::skip]
static ARCHITECTURES: [Architecture; 13] = [
    row("LlamaForCausalLM", &LLAMA, Form::Text, llama::llama),
    row("Qwen3ForCausalLM", &QWEN3, Form::Text, llama::qwen3),
    row("Qwen3MoeForCausalLM", &QWEN3, Form::Text, llama::qwen3_moe),
    row("Qwen3_5ForCausalLM", &QWEN35, Form::Text, qwen35::dense),
    row("Qwen3_5ForConditionalGeneration", &QWEN35, Form::Multimodal, qwen35::dense),
    row("Qwen3_5Model", &QWEN35, Form::ReadoutHead, qwen35::unmasked),
    row("Qwen3_5MoeForCausalLM", &QWEN35, Form::Text, qwen35::moe),
    row("Qwen3_5MoeForConditionalGeneration", &QWEN35, Form::Multimodal, qwen35::moe),
    row("Gemma3ForCausalLM", &GEMMA3, Form::Text, gemma::gemma3),
    row("Gemma3ForConditionalGeneration", &GEMMA3, Form::Multimodal, gemma::gemma3_multimodal),
    row("Gemma4ForCausalLM", &GEMMA4, Form::Text, gemma::gemma4),
    row("Gemma4ForConditionalGeneration", &GEMMA4, Form::Multimodal, gemma::gemma4),
    row("Gemma4UnifiedForConditionalGeneration", &GEMMA4, Form::Multimodal, gemma::gemma4_unified),
];

const fn row(
    name: &'static str,
    family: &'static Family,
    form: Form,
    decoder: Parser,
) -> Architecture {
    Architecture {
        name,
        family,
        form,
        decoder,
    }
}

impl Architecture {
    pub fn all() -> &'static [Self] {
        &ARCHITECTURES
    }

    pub(super) fn of(root: &Fields) -> Result<&'static Self, ConfigError> {
        let names: Vec<String> = root.required("architectures")?;
        let [name] = names.as_slice() else {
            return Err(ConfigError::UnsupportedModel(format!(
                "architectures must hold exactly one name, not {}",
                names.len()
            )));
        };
        let known = ARCHITECTURES.iter().find(|known| known.name == name);
        known.ok_or_else(|| {
            ConfigError::UnsupportedModel(format!(
                "architecture {name:?} is not one that the rules allow"
            ))
        })
    }
}
