//! The thresholds of the engine track, with the published values as defaults.

use jiff::civil::{Time, time};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::measurement::published;
use super::measurement::track::{Track, are_names};
use super::state::State;
use crate::common::{
    Day, Digest, FaultRules, ImageRef, QueueRules, SettingError, UnknownTrack, after, next_weekly,
};

const DAY_S: i64 = 86_400;
const LISTING_S: u32 = 1800;

/// What the engine track reads of one version of the rules.
pub(crate) struct TrackRules<'a> {
    pub starts: Timestamp,
    pub engine: &'a EngineRules,
    pub queue: &'a QueueRules,
    pub faults: &'a FaultRules,
    /// For how long a champion that cannot be measured is still a bar.
    pub set_aside_after_s: u32,
}

/// The rules in force, with the live track looked up once.
pub(crate) struct ActiveRules<'a> {
    pub title: &'a TitleRules,
    pub track: &'a Track,
}

impl<'a> ActiveRules<'a> {
    /// `None` while the results on record were not measured on this version's track, or the track
    /// waits for the owner's confirmation.
    pub fn of(state: &State, rules: &'a EngineRules, now: Timestamp) -> Option<Self> {
        let track = rules.live_track()?;
        let is_current = track.has_setup(&state.setup.as_ref()?.hash)
            && !state.awaits_confirmation_of(track, now);
        is_current.then_some(Self {
            title: &rules.title,
            track,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EngineRules {
    pub registries: Vec<String>,
    /// Public images whose failure shows that their registry is down, as a reference's does.
    pub control_images: Vec<ImageRef>,
    pub max_compressed_bytes: u64,
    pub max_unpacked_bytes: u64,
    pub pull_s: u32,
    /// The owner's tracks. One with a published track's name takes its place.
    pub tracks: Vec<Track>,
    pub title: TitleRules,
}

impl Default for EngineRules {
    fn default() -> Self {
        Self {
            registries: ["ghcr.io", "docker.io", "quay.io"].map(Into::into).into(),
            control_images: Vec::new(),
            max_compressed_bytes: 15_000_000_000,
            max_unpacked_bytes: 40_000_000_000,
            pull_s: 1800,
            tracks: Vec::new(),
            title: TitleRules::default(),
        }
    }
}

impl EngineRules {
    /// The time for downloading an image's layers and listing them.
    pub fn screen_s(&self) -> u32 {
        self.pull_s.saturating_add(LISTING_S)
    }

    /// The owner's tracks, and the published ones that they do not replace.
    pub fn all_tracks(&self) -> Vec<Track> {
        let kept = |published: &&Track| self.tracks.iter().all(|own| own.name != published.name);
        published::tracks()
            .iter()
            .filter(kept)
            .chain(&self.tracks)
            .cloned()
            .collect()
    }

    /// The track whose title is at stake. A rulebook that has been read always has it.
    pub fn live_track(&self) -> Option<&Track> {
        self.tracks
            .iter()
            .chain(published::tracks())
            .find(|track| track.name == self.title.track)
    }

    pub fn track(&self, name: &str) -> Result<Track, UnknownTrack> {
        let tracks = self.all_tracks();
        let found = tracks.iter().find(|track| track.name == name).cloned();
        found.ok_or_else(|| UnknownTrack {
            name: name.into(),
            known: tracks.into_iter().map(|track| track.name).collect(),
        })
    }

    pub(crate) fn validate(&self) -> Result<(), SettingError> {
        if !are_names(self.tracks.iter().map(|track| &track.name)) {
            return Err(SettingError::TrackName);
        }
        self.track(&self.title.track)
            .map_err(SettingError::LiveTrack)?;
        self.title.validate()?;
        for track in &self.tracks {
            track.validate().map_err(|cause| SettingError::InTrack {
                track: track.name.clone(),
                cause: cause.into(),
            })?;
        }
        Ok(())
    }
}

/// The minimum gain and the margin are the track's. Coldkey limits and retries are as on the
/// model track.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TitleRules {
    /// The live track. A commitment to any other is ignored.
    pub track: String,
    pub requires_review: bool,
    /// How often a batch may start, counted from midnight.
    pub check_s: u32,
    pub daily_utc: Time,
    /// New entries in one batch, so that a long queue keeps no challenger from its confirmation.
    pub batch_entries: usize,
    /// How many sessions over every bar confirm a challenger.
    pub sessions: usize,
    pub slot_days: Vec<Day>,
    pub slot_time_utc: Time,
    /// This many sessions in a row that are not valid cost the champion its title.
    pub vacate_after: usize,
    /// In one batch.
    pub parent_runs: usize,
    /// A smaller file makes no parent.
    pub min_shared_bytes: u64,
    /// The diff ids of base images' layers, whose files make no parent.
    pub common_layers: Vec<String>,
    /// This copy strike, and each later one, pauses the hotkey.
    pub pause_from_strike: usize,
    pub pause_s: u32,
    /// After this many host faults in a row a session makes way for the rest of its batch, and its
    /// entry is stalled.
    pub void_limit: usize,
}

impl Default for TitleRules {
    fn default() -> Self {
        Self {
            track: "dm-all".into(),
            requires_review: true,
            check_s: 900,
            daily_utc: time(12, 0, 0, 0),
            batch_entries: 4,
            sessions: 2,
            slot_days: vec![Day::Tuesday, Day::Friday],
            slot_time_utc: time(14, 30, 0, 0),
            vacate_after: 2,
            parent_runs: 3,
            min_shared_bytes: 256,
            common_layers: Vec::new(),
            pause_from_strike: 2,
            pause_s: 7 * 86_400,
            void_limit: 3,
        }
    }
}

impl TitleRules {
    /// The first slot at or after `time`.
    pub fn slot_from(&self, time: Timestamp) -> Timestamp {
        let just_before = time
            .checked_sub(SignedDuration::from_nanos(1))
            .unwrap_or(time);
        next_weekly(&self.slot_days, self.slot_time_utc, just_before)
    }

    /// The latest check at or before `time`.
    pub fn last_check(&self, time: Timestamp) -> Timestamp {
        last_mark(time, self.check_s.into(), 0)
    }

    pub fn next_check(&self, time: Timestamp) -> Timestamp {
        after(self.last_check(time), self.check_s)
    }

    /// The time of the latest daily batch at or before `time`.
    pub fn last_daily(&self, time: Timestamp) -> Timestamp {
        last_mark(
            time,
            DAY_S,
            self.daily_utc.duration_since(Time::midnight()).as_secs(),
        )
    }

    pub fn next_daily(&self, time: Timestamp) -> Timestamp {
        after(self.last_daily(time), DAY_S as u32)
    }

    fn validate(&self) -> Result<(), SettingError> {
        let counts = [
            ("check_s", self.check_s as usize, 1),
            ("batch_entries", self.batch_entries, 1),
            ("sessions", self.sessions, 2),
            ("vacate_after", self.vacate_after, 1),
            ("pause_from_strike", self.pause_from_strike, 1),
            ("void_limit", self.void_limit, 1),
        ];
        let is_id = |layer: &&String| {
            layer
                .strip_prefix("sha256:")
                .is_some_and(|digits| Digest::try_from(digits.to_owned()).is_ok())
        };
        if let Some(layer) = self.common_layers.iter().find(|layer| !is_id(layer)) {
            return Err(SettingError::CommonLayer(layer.clone()));
        }
        match counts.iter().find(|(_, count, least)| count < least) {
            Some((name, _, least)) => Err(SettingError::must_be(
                format!("engine.title.{name}"),
                format!("at least {least}"),
            )),
            None if self.slot_days.is_empty() => Err(SettingError::NoSlotDays),
            None => Ok(()),
        }
    }
}

fn last_mark(time: Timestamp, period_s: i64, offset_s: i64) -> Timestamp {
    let past_s = (time.as_second() - offset_s).rem_euclid(period_s.max(1));
    Timestamp::from_second(time.as_second() - past_s).unwrap_or(Timestamp::MIN)
}
