//! Finds the text tower in a checkpoint, and accounts for every tensor there.

use std::collections::HashSet;

use reax_protocol::inspect::ReasonKind;

use super::checkpoint::Checkpoint;
use crate::config::{Architecture, Form};
use crate::decoder::{Decoder, EMBEDDING};
use crate::error::{Findings, ModelError};

/// A buffer that old checkpoints stored. It follows from the config.
const IGNORED_SUFFIX: &str = ".rotary_emb.inv_freq";

/// Some releases of transformers saved the vision tower inside the text tower.
const STRAY_NESTING: &str = "language_model.";

/// What a training wrapper puts into the names of the model that it holds, and the wrapper.
const WRAPPER_PREFIXES: [(&str, &str); 3] = [
    ("base_model.model.", "PEFT"),
    ("_orig_mod.", "torch.compile"),
    ("module.", "DataParallel"),
];
const LORA_PARTS: [&str; 4] = [".lora_A.", ".lora_B.", ".lora_embedding_", ".base_layer."];

#[derive(Clone, Copy)]
pub struct Naming {
    /// The module that holds the embedding and the layers.
    pub tower: &'static str,
    pub head: &'static str,
}

const TEXT: Naming = Naming {
    tower: "model",
    head: "lm_head.weight",
};
const NESTED: Naming = Naming {
    tower: "model.language_model",
    ..TEXT
};
const BARE: Naming = Naming {
    tower: "language_model",
    ..TEXT
};
const WRAPPED: Naming = Naming {
    tower: "language_model.model",
    head: "language_model.lm_head.weight",
};

impl Naming {
    /// The naming whose final norm is in the checkpoint, or else the form's usual one.
    pub fn of(form: Form, has: &dyn Fn(&str) -> bool) -> Self {
        let namings: &[Self] = match form {
            Form::Text => &[TEXT, NESTED],
            Form::Multimodal => &[NESTED, WRAPPED],
            Form::ReadoutHead => &[BARE, NESTED],
        };
        let found = namings
            .iter()
            .find(|naming| has(&format!("{}.norm.weight", naming.tower)));
        *found.unwrap_or(&namings[0])
    }

    /// Refuses a checkpoint with a missing, misshapen or unexpected tensor. An unexpected one
    /// would mean a model other than the one that the config describes.
    pub fn check(
        self,
        checkpoint: &Checkpoint,
        decoder: &Decoder,
        architecture: &Architecture,
        tied_head: bool,
    ) -> Result<(), ModelError> {
        refuse_wrapped(checkpoint)?;
        let mut findings = Findings::default();
        let mut known = HashSet::new();
        if architecture.form != Form::ReadoutHead {
            known.insert(self.head);
            if !tied_head {
                let shape = [decoder.config.vocab_size, decoder.config.hidden_size];
                findings.note(checkpoint.check(self.head, &shape))?;
            } else if checkpoint.has(self.head) && checkpoint.has(&decoder.embedding) {
                findings.note(checkpoint.check_tied(self.head, &decoder.embedding))?;
            }
        } else if !checkpoint
            .tensors()
            .any(|(_, tensor)| top_module(&tensor) == "visual")
        {
            findings.add(
                checkpoint.main_file(),
                "the vision tower, visual.*, is missing",
            );
        }
        for param in decoder.tensors() {
            if known.insert(&param.name) {
                findings.note(checkpoint.check(&param.name, &param.shape))?;
            }
        }
        let unused: HashSet<&str> = decoder.unused_modules().collect();
        for (file, tensor) in checkpoint.tensors() {
            let accounted = known.contains(tensor.as_str())
                || architecture
                    .family
                    .other_modules
                    .contains(&top_module(&tensor.replacen(STRAY_NESTING, "", 1)))
                || tensor
                    .rsplit_once('.')
                    .is_some_and(|(module, _)| unused.contains(module))
                || tensor.ends_with(IGNORED_SUFFIX);
            if !accounted {
                findings.add(
                    file,
                    format!("{tensor} is not part of the configured model"),
                );
            }
        }
        findings.conclude(Some(()))
    }
}

/// Names the one cause that would otherwise show as every tensor missing and every tensor extra.
fn refuse_wrapped(checkpoint: &Checkpoint) -> Result<(), ModelError> {
    let is_lora = |tensor: &str| LORA_PARTS.iter().any(|part| tensor.contains(part));
    if let Some((file, tensor)) = checkpoint.tensors().find(|(_, tensor)| is_lora(tensor)) {
        let cause = format!("{tensor} belongs to a LoRA that has not been merged");
        return Err(ModelError::refused_as(
            ReasonKind::UnmergedLora,
            file,
            cause,
        ));
    }
    if checkpoint.has(EMBEDDING) {
        let cause =
            format!("{EMBEDDING} must be called model.{EMBEDDING}: only the inner model was saved");
        return Err(ModelError::refused(checkpoint.main_file(), cause));
    }
    for (file, tensor) in checkpoint.tensors() {
        for (prefix, wrapper) in WRAPPER_PREFIXES {
            if let Some(name) = tensor.strip_prefix(prefix) {
                let cause = format!(
                    "{tensor} must be called {name}: the model was saved inside its {wrapper} \
                     wrapper, which adds {prefix:?}"
                );
                return Err(ModelError::refused_as(
                    ReasonKind::WrappedNames,
                    file,
                    cause,
                ));
            }
        }
    }
    Ok(())
}

fn top_module(tensor: &str) -> &str {
    let path = tensor.strip_prefix("model.").unwrap_or(tensor);
    path.split_once('.').map_or("", |(module, _)| module)
}
