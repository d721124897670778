//! Every threshold, with the published values as defaults.

use jiff::Timestamp;
use jiff::civil::{Time, Weekday, time};
use sealed_pools::{DrawRules, Evaluation, ScoreRules};
use serde::{Deserialize, Serialize};

use crate::copies::CopyRules;
use crate::engine::EngineRules;
use crate::owner::ReviewRules;
use crate::{DrawKind, KeepAliveRules, ShareRules, shares};

/// The versions of the rules, oldest first. The published rules hold until the first one starts.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Vec<Rules>")]
pub struct Rulebook {
    published: Rules,
    versions: Vec<Rules>,
}

impl Rulebook {
    /// The version in force at `time`.
    pub fn at(&self, time: Timestamp) -> &Rules {
        self.versions
            .iter()
            .rev()
            .find(|rules| rules.starts <= time)
            .unwrap_or(&self.published)
    }

    pub fn versions(&self) -> &[Rules] {
        &self.versions
    }
}

impl TryFrom<Vec<Rules>> for Rulebook {
    type Error = String;

    fn try_from(versions: Vec<Rules>) -> Result<Self, String> {
        if !versions.is_sorted_by(|earlier, later| earlier.starts < later.starts) {
            return Err("each rulebook version must start later than the one before it".into());
        }
        versions.iter().try_for_each(Rules::validate)?;
        Ok(Self {
            published: Rules::default(),
            versions,
        })
    }
}

/// One version of the rules. A setting that it leaves out has its published value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    pub starts: Timestamp,
    pub evaluation: Evaluation,
    pub draw: DrawRules,
    pub score: ScoreRules,
    pub queue: QueueRules,
    pub screening: ScreeningRules,
    pub stage: StageRules,
    pub copies: CopyRules,
    pub slot: SlotRules,
    pub faults: FaultRules,
    pub engine: EngineRules,
    pub review: ReviewRules,
    pub shares: ShareRules,
    pub keep_alive: KeepAliveRules,
}

impl Rules {
    /// A screening draw has a share of each quota, and no public items.
    pub fn draw_of(&self, kind: DrawKind) -> DrawRules {
        let (full, share) = (self.draw.clone(), self.screening.share);
        let part = |items: usize| (items as f64 * share).ceil() as usize;
        match kind {
            DrawKind::Screening => DrawRules {
                t_items: part(full.t_items),
                n_items: part(full.n_items),
                public_items: 0,
                min_per_type: (full.min_per_type as f64 * share) as usize,
                v4_items_per_category: part(full.v4_items_per_category),
                ..full
            },
            _ => full,
        }
    }

    fn validate(&self) -> Result<(), String> {
        self.draw.validate()?;
        self.score.validate()?;
        self.copies.validate()?;
        self.engine.validate()?;
        self.review.validate()?;
        shares::settings::validate(&self.shares, &self.keep_alive)?;
        let Self {
            queue,
            screening,
            stage,
            slot,
            faults,
            ..
        } = self;
        if !(screening.share > 0.0 && screening.share <= 1.0) {
            return Err("screening.share must be above 0 and at most 1".into());
        }
        let thresholds = [
            ("stage.pass_z", stage.pass_z),
            ("stage.close_call_z", stage.close_call_z),
            ("stage.confirm_z", stage.confirm_z),
            ("stage.min_gain", stage.min_gain),
            ("stage.copy_margin_se", stage.copy_margin_se),
            ("stage.min_competence_gain", stage.min_competence_gain),
            ("stage.near_champion_gain", stage.near_champion_gain),
            ("stage.v4_entry_floor", stage.v4_entry_floor),
            (
                "keep_alive.v4_non_procedural_floor",
                self.keep_alive.v4_non_procedural_floor,
            ),
            ("keep_alive.v4_large_gain", self.keep_alive.v4_large_gain),
            ("screening.z", screening.z),
            ("slot.margin_se", slot.margin_se),
            ("slot.tie_gap", slot.tie_gap),
        ];
        if let Some((name, _)) = thresholds.iter().find(|(_, x)| !x.is_finite() || *x < 0.0) {
            return Err(format!("{name} must be a finite number, 0 or more"));
        }
        let counts = [
            ("queue.runs_per_hour", queue.runs_per_hour == 0),
            ("queue.open_per_coldkey", queue.open_per_coldkey == 0),
            ("queue.new_per_coldkey", queue.new_per_coldkey == 0),
            ("the length of slot.days", slot.days.is_empty()),
            ("slot.max_rounds", slot.max_rounds == 0),
            ("faults.retry_s", faults.retry_s == 0),
            ("faults.base_retry_s", faults.base_retry_s == 0),
            ("faults.strikes", faults.strikes == 0),
            ("faults.unknown_limit", faults.unknown_limit == 0),
        ];
        match counts.iter().find(|(_, is_zero)| *is_zero) {
            Some((name, _)) => Err(format!("{name} must be at least 1")),
            None => Ok(()),
        }
    }
}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Day {
    Monday,
    Tuesday,
    Wednesday,
    Thursday,
    Friday,
    Saturday,
    Sunday,
}

impl Day {
    pub(crate) fn is(self, weekday: Weekday) -> bool {
        self as i8 == weekday.to_monday_zero_offset()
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
