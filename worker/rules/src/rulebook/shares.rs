//! The rulebook's settings for pay.

use serde::{Deserialize, Serialize};

use crate::common::SettingError;

const HOUR_S: u32 = 3600;
const DAY_S: u32 = 24 * HOUR_S;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShareRules {
    /// Of the miners' emission, as is the next. Inference has the rest.
    pub generalist: f64,
    pub engine: f64,
    /// Of a track's share: the champion's, and then the former champions', the latest first.
    pub places: Vec<f64>,
    /// How long a beaten generalist title keeps the part of a champion that is not approved.
    pub keep_share_s: u32,
    /// A generalist holder is unpaid after this many failed runs in a row, once its last good one is
    /// `suspend_after_s` old.
    pub suspend_failures: usize,
    pub suspend_after_s: u32,
    /// The engine's share falls in a straight line to `engine_decay_floor` over this time.
    pub engine_decay_s: u32,
    pub engine_decay_floor: f64,
    pub engine_place_s: u32,
}

impl Default for ShareRules {
    fn default() -> Self {
        Self {
            generalist: 0.3,
            engine: 0.2,
            places: vec![0.75, 0.17, 0.08],
            keep_share_s: 48 * HOUR_S,
            suspend_failures: 3,
            suspend_after_s: 72 * HOUR_S,
            engine_decay_s: 14 * DAY_S,
            engine_decay_floor: 0.5,
            engine_place_s: 7 * DAY_S,
        }
    }
}

/// Levels are multiples of the typical inference weight, and caps are parts of a track's share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeepAliveRules {
    pub level: f64,
    /// For all of the generalist track's, the provisional ones included.
    pub cap: f64,
    pub per_coldkey: usize,
    /// From the first pass.
    pub waiting_s: u32,
    /// From the crowning.
    pub champion_s: u32,
    pub v4_non_procedural_floor: f64,
    /// Under v4, a model above this size must be `v4_large_gain` points over its base.
    pub v4_large_parameters: u64,
    pub v4_large_gain: f64,

    pub provisional_level: f64,
    pub provisional_cap: f64,
    pub provisional_per_coldkey: usize,
    /// From the commitment, as is the next.
    pub checked_s: u32,
    pub unchecked_s: u32,
    /// A hotkey gets one window of `unchecked_s` in this time.
    pub unchecked_every_s: u32,
    pub unchecked_entries: usize,
    /// How long a commitment of something that is no model counts against its coldkey.
    pub not_a_model_s: u32,

    pub engine_level: f64,
    pub engine_cap: f64,
    /// From the commitment.
    pub engine_waiting_s: u32,
    /// From its first session.
    pub engine_challenger_s: u32,
}

impl Default for KeepAliveRules {
    fn default() -> Self {
        Self {
            level: 1.0,
            cap: 0.25,
            per_coldkey: 2,
            waiting_s: 9 * DAY_S,
            champion_s: 72 * HOUR_S,
            v4_non_procedural_floor: 37.4,
            v4_large_parameters: 10_000_000_000,
            v4_large_gain: 1.5,
            provisional_level: 0.5,
            provisional_cap: 0.05,
            provisional_per_coldkey: 1,
            checked_s: 96 * HOUR_S,
            unchecked_s: 24 * HOUR_S,
            unchecked_every_s: 72 * HOUR_S,
            unchecked_entries: 16,
            not_a_model_s: 30 * DAY_S,
            engine_level: 0.5,
            engine_cap: 0.05,
            engine_waiting_s: DAY_S,
            engine_challenger_s: 5 * DAY_S,
        }
    }
}

pub(crate) fn validate(
    shares: &ShareRules,
    keep_alive: &KeepAliveRules,
) -> Result<(), SettingError> {
    let wholes: [(&str, &[f64]); 9] = [
        (
            "shares.generalist and shares.engine",
            &[shares.generalist, shares.engine],
        ),
        ("shares.places", &shares.places),
        ("shares.engine_decay_floor", &[shares.engine_decay_floor]),
        ("keep_alive.cap", &[keep_alive.cap]),
        ("keep_alive.provisional_cap", &[keep_alive.provisional_cap]),
        ("keep_alive.engine_cap", &[keep_alive.engine_cap]),
        ("keep_alive.level", &[keep_alive.level]),
        (
            "keep_alive.provisional_level",
            &[keep_alive.provisional_level],
        ),
        ("keep_alive.engine_level", &[keep_alive.engine_level]),
    ];
    let fits = |parts: &[f64]| {
        parts.iter().all(|part| *part >= 0.0) && parts.iter().sum::<f64>() <= 1.0 + 1e-12
    };
    match wholes.iter().find(|(_, parts)| !fits(parts)) {
        Some((name, _)) => Err(SettingError::must_be(
            *name,
            "0 or more, and 1 at most in all",
        )),
        None => Ok(()),
    }
}
