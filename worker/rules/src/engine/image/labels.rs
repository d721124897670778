//! An image's four labels: its hotkey, its models, its parents and its proofs of ownership.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::notes::quoted;
use crate::common::{Digest, Hotkey};
use crate::engine::measurement::track::Track;

pub const HOTKEY: &str = "ai.reax.engine.hotkey";
pub const MODELS: &str = "ai.reax.engine.models";
pub const PARENTS: &str = "ai.reax.engine.parents";
pub const OWNERSHIP: &str = "ai.reax.engine.ownership";

const MAX_MODELS_CHARS: usize = 256;
const MAX_JSON_BYTES: usize = 128 << 10;
const MAX_JSON_DEPTH: usize = 4;
const MAX_PARENTS: usize = 16;
const MAX_PARENT_FILES: usize = 2000;
const SIGNATURE_DIGITS: usize = 128;

/// It is published, so a miner's own text is in it only as [`quoted`] gives it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LabelError {
    #[error("the list of models is over {MAX_MODELS_CHARS} characters")]
    ModelsTooLong,
    #[error("{} is not a model of {track}; write all, or some of {}", quoted(.name), .known.join(","))]
    UnknownModel {
        name: String,
        track: String,
        known: Vec<String>,
    },
    #[error(
        "the label {HOTKEY} is {}; set it to {} and commit the new digest",
        .found.as_deref().map_or("missing".into(), quoted),
        .wanted.as_ref().map_or("the hotkey that commits the image", Hotkey::as_str)
    )]
    WrongHotkey {
        found: Option<String>,
        wanted: Option<Hotkey>,
    },
    #[error("the label {PARENTS} {0}")]
    Parents(ListDefect),
    #[error("the label {OWNERSHIP} {0}")]
    Ownership(ListDefect),
}

/// What is wrong with a label that holds a JSON list. `form` shows one element of a good list.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ListDefect {
    #[error("is over {} KiB; shorten it", MAX_JSON_BYTES >> 10)]
    TooLong,
    #[error("is malformed ({}); write a JSON list of {form}", quoted(.cause))]
    Malformed { cause: String, form: &'static str },
    #[error("is over {MAX_JSON_DEPTH} levels deep; write a JSON list of {form}")]
    TooDeep { form: &'static str },
    #[error("names {0} uids; name at most {MAX_PARENTS}")]
    TooManyUids(usize),
    #[error("must list 1 to {MAX_PARENT_FILES} files for uid {uid}")]
    FileCount { uid: u64 },
    #[error("lists {}; write absolute paths without ..", quoted(.0))]
    BadPath(String),
    #[error("needs signatures of {SIGNATURE_DIGITS} hex digits")]
    BadSignature,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parent {
    pub uid: u64,
    pub digest: Digest,
    /// Paths in the child. One that ends in `/` covers a folder.
    pub files: Vec<String>,
}

/// A claim that a parent has the same owner. Reading the label checks only its form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ownership {
    pub parent_digest: Digest,
    pub parent_hotkey: Hotkey,
    /// 128 hex digits, without a prefix.
    pub signature: String,
}

impl Ownership {
    /// What the parent's hotkey signs.
    pub fn statement(parent: &Hotkey, child: &Hotkey, parent_digest: &Digest) -> String {
        let parent = parent.as_str();
        let child = child.as_str();
        let digest = parent_digest.as_str();
        format!("reax-eng/1 same-owner:{parent}>{child}:{digest}")
    }

    /// Whether the parent's hotkey has signed its image over to this hotkey.
    pub fn holds_for(&self, child: &Hotkey) -> bool {
        let statement = Self::statement(&self.parent_hotkey, child, &self.parent_digest);
        hex::decode(&self.signature)
            .is_ok_and(|signature| self.parent_hotkey.has_signed(&statement, &signature))
    }
}

impl Track {
    /// The names of the models that a `models` label declares, in the track's order.
    pub fn declared(&self, label: Option<&str>) -> Result<Vec<String>, LabelError> {
        let label = label.unwrap_or("all");
        if label.chars().count() > MAX_MODELS_CHARS {
            return Err(LabelError::ModelsTooLong);
        }
        let label = label.replace(char::is_whitespace, "").to_ascii_lowercase();
        let known: Vec<_> = self
            .models
            .iter()
            .map(|model| model.name.as_str())
            .collect();
        let named: Vec<_> = if label == "all" {
            known.clone()
        } else {
            label.split(',').collect()
        };
        if let Some(unknown) = named.iter().find(|name| !known.contains(name)) {
            return Err(LabelError::UnknownModel {
                name: (*unknown).into(),
                track: self.name.clone(),
                known: known.into_iter().map(Into::into).collect(),
            });
        }
        Ok(known
            .into_iter()
            .filter(|name| named.contains(name))
            .map(Into::into)
            .collect())
    }
}

/// Without a `hotkey`, the label only has to be an address.
pub fn check_hotkey(label: Option<&str>, hotkey: Option<&Hotkey>) -> Result<(), LabelError> {
    let holds = |label: &str| match hotkey {
        Some(hotkey) => label == hotkey.as_str(),
        None => Hotkey::try_from(label.to_owned()).is_ok(),
    };
    if label.is_some_and(holds) {
        return Ok(());
    }
    Err(LabelError::WrongHotkey {
        found: label.map(Into::into),
        wanted: hotkey.cloned(),
    })
}

pub fn parents(label: Option<&str>) -> Result<Vec<Parent>, LabelError> {
    let defect = LabelError::Parents;
    let form = r#"{"uid": N, "digest": "64 hex digits", "files": ["/path"]}"#;
    let parents: Vec<Parent> = json_list(label, form).map_err(defect)?;
    // A uid stands for a hotkey, and the cap counts hotkeys.
    let uids = parents
        .iter()
        .map(|parent| parent.uid)
        .collect::<BTreeSet<_>>()
        .len();
    if uids > MAX_PARENTS {
        return Err(defect(ListDefect::TooManyUids(uids)));
    }
    let is_plain = |path: &str| path.starts_with('/') && path.split('/').all(|part| part != "..");
    for Parent { uid, files, .. } in &parents {
        if !(1..=MAX_PARENT_FILES).contains(&files.len()) {
            return Err(defect(ListDefect::FileCount { uid: *uid }));
        } else if let Some(path) = files.iter().find(|path| !is_plain(path)) {
            return Err(defect(ListDefect::BadPath(path.clone())));
        }
    }
    Ok(parents)
}

pub fn ownership(label: Option<&str>) -> Result<Vec<Ownership>, LabelError> {
    let defect = LabelError::Ownership;
    let form = r#"{"parent_digest": "64 hex digits", "parent_hotkey": "SS58", "signature": "hex"}"#;
    let mut proofs: Vec<Ownership> = json_list(label, form).map_err(defect)?;
    for Ownership { signature, .. } in &mut proofs {
        let digits = signature.strip_prefix("0x").unwrap_or(signature);
        if digits.len() != SIGNATURE_DIGITS || !digits.chars().all(|c| c.is_ascii_hexdigit()) {
            return Err(defect(ListDefect::BadSignature));
        }
        *signature = digits.to_ascii_lowercase();
    }
    Ok(proofs)
}

fn json_list<T: DeserializeOwned>(
    label: Option<&str>,
    form: &'static str,
) -> Result<Vec<T>, ListDefect> {
    // A Dockerfile can blank an inherited label, but cannot remove it.
    let Some(label) = label.filter(|label| !label.is_empty()) else {
        return Ok(Vec::new());
    };
    if label.len() > MAX_JSON_BYTES {
        return Err(ListDefect::TooLong);
    }
    let malformed = |cause: serde_json::Error| ListDefect::Malformed {
        cause: cause.to_string(),
        form,
    };
    if depth(&serde_json::from_str(label).map_err(malformed)?) > MAX_JSON_DEPTH {
        return Err(ListDefect::TooDeep { form });
    }
    serde_json::from_str(label).map_err(malformed)
}

/// The parser's own limit on nesting bounds this recursion.
fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
