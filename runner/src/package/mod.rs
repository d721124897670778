//! A model folder, checked as far as is possible without running it.

mod checkpoint;
pub(crate) mod listing;
mod naming;
pub(crate) mod readout;
pub(crate) mod shard;

use std::path::Path;
use std::sync::Arc;

use reax_protocol::MAX_OPTIONS;
use reax_protocol::fingerprint::{Outline, STEADY_ROPE_TOKENS};
use reax_protocol::inspect::Reason;

pub use checkpoint::{Checkpoint, INDEX_FILE, SINGLE_FILE};
use naming::Naming;

use crate::config::{Architecture, CONFIG_FILE, Form, ModelConfig};
use crate::decoder::Decoder;
use crate::error::{Findings, ModelError, RunError};
use crate::folder::Folder;
use crate::inference::Engine;
use crate::ops::Backend;
use crate::source::Stored;
use crate::tokenizer::{PromptTokenizer, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE};

/// A model that can be run. Opening one allocates nothing in proportion to its layers' weights.
pub struct Package {
    pub architecture: &'static Architecture,
    pub tokenizer: PromptTokenizer,
    pub decoder: Decoder,
    pub checkpoint: Arc<Checkpoint>,
    head: Head,
}

enum Head {
    /// A tensor of the checkpoint with a row per token.
    Vocabulary(Arc<str>),
    /// A file of its own with a row per option.
    Readout(Checkpoint),
}

impl Package {
    pub fn open(path: &Path) -> Result<Self, ModelError> {
        let folder = Folder::open(path)?;
        if let Some(reason) = Reason::of_bare_adapter(|name| folder.has(name)) {
            return Err(ModelError::Refused(vec![reason]));
        }
        let mut findings = Findings::default();
        let config = findings.note(ModelConfig::read(&folder))?;
        let mut checkpoint = findings.note(Checkpoint::open(&folder))?;
        let Some(config) = config else {
            return findings.conclude(None);
        };

        let tokenizer = findings.note(PromptTokenizer::read(&folder, &config))?;
        let ModelConfig {
            architecture,
            tied_head,
            decoder,
            ..
        } = config;
        let has = |tensor: &str| {
            checkpoint
                .as_ref()
                .is_some_and(|checkpoint| checkpoint.has(tensor))
        };
        let naming = Naming::of(architecture.form, &has);
        let decoder = Decoder::new(decoder, naming.tower, &has);
        if let Some(checkpoint) = &mut checkpoint {
            // Of two tied tensors, a checkpoint may store either one.
            if tied_head && !checkpoint.has(&decoder.embedding) && checkpoint.has(naming.head) {
                checkpoint.alias = Some((decoder.embedding.to_string(), naming.head));
            }
            findings.note(naming.check(checkpoint, &decoder, architecture, tied_head))?;
        }
        let head = if architecture.form == Form::ReadoutHead {
            let head = readout::open(&folder, &decoder.config, tokenizer.as_ref());
            findings.note(head)?.map(Head::Readout)
        } else if tied_head {
            Some(Head::Vocabulary(decoder.embedding.clone()))
        } else {
            Some(Head::Vocabulary(naming.head.into()))
        };
        let parts = tokenizer.zip(checkpoint).zip(head);
        findings.conclude(parts.map(|((tokenizer, checkpoint), head)| Self {
            architecture,
            tokenizer,
            decoder,
            checkpoint: checkpoint.into(),
            head,
        }))
    }

    pub fn engine(&self, backend: Backend) -> Result<Engine<'_>, RunError> {
        Engine::new(&self.decoder, &*self.checkpoint, &self.letters(), backend)
    }

    /// The output weights of `A` to `Z`.
    pub fn letters(&self) -> Stored<'_> {
        let width = self.decoder.config.hidden_size;
        match &self.head {
            Head::Vocabulary(tensor) => {
                let rows = self.tokenizer.letters().iter().map(|&id| id as usize);
                Stored::gather(&*self.checkpoint, tensor, rows, width)
            }
            Head::Readout(head) => {
                Stored::gather(head, &readout::HEAD_TENSOR.into(), 0..MAX_OPTIONS, width)
            }
        }
    }

    /// What the copy checks need to know before they can compare this model.
    pub fn outline(&self) -> Outline {
        let config = &self.decoder.config;
        Outline {
            layers: config.layers.len(),
            has_usual_tokenizer: self.tokenizer.cuts_as_usual(),
            has_early_rope_switch: config.rope_regime(STEADY_ROPE_TOKENS) > 0,
        }
    }

    /// Every file that an answer depends on.
    pub fn files(&self) -> Vec<&str> {
        let mut files = vec![CONFIG_FILE, TOKENIZER_FILE, TOKENIZER_CONFIG_FILE];
        if let Head::Readout(_) = self.head {
            files.extend([readout::DECISION_FILE, readout::HEAD_FILE]);
        }
        files.extend(self.tokenizer.older_files());
        files.extend(self.checkpoint.files());
        files
    }
}
