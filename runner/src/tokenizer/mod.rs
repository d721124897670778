//! Turns a user turn into the token ids of the whole wrapped prompt.

mod class;
mod files;
mod settings;

use std::collections::HashSet;

use reax_protocol::answer::QuestionFailure;
use reax_protocol::prompt::{LETTERS, MAX_OPTIONS, MIN_OPTIONS, Prompt, Wrapper};
use tokenizers::{
    AddedVocabulary, Model, OffsetReferential, OffsetType, Offsets, PreTokenizedString,
    PreTokenizer, Tokenizer,
};

use crate::config::ModelConfig;
use crate::error::ModelError;
use crate::folder::Folder;
pub use files::TOKENIZER_FILE;
use files::{Loaded, unwinding};
pub use settings::TOKENIZER_CONFIG_FILE;

/// One of the 8,192 positions is kept for the answer.
pub const MAX_PROMPT_TOKENS: usize = 8191;
const SAMPLE_TURN: &str = "sample";

/// The library's stages are called one by one, which leaves out its truncation, padding and
/// post-processing (a second BOS), whatever `tokenizer.json` sets.
pub struct PromptTokenizer {
    tokenizer: Tokenizer,
    /// The added tokens, with the control tokens switched off.
    plain: AddedVocabulary,
    /// Special tokens, and the wrapper's markers even if they are not marked special.
    controls: HashSet<u32>,
    before: String,
    after: &'static str,
    frame: Frame,
    letters: Vec<u32>,
    vocab_size: usize,
    cuts_as_usual: bool,
    older_files: Vec<&'static str>,
}

/// The wrapper up to its last control token before the user turn, and from its first one after.
#[derive(Default)]
struct Frame {
    head: Vec<u32>,
    head_bytes: usize,
    tail: Vec<u32>,
    tail_bytes: usize,
    control_count: usize,
}

impl PromptTokenizer {
    pub(crate) fn read(folder: &Folder, config: &ModelConfig) -> Result<Self, ModelError> {
        let loaded = files::read(folder, config)?;
        unwinding(|| Self::new(loaded, config))
            .map_err(|cause| ModelError::refused(TOKENIZER_FILE, cause))
    }

    fn new(loaded: Loaded, config: &ModelConfig) -> tokenizers::Result<Self> {
        let Loaded {
            tokenizer,
            bos,
            cuts_as_usual,
            older_files,
        } = loaded;
        let added = tokenizer.get_added_vocabulary();
        let (before, after) = choose_wrapper(added, config)?.around_user(&bos);
        // Gemma adds runs of line feeds as tokens; those are text, not markers.
        let is_marker = |text: &str| {
            text.starts_with('<')
                && text.ends_with('>')
                && (before.contains(text) || after.contains(text))
        };
        let (controls, tokens): (HashSet<u32>, Vec<_>) = (added.get_added_tokens_decoder().iter())
            .filter(|(_, token)| token.special || is_marker(&token.content))
            .map(|(&id, token)| (id, token.clone().special(true)))
            .unzip();
        let mut plain = added.clone();
        plain.add_tokens(tokens, tokenizer.get_model(), tokenizer.get_normalizer())?;
        plain.set_encode_special_tokens(true);

        let frame = Frame::default();
        let letters = Vec::new();
        let vocab_size = config.decoder.vocab_size;
        let mut this = Self {
            tokenizer,
            plain,
            controls,
            before,
            after,
            frame,
            letters,
            vocab_size,
            cuts_as_usual,
            older_files,
        };
        this.frame = this.find_frame()?;
        this.letters = (LETTERS
            .iter()
            .map(|letter| this.letter_id(&letter.to_string())))
        .collect::<Result<_, _>>()?;
        let fixed = this
            .frame
            .head
            .iter()
            .chain(&this.frame.tail)
            .chain(&this.letters);
        match fixed.copied().find(|&id| !this.has_embedding(id)) {
            Some(id) => Err(format!("token id {id} is outside vocab_size {vocab_size}").into()),
            None => Ok(this),
        }
    }

    /// The ids of `A` to `Z`.
    pub fn letters(&self) -> &[u32] {
        &self.letters
    }

    /// The id of an option code, if it is one token.
    pub(crate) fn code_id(&self, code: &str) -> Option<u32> {
        unwinding(|| self.letter_id(code)).ok()
    }

    /// The last token of a word in the middle of a text, where no rule for a text's ends applies.
    pub fn word_id(&self, word: &str) -> Option<u32> {
        let ids = |rest| unwinding(|| self.ids(self.split(&format!("the {word}{rest}")))).ok();
        let id = *ids(" of")?.get(ids("")?.len().checked_sub(1)?)?;
        self.has_embedding(id).then_some(id)
    }

    pub fn cuts_as_usual(&self) -> bool {
        self.cuts_as_usual
    }

    /// The files that it was read from besides `tokenizer.json` and `tokenizer_config.json`.
    pub fn older_files(&self) -> &[&'static str] {
        &self.older_files
    }

    /// The tokens of a question that can be answered.
    pub fn encode_prompt(&self, prompt: &Prompt) -> Result<Vec<u32>, QuestionFailure> {
        if !(MIN_OPTIONS..=MAX_OPTIONS).contains(&prompt.options) {
            return Err(QuestionFailure::OptionCount);
        }
        self.encode(&prompt.user)
    }

    /// One encoding of the whole prompt, except that control tokens in `user` stay plain text.
    pub fn encode(&self, user: &str) -> Result<Vec<u32>, QuestionFailure> {
        let ids = unwinding(|| self.wrapped_ids(user)).or(Err(QuestionFailure::Untokenizable))?;
        if ids.len() > MAX_PROMPT_TOKENS {
            Err(QuestionFailure::TooLong)
        } else if ids.is_empty() || !ids.iter().all(|&id| self.has_embedding(id)) {
            Err(QuestionFailure::Untokenizable)
        } else {
            Ok(ids)
        }
    }

    fn wrapped_ids(&self, user: &str) -> tokenizers::Result<Vec<u32>> {
        let text = self.wrap(user);
        let pieces = self.split(&text);
        if self.control_offsets(&pieces).len() == self.frame.control_count {
            return self.ids(pieces);
        }
        let inside = self.frame.head_bytes..text.len() - self.frame.tail_bytes;
        let inside = text
            .get(inside)
            .ok_or("the wrapper ends inside a character")?;
        let pieces = self
            .plain
            .extract_and_normalize(self.tokenizer.get_normalizer(), inside);
        Ok([
            self.frame.head.as_slice(),
            &self.ids(pieces)?,
            &self.frame.tail,
        ]
        .concat())
    }

    fn find_frame(&self) -> tokenizers::Result<Frame> {
        let text = self.wrap(SAMPLE_TURN);
        let controls = self.control_offsets(&self.split(&text));
        let head_bytes = controls
            .iter()
            .map(|at| at.1)
            .rfind(|&end| end <= self.before.len());
        let tail_start = text.len() - self.after.len();
        let tail_start = controls
            .iter()
            .map(|at| at.0)
            .find(|&start| start >= tail_start);
        let head = head_bytes.and_then(|end| text.get(..end));
        let (head, tail) = (head.zip(tail_start.and_then(|start| text.get(start..))))
            .ok_or("the chat wrapper's control tokens are not recognised in a prompt")?;
        Ok(Frame {
            head: self.ids(self.split(head))?,
            head_bytes: head.len(),
            tail: self.ids(self.split(tail))?,
            tail_bytes: tail.len(),
            control_count: controls.len(),
        })
    }

    fn letter_id(&self, letter: &str) -> tokenizers::Result<u32> {
        match self.ids(self.split(letter))?.as_slice() {
            &[id] => Ok(id),
            ids => Err(format!("the letter {letter} must be one token, not {}", ids.len()).into()),
        }
    }

    fn has_embedding(&self, id: u32) -> bool {
        (id as usize) < self.vocab_size
    }

    /// The whole text of a prompt.
    pub fn wrap(&self, user: &str) -> String {
        [&self.before, user, self.after].concat()
    }

    /// Cuts the text at its added tokens.
    fn split(&self, text: &str) -> PreTokenizedString {
        let added = self.tokenizer.get_added_vocabulary();
        added.extract_and_normalize(self.tokenizer.get_normalizer(), text)
    }

    fn control_offsets(&self, pieces: &PreTokenizedString) -> Vec<Offsets> {
        (pieces
            .get_splits(OffsetReferential::Original, OffsetType::Byte)
            .into_iter())
        .filter(|(_, _, tokens)| {
            tokens
                .iter()
                .flatten()
                .any(|t| self.controls.contains(&t.id))
        })
        .map(|(_, offsets, _)| offsets)
        .collect()
    }

    fn ids(&self, mut pieces: PreTokenizedString) -> tokenizers::Result<Vec<u32>> {
        if let Some(pre_tokenizer) = self.tokenizer.get_pre_tokenizer() {
            pre_tokenizer.pre_tokenize(&mut pieces)?;
        }
        pieces.tokenize(|piece| self.tokenizer.get_model().tokenize(piece.get()))?;
        Ok(pieces
            .into_encoding(None, 0, OffsetType::None)?
            .get_ids()
            .to_vec())
    }
}

fn choose_wrapper(added: &AddedVocabulary, config: &ModelConfig) -> tokenizers::Result<Wrapper> {
    let wrappers = config.architecture.family.wrappers;
    let defined = |token: &&str| added.get_vocab().contains_key(*token);
    let usable = wrappers
        .iter()
        .find(|wrapper| wrapper.required_tokens().iter().all(defined));
    usable.copied().ok_or_else(|| {
        let sets: Vec<_> = wrappers
            .iter()
            .map(|wrapper| wrapper.required_tokens().join(" "))
            .collect();
        format!("added_tokens must define {}", sets.join(", or ")).into()
    })
}
