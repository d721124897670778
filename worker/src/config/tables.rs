//! The `[worker]`, `[pools]` and `[canary]` tables of `worker.toml`.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use reax_rules::ModelRef;
use reax_rules::model::Commitment;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkerSettings {
    pub poll_s: NonZeroU32,
    /// How many entries are downloaded and examined at once, for each card.
    pub admissions: NonZeroUsize,
    /// How long a draw waits for downloads and admissions that are under way.
    pub gather_s: u32,
    /// Whether models are evaluated.
    pub generalist: bool,
    /// Whether nobody is paid by this worker, so that it may use generated items beside a real chain.
    pub trial: bool,
    /// Models to hold for review, and flags to clear.
    pub hold: Vec<EntryPattern>,
    pub clear: Vec<EntryPattern>,
}

impl Default for WorkerSettings {
    fn default() -> Self {
        Self {
            poll_s: const { NonZeroU32::new(30).unwrap() },
            admissions: const { NonZeroUsize::new(4).unwrap() },
            gather_s: 300,
            generalist: true,
            trial: false,
            hold: Vec::new(),
            clear: Vec::new(),
        }
    }
}

/// `HOTKEY@REVISION`, each of which may be cut short.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct EntryPattern(String, String);

impl TryFrom<String> for EntryPattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parts = text
            .split_once('@')
            .filter(|(hotkey, revision)| hotkey.len().min(revision.len()) >= 6);
        parts
            .map(|(hotkey, revision)| Self(hotkey.into(), revision.into()))
            .ok_or("it must be HOTKEY@REVISION, with 6 characters or more of each")
    }
}

impl EntryPattern {
    pub fn matches(&self, commitment: &Commitment) -> bool {
        commitment.hotkey.as_str().starts_with(&self.0)
            && commitment.model.revision.as_str().starts_with(&self.1)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PoolSettings {
    pub v5_dir: PathBuf,
    pub sealed_dir: PathBuf,
    pub panel: Option<PathBuf>,
    pub expected_entries_per_day: u16,
}

impl Default for PoolSettings {
    fn default() -> Self {
        Self {
            v5_dir: "pools".into(),
            sealed_dir: "pools".into(),
            panel: None,
            expected_entries_per_day: 30,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CanarySettings {
    /// Without one, a built-in sample model is used.
    pub model: Option<ModelRef>,
    pub every_cycles: NonZeroU32,
    /// By how much any one probability may move.
    pub tolerance: f64,
}

impl Default for CanarySettings {
    fn default() -> Self {
        Self {
            model: None,
            every_cycles: const { NonZeroU32::new(8).unwrap() },
            tolerance: 0.01,
        }
    }
}
