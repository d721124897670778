//! What the two state files have in common.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub const MODELS_FILE: &str = "spec-state.json";
pub const ENGINES_FILE: &str = "engine-competition.json";
pub const MAX_FILE_BYTES: usize = 64 << 20;
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateFile<Track> {
    pub version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved_at: Option<Seconds>,
    pub tracks: BTreeMap<String, Track>,
}

/// Unix seconds. Upstream writes fractions too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "i64")]
pub struct Seconds(pub Timestamp);

impl TryFrom<f64> for Seconds {
    type Error = jiff::Error;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        Timestamp::from_second(seconds as i64).map(Self)
    }
}

impl From<Seconds> for i64 {
    fn from(seconds: Seconds) -> Self {
        seconds.0.as_second()
    }
}

/// As upstream writes it, with `+00:00`. Python reads a `Z` only from version 3.11 on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "Timestamp", into = "String")]
pub struct IsoTime(pub Timestamp);

impl From<Timestamp> for IsoTime {
    fn from(time: Timestamp) -> Self {
        Self(time)
    }
}

impl From<IsoTime> for String {
    fn from(IsoTime(time): IsoTime) -> Self {
        time.strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string()
    }
}

impl<Track> StateFile<Track> {
    pub(super) fn of(name: &str, track: Track) -> Self {
        Self {
            version: VERSION,
            saved_at: None,
            tracks: [(name.into(), track)].into(),
        }
    }
}
