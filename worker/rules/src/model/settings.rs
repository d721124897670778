//! The thresholds of the model track, with the published values as defaults.

use jiff::Timestamp;
use jiff::civil::{Time, time};
use sealed_pools::{Evaluation, ScoreRules};
use serde::{Deserialize, Serialize};

use super::copies::CopyRules;
use super::suspension::SuspensionRules;
use crate::common::{Day, FaultRules, QueueRules, next_weekly};

/// What the model track reads of one version of the rules. [`crate::Rules::for_models`] gives it.
#[derive(Clone, Copy)]
pub struct TrackRules<'a> {
    pub evaluation: Evaluation,
    pub score: &'a ScoreRules,
    pub queue: &'a QueueRules,
    pub screening: &'a ScreeningRules,
    pub stage: &'a StageRules,
    pub copies: &'a CopyRules,
    pub slot: &'a SlotRules,
    pub faults: &'a FaultRules,
    pub suspension: SuspensionRules,
}

/// Not part of the published rules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScreeningRules {
    pub enabled: bool,
    /// Of a full draw's items.
    pub share: f64,
    /// An entry ends if its gain plus this many standard errors is under `stage.min_gain`.
    pub z: f64,
}

impl Default for ScreeningRules {
    fn default() -> Self {
        Self {
            enabled: false,
            share: 0.25,
            z: 2.5,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StageRules {
    pub pass_z: f64,
    /// A close call lies from here up to `pass_z`.
    pub close_call_z: f64,
    pub confirm_z: f64,
    /// In points. Also the floor of a slot's margin.
    pub min_gain: f64,
    /// Counted from the first draw, also after a close call.
    pub confirm_after_s: u32,
    /// Standard errors by which a parent, or a holder that the entry is near, must be beaten.
    pub copy_margin_se: f64,
    /// In points over a parent.
    pub min_competence_gain: f64,
    /// In points over a holder that the entry is near.
    pub near_champion_gain: f64,
    pub v4_entry_floor: f64,
}

impl Default for StageRules {
    fn default() -> Self {
        Self {
            pass_z: 2.0,
            close_call_z: 1.0,
            confirm_z: 2.75,
            min_gain: 1.0,
            confirm_after_s: 12 * 3600,
            copy_margin_se: 2.0,
            min_competence_gain: 1.0,
            near_champion_gain: 3.0,
            v4_entry_floor: 36.8,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SlotRules {
    pub days: Vec<Day>,
    pub time_utc: Time,
    /// An entry plays a slot only if it was committed this long before.
    pub cutoff_s: u32,
    pub max_rounds: usize,
    /// Standard errors by which the leader must be ahead for another entry to leave.
    pub margin_se: f64,
    /// In points. Entries this close to the leader after the last round share the title.
    pub tie_gap: f64,
    /// A confirmation that was due this long before a slot plays it even if it runs late.
    pub overdue_lead_s: u32,
    /// How long after a slot late confirmations and further rounds may still run.
    pub grace_s: u32,
}

impl Default for SlotRules {
    fn default() -> Self {
        Self {
            days: vec![Day::Monday, Day::Thursday],
            time_utc: time(14, 30, 0, 0),
            cutoff_s: 6 * 3600,
            max_rounds: 3,
            margin_se: 2.0,
            tie_gap: 0.5,
            overdue_lead_s: 3600,
            grace_s: 12 * 3600,
        }
    }
}

impl SlotRules {
    /// The first slot after `time`.
    pub fn next_after(&self, time: Timestamp) -> Timestamp {
        next_weekly(&self.days, self.time_utc, time)
    }
}
