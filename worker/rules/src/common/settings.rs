//! The settings that both tracks read, and what can be wrong with any setting.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QueueRules {
    /// Model runs in any hour. Holders, bases, parents and retries count.
    pub runs_per_hour: usize,
    /// The least time between two first draws, and between two screenings.
    pub cycle_s: u32,
    /// On each track, as is the next.
    pub open_per_coldkey: usize,
    pub new_per_coldkey: usize,
    pub new_window_s: u32,
    /// How long after a prune the same model may be committed again and keep its first stage.
    pub carry_over_s: u32,
}

impl Default for QueueRules {
    fn default() -> Self {
        Self {
            runs_per_hour: 8,
            cycle_s: 3600,
            open_per_coldkey: 2,
            new_per_coldkey: 4,
            new_window_s: 7 * 86_400,
            carry_over_s: 72 * 3600,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FaultRules {
    pub retry_s: u32,
    /// For an entry whose base cannot be admitted. Each try hashes the entry's own files again.
    pub base_retry_s: u32,
    /// This many miner's faults among an entry's last `strike_window` runs reject it.
    pub strikes: usize,
    pub strike_window: usize,
    /// After this many failures of unknown cause an entry waits for review.
    pub unknown_limit: usize,
    /// An entry whose repo was never reached is rejected this long after it was first seen.
    pub unreachable_s: u32,
}

impl Default for FaultRules {
    fn default() -> Self {
        Self {
            retry_s: 600,
            base_retry_s: 6 * 3600,
            strikes: 3,
            strike_window: 6,
            unknown_limit: 3,
            unreachable_s: 86_400,
        }
    }
}

/// Why a rulebook cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SettingError {
    #[error("each rulebook version must start later than the one before it")]
    VersionOrder,
    #[error("{setting} must be {allowed}")]
    OutOfRange { setting: String, allowed: String },
    /// `sealed-pools` checks the settings under `draw` and `score`.
    #[error(transparent)]
    DrawOrScore(sealed_pools::OutOfRange),
    #[error("review.time_zone: {0}")]
    TimeZone(String),
    #[error("engine.title.slot_days is empty")]
    NoSlotDays,
    #[error("engine.title.common_layers: {0:?} is not sha256: and 64 hex digits")]
    CommonLayer(String),
    #[error("engine.title.track: {0}")]
    LiveTrack(UnknownTrack),
    #[error("each engine track needs a name of its own, 1 to 16 of a-z, 0-9 and -")]
    TrackName,
    #[error("each model needs a name of its own, 1 to 16 of a-z, 0-9 and -")]
    ModelName,
    #[error("track {track}: {cause}")]
    InTrack { track: String, cause: Box<Self> },
}

impl SettingError {
    pub(crate) fn must_be(setting: impl Into<String>, allowed: impl Into<String>) -> Self {
        Self::OutOfRange {
            setting: setting.into(),
            allowed: allowed.into(),
        }
    }
}

/// The rules have no engine track of this name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no track {name:?}; there are {}", .known.join(", "))]
pub struct UnknownTrack {
    pub name: String,
    pub known: Vec<String>,
}
