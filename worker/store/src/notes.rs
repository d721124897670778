//! Small facts that are neither events nor evidence. Their kinds and their JSON are part of the format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::Timestamp;
use reax_protocol::inspect::Inspection;
use reax_protocol::screen::Link;
use reax_rules::ModelRef;
use reax_rules::engine::TrackModel;
use reax_rules::engine::labels::{HOTKEY, MODELS, OWNERSHIP, PARENTS};
use reax_rules::model::DrawNumber;
use reax_rules::model::copies::Shape;
use rusqlite::Transaction;
use sealed_pools::{Answers, Gain};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::connection::Store;
use crate::error::Result;

/// A kind of note. Its JSON form is part of the store's format.
pub trait Note: Serialize + DeserializeOwned {
    const KIND: &str;
}

impl Store {
    /// `name` tells notes of one kind apart, and is empty where there is only one.
    pub fn note<N: Note>(&self, name: &str) -> Result<Option<N>> {
        Ok(self
            .json_column("SELECT value FROM notes WHERE key = ?", [key::<N>(name)])?
            .pop())
    }
}

fn key<N: Note>(name: &str) -> String {
    format!("{}/{name}", N::KIND)
}

pub struct NoteChange {
    key: String,
    /// `None` removes the note.
    json: Option<serde_json::Result<String>>,
}

impl NoteChange {
    pub fn set<N: Note>(name: &str, note: &N) -> Self {
        Self {
            key: key::<N>(name),
            json: Some(serde_json::to_string(note)),
        }
    }

    pub fn remove<N: Note>(name: &str) -> Self {
        Self {
            key: key::<N>(name),
            json: None,
        }
    }

    pub(crate) fn write(self, transaction: &Transaction) -> Result<()> {
        match self.json {
            Some(json) => {
                transaction.execute("REPLACE INTO notes VALUES (?, ?)", [self.key, json?])?
            }
            None => transaction.execute("DELETE FROM notes WHERE key = ?", [self.key])?,
        };
        Ok(())
    }
}

/// The canary's first answers, which every later run is held against.
#[derive(Serialize, Deserialize)]
pub struct CanaryReference {
    /// Stands for the model and the questions.
    pub subject: String,
    /// The first card's.
    pub answers: Option<Answers>,
    /// By the name of the card; empty for the CPU.
    #[serde(default)]
    pub by_kind: BTreeMap<String, Answers>,
}

impl Note for CanaryReference {
    const KIND: &str = "canary reference";
}

/// What the last run of the canary that passed was made with.
#[derive(Serialize, Deserialize)]
pub struct CanaryPass {
    pub setup: String,
    pub cycles_ago: u32,
}

impl Note for CanaryPass {
    const KIND: &str = "canary pass";
}

/// What the runner found when it last read and hashed a model's files.
#[derive(Serialize, Deserialize)]
pub struct Inspected {
    /// Stands for the files' inodes, sizes and times of change.
    pub files: String,
    /// Stands for the runner and its sandbox.
    pub runner: String,
    pub at: Timestamp,
    pub inspection: Inspection,
}

impl Note for Inspected {
    const KIND: &str = "inspected";
}

/// The draw on which the device failed under a model that has answered none since.
#[derive(Serialize, Deserialize)]
pub struct DeviceFailure(pub DrawNumber);

impl Note for DeviceFailure {
    const KIND: &str = "device failure";
}

/// A title holder's gains over the official base, on one of its draws.
#[derive(Serialize, Deserialize)]
pub struct BaseComparison {
    pub base: ModelRef,
    pub draw: DrawNumber,
    pub total: Gain,
    pub areas: BTreeMap<String, Gain>,
}

impl Note for BaseComparison {
    const KIND: &str = "official base";
}

/// What the worker has learnt of a known base. The note's name is the base's, with its hash or `main`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BaseLookup {
    /// The commit that `main` named when it was first looked up.
    pub model: Option<ModelRef>,
    pub shape: Option<Shape>,
    pub failure: Option<BaseFailure>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct BaseFailure {
    pub at: Timestamp,
    pub retry_s: u32,
    pub problem: String,
}

impl Note for BaseLookup {
    const KIND: &str = "base lookup";
}

/// The known bases that the entries' copy findings take into account.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownBases {
    /// The owner's bases that have a fingerprint.
    pub trusted: Vec<ModelRef>,
    /// The default bases that have none, by name.
    pub missing: Vec<(String, Shape)>,
}

impl Note for KnownBases {
    const KIND: &str = "known bases";
}

/// Where an activated pool version lies; relative to the config if it is in that folder.
#[derive(Serialize, Deserialize)]
pub struct PoolFolder(pub PathBuf);

impl Note for PoolFolder {
    const KIND: &str = "pool folder";
}

/// The draws that the pool in force has left, as the worker last counted them.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct DrawsLeft(pub u64);

impl Note for DrawsLeft {
    const KIND: &str = "draws left";
}

/// Marks a backup. More of its log may have been published since, which a new entry would contradict.
#[derive(Serialize, Deserialize)]
pub struct Restored;

impl Note for Restored {
    const KIND: &str = "restored";
}

/// The folder that a backup is of, until its files are where its config names them.
#[derive(Serialize, Deserialize)]
pub struct BackedUpFrom(pub PathBuf);

impl Note for BackedUpFrom {
    const KIND: &str = "backed up from";
}

/// Marks that the file beside the store has had lines of the log. Without them a rollback would not show.
#[derive(Serialize, Deserialize)]
pub struct LogIsKept;

impl Note for LogIsKept {
    const KIND: &str = "log is kept";
}

/// Marks a model whose fingerprint went with a lost disk, and could not be taken again.
#[derive(Serialize, Deserialize)]
pub struct LostFingerprint;

impl Note for LostFingerprint {
    const KIND: &str = "lost fingerprint";
}

/// Marks that a draw's items are lost. Each later one depends on the use counts that it has left.
#[derive(Serialize, Deserialize)]
pub struct LostDraw;

impl Note for LostDraw {
    const KIND: &str = "lost draw";
}

/// Marks an engine entry whose list of files is not in the backup.
#[derive(Serialize, Deserialize)]
pub struct Unlisted;

impl Note for Unlisted {
    const KIND: &str = "unlisted image";
}

/// What an engine entry's image says of itself. The note's name is the entry's number.
#[derive(Serialize, Deserialize)]
pub struct ImageTexts {
    pub labels: Vec<(String, String)>,
    pub links: Vec<Link>,
}

impl ImageTexts {
    const MAX_LABELS: usize = 24;
    const MAX_LABEL_CHARS: usize = 200;
    const MAX_LINKS: usize = 16;

    /// The competition's own labels come first, so that others cannot crowd them out.
    pub fn first_of(labels: BTreeMap<String, String>, mut links: Vec<Link>) -> Self {
        let cut = |text: String| text.chars().take(Self::MAX_LABEL_CHARS).collect::<String>();
        let mut labels: Vec<_> = (labels.into_iter())
            .map(|(name, value)| (cut(name), cut(value)))
            .collect();
        labels.sort_by_key(|(name, _)| {
            ![HOTKEY, MODELS, PARENTS, OWNERSHIP].contains(&name.as_str())
        });
        labels.truncate(Self::MAX_LABELS);
        links.truncate(Self::MAX_LINKS);
        Self { labels, links }
    }
}

impl Note for ImageTexts {
    const KIND: &str = "image texts";
}

/// The latest rebuild of an image's native files. The note's name is the image's digest.
#[derive(Serialize, Deserialize)]
pub struct Rebuilt {
    pub at: Timestamp,
    /// Docker's id of the image.
    pub toolchain: String,
    pub build_line: String,
    /// The SHA-256 of those that came out byte for byte.
    pub matched: BTreeSet<String>,
    pub problems: Vec<String>,
}

impl Note for Rebuilt {
    const KIND: &str = "rebuilt";
}

/// An engine's speed over the reference's on the holdout, for one model of a session.
#[derive(Serialize, Deserialize)]
pub struct HoldoutSpeedup(pub f64);

impl HoldoutSpeedup {
    pub fn name(session: u32, model: &str) -> String {
        format!("{session}/{model}")
    }
}

impl Note for HoldoutSpeedup {
    const KIND: &str = "holdout speed-up";
}

/// The ids of the holdout's items that a model's reference refuses.
#[derive(Default, Serialize, Deserialize)]
pub struct RefusedItems(pub BTreeSet<String>);

impl RefusedItems {
    pub fn name(model: &TrackModel) -> String {
        format!("{}/{}", model.name, model.reference.digest.as_str())
    }
}

impl Note for RefusedItems {
    const KIND: &str = "refused items";
}

/// All that is known of an engine entry's latest failure that was not the miner's. It may name the
/// owner's files. The note's name is the entry's number.
#[derive(Serialize, Deserialize)]
pub struct EngineFailure(pub String);

impl Note for EngineFailure {
    const KIND: &str = "engine failure";
}

/// Our score and upstream's on one of upstream's draws, or else when it could last not be had.
#[derive(Serialize, Deserialize)]
pub struct Rescored(pub std::result::Result<(f64, f64), Timestamp>);

impl Note for Rescored {
    const KIND: &str = "shadow score";
}

/// What the system's clock has shown. It tells a clock that was ahead from one that is behind.
#[derive(Serialize, Deserialize)]
pub struct TimesSeen {
    pub latest: Timestamp,
    /// Its recent steps forward, each with the time before and after it. Most are only a stop of the worker.
    pub leaps: Vec<(Timestamp, Timestamp)>,
}

impl TimesSeen {
    pub fn starting(now: Timestamp) -> Self {
        Self {
            latest: now,
            leaps: Vec::new(),
        }
    }
}

impl Note for TimesSeen {
    const KIND: &str = "times seen";
}

/// The latest long step from one snapshot's block to the next one's.
#[derive(Serialize, Deserialize)]
pub struct BlockLeap {
    pub from: u64,
    pub to: u64,
}

impl Note for BlockLeap {
    const KIND: &str = "block leap";
}

/// The owner says that this was the true time. It holds for one cycle.
#[derive(Serialize, Deserialize)]
pub struct ConfirmedTime(pub Timestamp);

impl Note for ConfirmedTime {
    const KIND: &str = "confirmed time";
}

/// The owner says that the chain was at this block. It holds until a snapshot is taken in.
#[derive(Serialize, Deserialize)]
pub struct ConfirmedBlock(pub u64);

impl Note for ConfirmedBlock {
    const KIND: &str = "confirmed block";
}

/// What the owner has been told, or is yet to be.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Notified {
    /// Each notice that still holds, by its name, with the message for its end.
    pub holding: BTreeMap<String, Option<String>>,
    /// The messages that the webhook has not taken, oldest first.
    pub outbox: Vec<String>,
    pub blocked_since: Option<Timestamp>,
}

impl Note for Notified {
    const KIND: &str = "notified";
}
