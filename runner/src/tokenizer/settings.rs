//! `tokenizer_config.json`, and the two older files that complete one with no list of added tokens.

use std::collections::{BTreeMap, BTreeSet};

use reax_protocol::inspect::{ADDED_TOKENS_FILE, SPECIAL_TOKENS_FILE};
use serde::Deserialize;
use serde_json::{Map, Value};
use tokenizers::{AddedToken, Tokenizer};

use crate::config::TokenizerClass;
use crate::error::ModelError;
use crate::folder::Folder;

pub const TOKENIZER_CONFIG_FILE: &str = "tokenizer_config.json";
const MAX_BOS_BYTES: usize = 256;
const MAX_NAMED_TOKENS: usize = 1 << 16;
const BOS: &str = "bos_token";
/// In the order in which transformers adds their tokens.
const STANDARD_NAMES: [&str; 7] = [
    BOS,
    "eos_token",
    "unk_token",
    "sep_token",
    "pad_token",
    "cls_token",
    "mask_token",
];
const LISTS: [&str; 2] = ["extra_special_tokens", "additional_special_tokens"];

#[derive(Deserialize)]
pub struct Settings {
    pub tokenizer_class: Option<String>,
    pub add_prefix_space: Option<bool>,
    pub legacy: Option<bool>,
    /// By id.
    added_tokens_decoder: Option<BTreeMap<u32, Added>>,
    /// Every other key. Those that name a token hold its text, or an object with `content`.
    #[serde(flatten)]
    others: Map<String, Value>,
    /// The ids in `added_tokens.json`, by text.
    #[serde(skip)]
    older_ids: BTreeMap<String, u32>,
    /// The older files that were read.
    #[serde(skip)]
    pub older_files: Vec<&'static str>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Added {
    content: String,
    single_word: bool,
    lstrip: bool,
    rstrip: bool,
    normalized: Option<bool>,
    special: bool,
}

impl Settings {
    pub fn read(folder: &Folder) -> Result<Self, ModelError> {
        let mut settings: Self = folder.json(TOKENIZER_CONFIG_FILE)?;
        check_bos(&settings.others, TOKENIZER_CONFIG_FILE)?;
        if settings.added_tokens_decoder.is_some() {
            return settings.within_limit();
        }
        if folder.has(SPECIAL_TOKENS_FILE) {
            let special = folder.json(SPECIAL_TOKENS_FILE)?;
            check_bos(&special, SPECIAL_TOKENS_FILE)?;
            settings.others.extend(special);
            settings.older_files.push(SPECIAL_TOKENS_FILE);
        }
        if folder.has(ADDED_TOKENS_FILE) {
            settings.older_ids = folder.json(ADDED_TOKENS_FILE)?;
            settings.older_files.push(ADDED_TOKENS_FILE);
        }
        settings.within_limit()
    }

    fn within_limit(self) -> Result<Self, ModelError> {
        let count = self.older_ids.len() + self.named_tokens(TokenizerClass::Generic).len();
        if count > MAX_NAMED_TOKENS {
            let cause = format!("it and the older files name over {MAX_NAMED_TOKENS} tokens");
            return Err(ModelError::refused(TOKENIZER_CONFIG_FILE, cause));
        }
        Ok(self)
    }

    pub fn bos(&self, class: TokenizerClass) -> String {
        self.text(BOS, class).unwrap_or_default()
    }

    /// The text of the token that a key such as `bos_token` names.
    pub fn text(&self, key: &str, class: TokenizerClass) -> Option<String> {
        self.token(key, class).map(|token| token.content)
    }

    /// The tokens that have an id, in the order of their ids.
    pub fn added_tokens(&self, stored: &Tokenizer) -> Vec<AddedToken> {
        if let Some(listed) = &self.added_tokens_decoder {
            return listed.values().cloned().map(Into::into).collect();
        }
        let named = self.named_tokens(TokenizerClass::Generic).into_iter();
        let named: BTreeSet<_> = named.map(|token| token.content).collect();
        let older = self.older_ids.iter();
        let mut by_id: BTreeMap<u32, AddedToken> = older
            .map(|(text, &id)| (id, AddedToken::from(text, named.contains(text))))
            .collect();
        by_id.extend(stored.get_added_tokens_decoder());
        by_id.into_values().collect()
    }

    /// The special tokens that the settings name. They need not have an id yet.
    pub fn named_tokens(&self, class: TokenizerClass) -> Vec<AddedToken> {
        let is_own_name = |key: &&str| key.ends_with("_token") && !STANDARD_NAMES.contains(key);
        let own_names = self.others.keys().map(String::as_str).filter(is_own_name);
        let names = STANDARD_NAMES.into_iter().chain(own_names);
        let mut tokens: Vec<_> = names.filter_map(|key| self.token(key, class)).collect();
        for list in LISTS.iter().filter_map(|&key| self.others.get(key)) {
            let by_place = list.as_array().into_iter().flatten();
            let by_name = list.as_object().into_iter().flat_map(Map::values);
            tokens.extend(by_place.chain(by_name).filter_map(special_token));
        }
        tokens
    }

    fn token(&self, key: &str, class: TokenizerClass) -> Option<AddedToken> {
        match self.others.get(key) {
            Some(value) => special_token(value),
            None => class
                .default_token(key)
                .map(|text| AddedToken::from(text, true)),
        }
    }
}

fn special_token(value: &Value) -> Option<AddedToken> {
    match value {
        Value::String(text) => Some(AddedToken::from(text, true)),
        Value::Object(_) => {
            let added = Added::deserialize(value).ok()?;
            Some(
                Added {
                    special: true,
                    ..added
                }
                .into(),
            )
        }
        _ => None,
    }
}

/// The BOS token starts every prompt, so a long one would be a miner's own instruction.
fn check_bos(settings: &Map<String, Value>, file: &str) -> Result<(), ModelError> {
    let is_short = |token: AddedToken| token.content.len() <= MAX_BOS_BYTES;
    match settings.get(BOS) {
        Some(bos) if !bos.is_null() && !special_token(bos).is_some_and(is_short) => {
            let cause = format!("{BOS} must be text of at most {MAX_BOS_BYTES} bytes");
            Err(ModelError::refused(file, cause))
        }
        _ => Ok(()),
    }
}

impl From<Added> for AddedToken {
    fn from(added: Added) -> Self {
        Self {
            content: added.content,
            single_word: added.single_word,
            lstrip: added.lstrip,
            rstrip: added.rstrip,
            normalized: added.normalized.unwrap_or(!added.special),
            special: added.special,
        }
    }
}
