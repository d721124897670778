//! The grammar of a commitment, and the Hub names inside it.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::image_ref::{ImageRef, ImageRefError};
use super::limits::MAX_COMMITMENT_BYTES;

/// The name of the model track in commitments, manifests and approvals.
pub const CATEGORY: &str = "generalist";
const MAX_NAME_BYTES: usize = 96;
const INFERENCE_MODELS: [&str; 4] = ["s1-fast", "s1-pro", "s1-lite", "s1-cpu"];

/// None of these quotes the commitment.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum CommitmentError {
    #[error("a field is longer than {MAX_COMMITMENT_BYTES} bytes")]
    TooLong,
    #[error("a field is not plain UTF-8 text")]
    NotText,
    #[error("a field does not start with reax-spec/1:, reax-eng/1:, reax-s1/1: or reax-s1m/1:")]
    UnknownElement,
    #[error("it may hold one inference field and one competition field, and no more")]
    RepeatedKind,
    #[error("its inference field is malformed")]
    Inference,
    #[error("its track is not an open one")]
    OtherTrack,
    #[error("the repo is not a valid owner/name")]
    Repo,
    #[error("the revision is not 40 lower-case hex digits after an @")]
    Revision,
    #[error(transparent)]
    Image(#[from] ImageRefError),
}

/// The competition's element of a commitment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Submission {
    Model(ModelRef),
    Engine {
        track: String,
        image: ImageRef,
    },
    /// The commitment cannot be decoded, or breaks the grammar. It enters nothing.
    Void,
}

/// What a commitment enters in the competition, if anything. A field that is not text is `None`.
/// One bad field voids them all.
///
/// An engine's track is only checked for its form, since the rulebook says which are open.
pub fn parse_commitment(fields: &[Option<String>]) -> Result<Option<Submission>, CommitmentError> {
    let mut serves = false;
    let mut submission = None;
    for field in fields {
        let is_repeated = match element(field.as_deref().ok_or(CommitmentError::NotText)?)? {
            Element::Inference => std::mem::replace(&mut serves, true),
            Element::Competition(entered) => submission.replace(entered).is_some(),
        };
        if is_repeated {
            return Err(CommitmentError::RepeatedKind);
        }
    }
    Ok(submission)
}

enum Element {
    Inference,
    Competition(Submission),
}

fn element(field: &str) -> Result<Element, CommitmentError> {
    if field.len() > MAX_COMMITMENT_BYTES {
        return Err(CommitmentError::TooLong);
    }
    let (kind, body) = field
        .trim()
        .split_once(':')
        .ok_or(CommitmentError::UnknownElement)?;
    let entered = match (kind, body.split_once(':')) {
        ("reax-s1/1", _) => return inference(body, 1..=1),
        ("reax-s1m/1", _) => return inference(body, 2..=INFERENCE_MODELS.len()),
        ("reax-spec/1", Some((CATEGORY, model))) => Submission::Model(model.parse()?),
        ("reax-eng/1", Some((track, image))) if is_engine_track(track) => Submission::Engine {
            track: track.into(),
            image: image.parse()?,
        },
        ("reax-spec/1" | "reax-eng/1", _) => return Err(CommitmentError::OtherTrack),
        _ => return Err(CommitmentError::UnknownElement),
    };
    Ok(Element::Competition(entered))
}

/// `model:manifest` for each of some distinct models, split by commas.
fn inference(
    body: &str,
    count: std::ops::RangeInclusive<usize>,
) -> Result<Element, CommitmentError> {
    let mut models = HashSet::new();
    let are_valid = body.split(',').all(|part| {
        part.split_once(':').is_some_and(|(model, manifest)| {
            INFERENCE_MODELS.contains(&model) && is_hex(manifest, 16) && models.insert(model)
        })
    });
    let is_valid = are_valid && count.contains(&models.len());
    is_valid
        .then_some(Element::Inference)
        .ok_or(CommitmentError::Inference)
}

fn is_engine_track(track: &str) -> bool {
    (1..=16).contains(&track.len())
        && !track.starts_with('-')
        && track
            .chars()
            .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'))
}

/// A Hub repo. Both parts are safe as path components.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Repo {
    owner: String,
    name: String,
}

impl Repo {
    pub fn owner(&self) -> &str {
        &self.owner
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

fn is_hub_name(part: &str) -> bool {
    part.len() <= MAX_NAME_BYTES
        && part.starts_with(|c: char| c.is_ascii_alphanumeric())
        && part
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        && !part.contains("..")
        && !part.contains("--")
        && !part.ends_with(['.', '-'])
}

impl FromStr for Repo {
    type Err = CommitmentError;

    fn from_str(text: &str) -> Result<Self, CommitmentError> {
        match text.split_once('/') {
            Some((owner, name)) if is_hub_name(owner) && is_hub_name(name) => Ok(Self {
                owner: owner.into(),
                name: name.into(),
            }),
            _ => Err(CommitmentError::Repo),
        }
    }
}

impl fmt::Display for Repo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

/// A commit hash.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Revision(String);

impl Revision {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Revision {
    type Err = CommitmentError;

    fn from_str(text: &str) -> Result<Self, CommitmentError> {
        is_hex(text, 40)
            .then(|| Self(text.into()))
            .ok_or(CommitmentError::Revision)
    }
}

/// A repo at a pinned revision, written `owner/name@revision`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ModelRef {
    pub repo: Repo,
    pub revision: Revision,
}

impl ModelRef {
    pub fn commitment_text(&self) -> String {
        format!("reax-spec/1:{CATEGORY}:{self}")
    }
}

impl FromStr for ModelRef {
    type Err = CommitmentError;

    fn from_str(text: &str) -> Result<Self, CommitmentError> {
        let (repo, revision) = text.split_once('@').ok_or(CommitmentError::Revision)?;
        Ok(Self {
            repo: repo.parse()?,
            revision: revision.parse()?,
        })
    }
}

impl fmt::Display for ModelRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.repo, self.revision.0)
    }
}

impl TryFrom<String> for ModelRef {
    type Error = CommitmentError;

    fn try_from(text: String) -> Result<Self, CommitmentError> {
        text.parse()
    }
}

impl From<ModelRef> for String {
    fn from(model: ModelRef) -> Self {
        model.to_string()
    }
}
